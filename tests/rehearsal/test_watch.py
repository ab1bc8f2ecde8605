import json

import pytest

from tests.support.rehearsal import new_project, rehearse, wait_for

pytestmark = pytest.mark.rehearsal

THEME = "/wp-content/themes/mine"
APP = """
import words
def app(environ, start_response):
    start_response("200 OK", [("Cache-Control", "max-age=600")])
    return [words.TEXT.encode()]
"""
PATTERN = "<?php\n/**\n * Title: New\n * Slug: mine/new\n */\n?>a new pattern"


def save(site, name, text):
    """As an editor does."""
    path = site.root / "site" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name("saving").write_text(text)
    path.with_name("saving").replace(path)


def shows(site, path, text):
    """Once it shows at all, every node has it."""
    wait_for(lambda: text in site.get(path).text, 60)
    assert all(text in site.get(path, node).text for node in site.nodes)


def wait_until_said(site, text):
    wait_for(lambda: text in (site.state.folder / "supervisor.log").read_text(), 60)


def theme_json(colour):
    return json.dumps({"version": 3, "styles": {"color": {"background": colour}}})


def test_a_wordpress_theme_is_served_live_past_every_cache(tmp_path):
    files = {
        "themes/mine/style.css": "/* Theme Name: Mine */ a { top: 1px }" + " " * 1000,
        "themes/mine/theme.json": theme_json("#111111"),
        "themes/mine/templates/index.html": '<p>first</p><!-- wp:pattern {"slug":"mine/new"} /-->',
        "themes/mine/functions.php": "<?php add_action('wp_footer', fn() => print 'old code');",
    }
    with rehearse(
        new_project(tmp_path / "trial", "wordpress", files, "production = true\ncache.warm = false"),
        "--watch",
    ) as site:
        site.wordpress("switch_theme('mine');")
        shows(site, "/", "old code")
        assert site.wordpress("echo wp_safe_remote_get(rest_url())['response']['code'];") == "200"

        server = site.inside(site.nodes[0], "cat /run/tidegate-app/app.pid")
        save(site, ".env", "TOKEN=secret")
        save(site, "themes/mine/.env", "TOKEN=secret")
        save(site, "themes/mine/theme.json", theme_json("#abcdef"))
        shows(site, "/", "#abcdef")
        save(site, "themes/mine/patterns/new.php", PATTERN)
        shows(site, "/", "a new pattern")
        save(site, "themes/mine/functions.php", "<?php (")
        wait_for(lambda: site.get("/").status_code == 500)
        save(site, "themes/mine/functions.php", "<?php add_action('wp_footer', fn() => print 'new code');")
        shows(site, "/", "new code")
        assert site.inside(site.nodes[0], "cat /run/tidegate-app/app.pid") == server, "opcache stayed warm"

        style = site.get(f"{THEME}/style.css")
        save(site, "themes/mine/style.css", "/* Theme Name: Mine */ a { top: 2px }" + " " * 1000)
        shows(site, f"{THEME}/style.css", "2px")
        assert style.headers["Cache-Control"] == "no-cache"
        assert "2px" in site.get(f"{THEME}/style.css", headers={"If-None-Match": style.headers["ETag"]}).text

        (site.root / "site/themes/mine/patterns").rename(site.root / "site/themes/mine/moved")
        shows(site, f"{THEME}/moved/new.php", "a new pattern")
        assert "a new pattern" not in site.get("/").text

        (old,) = site.nodes
        site.aws("ec2").terminate_instances(InstanceIds=[old["id"]])
        (new,) = wait_for(lambda: [node for node in site.nodes if node["id"] != old["id"]], 60)
        assert "new code" in site.get("/?s=uncached", new).text
        assert site.inside(new, "find /srv -name .env") == ""


def test_a_python_app_is_served_live_on_every_node_and_built_again(tmp_path):
    files = {"app.py": APP, "words.py": "TEXT = 'one'", "source.txt": "small"}
    config = 'image.build = [["sh", "-c", "mkdir -p static; tr a-z A-Z < source.txt > static/built.txt"]]'
    with rehearse(
        new_project(tmp_path / "trial", "gunicorn", files, config), "--watch", "--nodes", 2
    ) as site:
        shows(site, "/", "one")
        save(site, "words.py", "TEXT = 'two'")
        shows(site, "/", "two")
        save(site, "words.py", "TEXT = (")
        wait_until_said(site, "SyntaxError")
        save(site, "words.py", "TEXT = 'six'")
        shows(site, "/", "six")

        save(site, "source.txt", "large")
        shows(site, "/static/built.txt", "LARGE")
        (site.root / "site/source.txt").unlink()
        wait_until_said(site, "The bake failed")
        assert site.get("/").text == "six"

        with (site.root / "tidegate.toml").open("a") as file:
            file.write("\nfleet.max_nodes = 3\n")
        wait_until_said(site, "tidegate.toml changed")
