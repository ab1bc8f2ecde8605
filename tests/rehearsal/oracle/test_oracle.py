"""After any change, each cached reply equals a render from the database alone."""

import random

import pytest

from tests.rehearsal.oracle.changes import CHANGES
from tests.support import oracle

pytestmark = pytest.mark.rehearsal

PATHS = [
    *(
        "/",
        "/page/2/",
        "/story-2/",
        "/story-3/",
        "/blocks/",
        "/tag/sea/",
        "/author/admin/",
        "/2020/01/",
        "/?s=tide",
    ),
    *("/feed/", "/comments/feed/", "/story-2/feed/", "/story-2/embed/", "/wp-sitemap-posts-post-1.xml"),
    *("/wp-json/wp/v2/posts?_embed&per_page=3", "/wp-json/wp/v2/tags", "/category/uncategorized/"),
]


def make(site, editor, names):
    running = [CHANGES[name](editor, site.ids) for name in names]
    paths = list(dict.fromkeys([*PATHS, *(path for steps in running for path in next(steps))]))
    before = oracle.warm(site, paths)
    for steps in running:
        next(steps, None)
    assert oracle.check(site, paths) != before, "the change does not show, so it tests nothing"


def test_every_kind_of_url_is_cached(site):
    oracle.check(site, PATHS)
    assert [path for path in PATHS for node in site.nodes if not oracle.is_hit(site.get(path, node))] == []


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_shows_under_a_block_theme(site, editor, name):
    make(site, editor, [name])


@pytest.fixture(scope="module")
def classic(site, editor):
    oracle.check(site, PATHS)
    editor.admin("themes.php", "switch-theme_classic", "GET", action="activate", stylesheet="classic")
    # As a browser would. The next request moves the widgets, and others beside it see them half moved.
    editor.admin("themes.php", method="GET")
    assert "<article class=" in oracle.check(site, PATHS)["/"]
    yield
    editor.cli("switch_theme('twentytwentyfive');")


@pytest.mark.usefixtures("classic")
@pytest.mark.parametrize("part", range(16))
def test_changes_in_any_order_show_under_a_classic_theme(site, editor, part):
    make(site, editor, random.Random(12).sample(sorted(CHANGES), len(CHANGES))[part::16])
