"""Warnings about whether a site with a domain is behind CloudFront, which was not the default in 0.2.0."""

from collections.abc import Iterator

from tidegate.config import Site
from tidegate.config.regions import GLOBAL_REGION


def switch_warnings(before: Site, after: Site) -> Iterator[str]:
    """Both configs are read with today's default, so their templates may agree where a deploy would not."""
    if not (before.domain and after.domain):
        return
    effect = "replaces the load balancer, so expect errors until DNS follows."
    if not after.domain.is_in_route53:
        effect += " The site is down until you point its names at the new DnsTarget."
    if after.has_cloudfront and after.region != GLOBAL_REGION:
        effect += " Run `cdk bootstrap` again first."
    if before.has_cloudfront != after.has_cloudfront:
        yield f"This turns CloudFront {'on' if after.has_cloudfront else 'off'}, which {effect}"
    elif after.has_cloudfront and before.domain.cloudfront is None:
        yield (
            f"CloudFront is now the default. If Tidegate 0.2.0 made the last deploy, this one {effect} "
            "Set domain.cloudfront = false to keep the load balancer, or commit true to end this warning."
        )
