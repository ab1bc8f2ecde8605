import html
import re

import pytest

pytestmark = pytest.mark.rehearsal

RIGHT_TO_LEFT = "wp_styles()->text_direction = 'rtl'; wp_styles()->do_items(['login']);"


def file_urls(site, page):
    urls = re.findall(
        rf"{site.url}(/[^\s'\"]+\.(?:css|js|woff2)(?:\?[^\s'\"]*)?)['\"]", page.replace("\\/", "/")
    )
    return set(map(html.unescape, urls))


def test_the_scripts_styles_modules_and_fonts_of_a_page_are_kept_for_a_year(site):
    pages = site.get("/").text + site.get("/wp-login.php").text + site.wordpress(RIGHT_TO_LEFT)
    assert "load-styles.php" not in pages and "format('woff2')" in pages
    urls = file_urls(site, re.sub(r"sourceURL=\S+", "", pages))
    urls.discard("/wp-includes/js/zxcvbn.min.js")  # Another script fetches it, past the loader.
    for kind in ("script-modules", ".woff2", "login.min.css", "login-rtl.min.css", "jquery"):
        assert any(kind in url for url in urls), kind
    assert [url for url in urls if "immutable" not in site.get(url).headers["Cache-Control"]] == []
    assert [url for url in urls if "ver=" in url] == []


def test_a_module_with_no_version_and_other_peoples_files_keep_their_urls(site):
    script = "/wp-includes/js/wp-embed.min.js"
    urls = [site.url + script, f"https://cdn.test{script}?ver=1", f"//cdn.test{script}?ver=1"]
    urls += ["/wp-content/uploads/made.js?ver=1", "/missing.js?ver=1"]
    site.inside(site.nodes[0], "touch /srv/uploads/made.js")
    code = f"foreach ({urls} as $url) echo apply_filters('script_module_loader_src', $url, ''), ' ';"
    filtered = site.wordpress(code).split()
    site.inside(site.nodes[0], "rm /srv/uploads/made.js")
    assert filtered == urls
