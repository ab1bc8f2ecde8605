import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidegate.node.bake.htaccess import leaves_files_alone
from tidegate.node.bake.static_files import prepare

ROUTING = """# To the app.
<IfModule mod_rewrite.c>
    Options -MultiViews -Indexes
    RewriteEngine On
    RewriteCond %{HTTP:Authorization} .
    RewriteRule .* - [E=HTTP_AUTHORIZATION:%{HTTP:Authorization}]
    RewriteCond %{REQUEST_URI} (.+)/$
    RewriteRule ^ %1 [L,R=301]

    RewriteCond %{REQUEST_FILENAME} !-f
    RewriteRule ^ index.php [L]
</IfModule>
"""
GUARDS = (
    "Require valid-user",
    "deny from all",
    "RedirectMatch 404 secret",
    "Header set Cache-Control private",
    "RewriteRule ^paid/ gate.php",
    "RewriteRule ^paid/ - [NC,F]",
    "RewriteCond %{HTTP_COOKIE} !member\nRewriteRule ^ /login [R]",
    "RewriteCond %{HTTP_COOKIE} !member [NC,OR]\nRewriteCond %{REQUEST_FILENAME} !-f\nRewriteRule ^ gate.php",
)


def test_routing_to_the_app_guards_no_file():
    assert leaves_files_alone(ROUTING)


@settings(derandomize=True)
@given(st.sampled_from(GUARDS), st.booleans(), st.booleans(), st.sampled_from(["\n", "\r\n", " \n\t"]))
def test_a_guard_is_seen_wherever_it_stands(guard, before, after, newline):
    assert not leaves_files_alone(f"{ROUTING * before}{guard}\n{ROUTING * after}".replace("\n", newline))


@pytest.mark.parametrize(
    ("name", "is_hashed"),
    [
        ("app-BxK3a9_Z.js", True),
        ("app-C1dE-fgh.css", True),
        ("base.55e7cbb9ba48.css", True),
        ("my-calendar.js", False),
        ("OpenSans-SemiBold.woff2", False),
        ("photo.20240101.jpg", False),
    ],
)
def test_a_name_counts_as_hashed_only_if_a_build_made_it_so(tmp_path, name, is_hashed):
    manifest = {
        "a": {"src": "js/app.js", "file": "assets/app-BxK3a9_Z.js", "css": ["assets/app-C1dE-fgh.css"]},
        "b": {"src": "js/my-calendar.js", "file": "assets/my-calendar.js"},
    }
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets" / name).touch()
    assert (
        prepare(tmp_path, "", tmp_path, obeys_htaccess=False)[f"/assets/{name}"].has_hashed_name == is_hashed
    )


@pytest.mark.parametrize("pattern", ["!^/login/$", "^/paid|/$"])
def test_a_rule_that_spares_or_includes_one_folders_url_may_still_guard_files(pattern):
    assert not leaves_files_alone(f"RewriteCond %{{REQUEST_URI}} {pattern}\nRewriteRule ^ /login/ [R,L]")
