import time
import uuid

import pytest

from tests.support import oracle
from tests.support.rehearsal import wait_for

pytestmark = pytest.mark.rehearsal


def cache(site, path, **options):
    return wait_for(
        lambda: (
            oracle.is_hit(reply := site.get(path, site.nodes[0], allow_redirects=False, **options))
            and [reply]
        ),
        seconds=5,
    )[0]


def test_a_404_ends_when_its_page_appears(site, editor):
    draft, renamed = (editor.rest("posts", title=name, slug=name) for name in ("soon", "old-name"))
    due = editor.rest("posts", title="due", status="future", date="2099-01-01T00:00:00")
    changes = {
        "/brand-new/": lambda: editor.rest("pages", title="Brand new", status="publish"),
        f"/?p={draft['id']}": lambda: editor.rest(f"posts/{draft['id']}", status="publish"),
        "/new-name/": lambda: editor.rest(f"posts/{renamed['id']}", slug="new-name", status="publish"),
        "/tag/unheard/": lambda: editor.rest("tags", name="unheard"),
        "/due/": lambda: editor.cli(f"wp_publish_post({due['id']});"),
        "/moved/": lambda: editor.cli(
            "$wpdb->insert('wp_redirects', ['match_url' => '/moved/', 'target' => '/story-2/']);"
        ),
    }
    for path, change in changes.items():
        assert cache(site, path).status_code == 404
        change()
        wait_for(lambda path=path: site.get(path, site.nodes[0]).status_code == 200, seconds=3)
    for post in (draft, renamed, due):
        editor.rest(f"posts/{post['id']}", "DELETE", force=True)


@pytest.mark.parametrize(
    ("path", "status"),
    [("/favicon.ico", 302), ("/robots.txt", 200), ("/apple-touch-icon.png", 404), ("/img/gone.jpg", 404)],
)
def test_what_browsers_ask_for_is_cached_whatever_their_cookies(site, path, status):
    assert cache(site, path, cookies={"wordpress_logged_in_x": "1"}).status_code == status


@pytest.mark.parametrize("path", ["/hidden/", "/hidden.png"])
def test_a_404_that_a_plugin_marks_private_is_not_shared(site, path):
    assert not any(oracle.is_hit(site.get(path, site.nodes[0])) for _ in range(3))
    assert "for members" in site.get(path, site.nodes[0], cookies={"member": "1"}).text


@pytest.mark.parametrize(("path", "status"), [("/ticket/", 200), ("/stor/", 301)])
def test_what_takes_the_place_of_a_404_stays_private(site, path, status):
    reply = site.get(path, site.nodes[0], allow_redirects=False)
    assert (reply.status_code, "no-store" in reply.headers.get("Cache-Control", "")) == (status, True)


def test_unique_404s_leave_nothing_lasting_in_memcached(site):
    site.get("/a-first-404/")
    before = site.memcached_keys("").keys()
    assert {site.get(f"/{uuid.uuid4().hex}/").status_code for _ in range(12)} == {404}
    new = [end for key, end in site.memcached_keys("").items() if key not in before]
    # The site's own jobs may store a few things meanwhile.
    assert sum(end < 0 or end > time.time() + 10 for end in new) < 12


def test_the_login_pages_language_selects_no_other_page(site):
    cache(site, "/story-2/")
    assert oracle.is_hit(site.get("/story-2/", site.nodes[0], cookies={"wp_lang": "de_DE_formal"}))
    assert 'lang="de-DE"' in site.get("/wp-login.php", cookies={"wp_lang": "de_DE"}).text
