import re
import time
import uuid

import pytest
import requests

from tests.support.rehearsal import wait_for

pytestmark = pytest.mark.rehearsal

LISTS = ("/", "/feed/", "/category/uncategorized/", "/wp-json/wp/v2/posts")


@pytest.fixture(scope="module")
def editor(site):
    session = site.log_in()
    session.headers["X-WP-Nonce"] = session.get(f"{site.url}/wp-admin/admin-ajax.php?action=rest-nonce").text

    def call(method, path, **fields):
        reply = session.request(method, f"{site.url}/wp-json/wp/v2/{path}", json=fields)
        assert reply.ok, reply.text
        return reply.json()

    return call


def publish(editor, **fields):
    name = uuid.uuid4().hex
    return editor("POST", "posts", title=name, status="publish", **fields)["id"], name


def shown(site, text, paths):
    return {text in site.get(path, node).text for path in paths for node in site.nodes for _ in range(2)}


def within_two_seconds(site, text, paths, expected):
    """Reading all the paths can itself take longer, so a reading counts by when it began."""
    deadline = time.monotonic() + 2
    while True:
        began = time.monotonic()
        if shown(site, text, paths) == {expected}:
            return
        assert began < deadline, f"{text} is still {'missing' if expected else 'shown'} after 2 s"


def is_hit(site, path):
    return site.get(path).headers["Cache-Status"].startswith("Tidegate; hit")


def test_publishing_and_editing_update_the_post_and_its_lists(site, editor):
    shown(site, "", LISTS)
    assert all(is_hit(site, path) for path in LISTS)
    number, name = publish(editor)
    within_two_seconds(site, name, (*LISTS, f"/{name}/"), True)
    editor("POST", f"posts/{number}", title="Corrected " + name)
    within_two_seconds(site, "Corrected " + name, (*LISTS, f"/{name}/"), True)


@pytest.mark.parametrize(
    ("method", "fields"),
    [
        ("POST", {"status": "private"}),
        ("POST", {"password": "x"}),
        ("DELETE", {}),
        ("DELETE", {"force": True}),
    ],
)
def test_a_post_that_is_withdrawn_is_gone(site, editor, method, fields):
    secret = uuid.uuid4().hex
    number, name = publish(editor, content=secret)
    paths = (*LISTS, f"/{name}/", f"/{name}/?flush", f"/wp-json/wp/v2/posts/{number}")
    within_two_seconds(site, secret, paths, True)
    editor(method, f"posts/{number}", **fields)
    within_two_seconds(site, secret, paths, False)
    reply = site.get(f"/{name}/")
    assert "hit" not in reply.headers["Cache-Status"] if "password" in fields else reply.status_code == 404


def test_a_private_posts_title_leaves_the_posts_that_linked_to_it(site, editor):
    (_, neighbour), (number, name) = publish(editor), publish(editor)
    within_two_seconds(site, name, [f"/{neighbour}/"], True)
    editor("POST", f"posts/{number}", status="private")
    within_two_seconds(site, name, [f"/{neighbour}/"], False)


def test_a_comment_shows_once_approved_and_until_then_purges_nothing(site, editor):
    (_, other), (number, name), words = publish(editor), publish(editor), uuid.uuid4().hex
    shown(site, "", [f"/{name}/", f"/{other}/", "/comments/feed/"])
    form = {"comment_post_ID": number, "comment": words, "author": "A", "email": "a@example.com"}
    location = requests.post(f"{site.url}/wp-comments-post.php", form, allow_redirects=False).headers[
        "Location"
    ]
    assert words in requests.get(location).text
    assert is_hit(site, f"/{name}/")
    editor("POST", f"comments/{re.search('unapproved=([0-9]+)', location)[1]}", status="approved")
    within_two_seconds(site, words, [f"/{name}/", "/comments/feed/"], True)
    assert is_hit(site, f"/{other}/")


def test_a_new_site_title_reaches_every_page(site, editor):
    shown(site, "", ["/sample-page/"])
    before = editor("GET", "settings")["title"]
    editor("POST", "settings", title="Spring tide")
    within_two_seconds(site, "Spring tide", ["/sample-page/"], True)
    editor("POST", "settings", title=before)


def test_a_first_logo_reaches_every_page(site, editor):
    shown(site, "", ["/sample-page/"])
    editor("POST", "settings", site_logo=1)
    wait_for(lambda: not is_hit(site, "/sample-page/"), seconds=2)


def test_asking_for_a_password_reset_purges_nothing(site):
    shown(site, "", ["/"])
    requests.post(f"{site.url}/wp-login.php?action=lostpassword", {"user_login": site.admin["username"]})
    assert is_hit(site, "/")


def test_a_scheduled_post_appears_though_every_visit_is_a_hit(site):
    # WordPress keeps its schedule in one option, so a run that is under way would write over a new event.
    wait_for(lambda: site.wordpress("echo count(wp_get_ready_cron_jobs());") == "0", seconds=90, every=1)
    name = uuid.uuid4().hex
    site.wordpress(
        f"$id = wp_insert_post(['post_title' => '{name}', 'post_status' => 'future',"
        " 'post_date' => '2099-01-01']);"
        # WordPress will not schedule a post for less than a minute ahead.
        "$now = gmdate('Y-m-d H:i:s');"
        "$wpdb->update($wpdb->posts, ['post_date' => $now, 'post_date_gmt' => $now], ['ID' => $id]);"
        "wp_schedule_single_event(time(), 'publish_future_post', [$id]);"
    )
    wait_for(lambda: name in site.get("/").text, seconds=45, every=1)


def test_the_admin_bar_is_never_shown_to_a_reader(site, editor):
    _, name = publish(editor)
    assert "wpadminbar" in site.log_in().get(f"{site.url}/{name}/").text
    assert shown(site, "wpadminbar", [f"/{name}/"]) == {False}
    assert "wpadminbar" in site.log_in().get(f"{site.url}/{name}/").text


def test_a_shops_cart_is_its_owners_alone(site):
    shopper = requests.Session()
    assert site.get("/?cart").text == "cart: "
    shopper.get(f"{site.url}/?add-to-cart=tea")
    assert (shopper.get(f"{site.url}/?cart").text, site.get("/?cart").text) == ("cart: tea", "cart: ")


@pytest.mark.parametrize(
    ("path", "different"),
    [
        ("/wp-json/shop/v1/cart", 3),
        ("/wp-json/shop/v1/unmarked", 3),
        ("/?rest_route=/shop/v1/unmarked", 3),
        ("/wp-json/wp/v2/unmarked", 3),
        ("/wp-json/shop/v1/marked", 1),
    ],
)
def test_a_plugins_route_is_shared_only_with_a_lifetime_and_no_token(site, path, different):
    replies = [site.get(path) for _ in range(3)]
    assert len({reply.text for reply in replies}) == different
    assert not any("Tidegate-Lifetime" in reply.headers for reply in replies)


@pytest.mark.parametrize("query", ["", "&by-url"])
def test_a_paid_download_is_served_only_when_the_shop_hands_it_off(site, query):
    assert site.get(f"/wp-admin/admin-post.php?action=download{query}").text == "the paid book"
    assert site.get("/wp-content/uploads/woocommerce_uploads/book.txt").status_code == 404


def test_half_a_page_is_not_kept(site):
    assert "unfinished" in site.get("/?dies").headers["Cache-Status"]
    assert not is_hit(site, "/?dies")


def test_with_the_database_down_cached_pages_are_served(site):
    shown(site, "", ["/hello-world/"])
    with site.frozen("database"):
        assert shown(site, "Hello world", ["/hello-world/"]) == {True}
