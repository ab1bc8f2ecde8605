"""Builds the pages in the sitemap before visitors ask for them."""
