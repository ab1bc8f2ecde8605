import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.wordpress_org import main_file
from tidegate.node.database.sql import quoted
from tidegate.ops.update.old_site import OldSite, read_old_site

PLUGINS = ["forms/forms.php", "shop/shop.php"]


def options(version="6.9.2", plugins=PLUGINS, theme="astra", language="de_DE"):
    listed = "".join(f'i:{n};s:{len(name)}:"{name}";' for n, name in enumerate(plugins))
    checked = f'O:8:"stdClass":1:{{s:15:"version_checked";s:{len(version)}:"{version}";}}'
    return {
        "blogname": "It's ('template','wrong'); \\",
        "active_plugins": f"a:{len(plugins)}:{{{listed}}}",
        "template": "astra",
        "stylesheet": theme,
        "db_version": "60717",
        "WPLANG": language,
        "_site_transient_update_core": checked if version else "",
    }


def escaped(text):
    return quoted(text.encode()).decode().replace('"', '\\"')


def sql(values, head="INSERT INTO `wp_options` VALUES", literal=escaped, row="({0},{1},{2},'on')"):
    rows = (row.format(n, literal(name), literal(value)) for n, (name, value) in enumerate(values.items()))
    return f"-- A dump\n{head} " + ",\n".join(rows) + ";\n"


STYLES = {
    "mysqldump": {},
    "phpMyAdmin": {
        "head": "INSERT INTO `x_options` (`option_id`, `option_name`, `option_value`, `autoload`) VALUES\n",
        "literal": lambda text: "'" + text.replace("\\", "\\\\").replace("'", "''") + "'",
    },
    "other columns": {
        "head": "replace into shop.wp_options(option_value, option_name) values",
        "row": "({2}, {1})",
    },
    "double quotes": {"literal": lambda text: f'"{escaped(text)[1:-1]}"'},
    "hex": {"literal": lambda text: f"0x{text.encode().hex()}" if text else "''"},
    "X": {
        "head": "INSERT IGNORE INTO wp_options VALUES",
        "literal": lambda text: f"X'{text.encode().hex()}'",
    },
    "UNHEX": {"literal": lambda text: f"UNHEX('{text.encode().hex()}')"},
    "introducer": {"literal": lambda text: f"_binary {escaped(text)}"},
}


@pytest.mark.parametrize("style", STYLES)
@settings(derandomize=True, max_examples=15, deadline=None)
@given(noise=st.text("'\"\\`(),; \n#-é"))
def test_each_tools_dump_reads_the_same_whatever_else_it_holds(tmp_path_factory, style, noise):
    dump = tmp_path_factory.mktemp("dump") / "old.sql"
    post = f"INSERT INTO wp_posts VALUES (1,{escaped(sql(options('5.0')))});\n"
    dump.write_text(sql({"noise": noise} | options(theme=f"a{noise}"), **STYLES[style]) + post, "utf-8")
    assert read_old_site(dump, None, None) == OldSite(
        "6.9.2", PLUGINS, sorted([f"a{noise}", "astra"]), "de_DE"
    )


@pytest.fixture
def dump(tmp_path):
    def write(text=None, **values):
        path = tmp_path / "old.sql.gz"
        path.write_bytes(gzip.compress((text or sql(options(**values))).encode()))
        return path

    return write


def test_what_wordpress_org_has_is_added_and_the_rest_is_listed(blog, org, dump):
    for slug in ("gone", "custom", "mine"):
        org.add("plugin", slug, "1.0")
    org.closed.add("gone")
    blog.write("site/plugins/mine/mine.php", main_file("plugin", "Mine"))
    others = ["hello.php", "lone.php", "paid/paid.php", "gone/gone.php", "custom/init.php", "mine/mine.php"]
    said = blog.update("--from", dump(plugins=PLUGINS + others, theme="Child"))
    assert blog.site().wordpress.model_dump(exclude_defaults=True) == {
        "version": "6.9",
        "plugins": ("forms", "shop"),
        "themes": ("astra",),
        "languages": ("de_DE",),
    }
    assert blog.versions()["wordpress"] == "6.9.10"
    assert [line.partition(" Copy the old")[0] for line in said if line.startswith("Warning")] == [
        "Warning: wordpress.org has closed plugin gone (2026-11-30, Security Issue).",
        "Warning: wordpress.org has no plugin lone.php.",
        "Warning: wordpress.org has no plugin paid.",
        "Warning: wordpress.org has no theme Child.",
        "Warning: wordpress.org's plugin custom has no init.php, so it may be another.",
    ]
    assert org.requests.count("downloads.wordpress.org/plugin/forms.1.1.zip") == 1


@pytest.mark.parametrize(("old", "header"), [("7.1", ""), ("5.9.3", ""), ("", ""), ("6.9", "7.0")])
def test_the_latest_is_taken_if_the_old_series_would_not_do(blog, org, dump, old, header):
    org.add("plugin", "shop", "10.0", f"Requires at least: {header}")
    blog.update("--from", dump(version=old))
    assert (blog.site().wordpress.version, blog.versions()["wordpress"]) == ("latest", "7.1")


@pytest.mark.parametrize(
    "text",
    [
        "[env.dev]\n\n# The real site.\n[env.prod]\ndatabase.backup_days = 14",
        'wordpress.title = "Blog"  # ours\nregion = "eu-west-1"\nwordpress.admin_user = "me"\n[env.prod]',
        'wordpress.plugins = ["forms@1.0"]  # held\n[env.prod]\nwordpress.title = "Blog"',
        'wordpress = { title = "Blog" }  # ours\n[env.prod]',
        '[wordpress]\nplugins = [\n  # Contact page\n  "forms",  # ours\n]\n\n# The real site.\n[env.prod]',
        '[env.prod]\nwordpress.title = "B"\nfleet.max_nodes = 3\nwordpress.plugins = []  # none\n[env.dev]',
        "[env.dev]\n[env.prod.wordpress]\nplugins = []  # none\n[alarms]\n[env.prod.fleet]",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_config_keeps_its_comments_and_line_ends(blog, dump, text, newline):
    blog.config.write_text(f'name = "blog"\n{text}\n', newline=newline)
    blog.update("--from", dump())
    after, wordpress = blog.config.read_bytes().decode(), blog.site("prod").wordpress
    assert [entry.partition("@")[0] for entry in wordpress.plugins] == ["forms", "shop"]
    assert (wordpress.version, wordpress.themes) == ("6.9", ("astra",))
    assert all(line[line.index("#") :] in after for line in text.splitlines() if "#" in line)
    assert after.count("\n") == after.count(newline)
    blog.update("--from", dump())
    assert blog.config.read_bytes().decode() == after


def test_a_failure_changes_neither_file(blog, org, dump):
    org.faults["api.github.com"] = [(500, b"")] * 9
    assert "answered 500" in blog.refusal("--from", dump())
    assert "holds no WordPress" in blog.refusal("--from", dump("CREATE TABLE a (b int);"))
    assert "cut short" in blog.refusal("--from", dump(sql(options())[:-40]))
    blog.configure('wordpress.version = "6.9"')
    assert "cannot take the database of the old site's 7.1" in blog.refusal("--from", dump(version="7.1"))


def test_one_of_several_sites_must_be_chosen(blog, dump):
    other = sql(options(plugins=PLUGINS[1:]), "INSERT INTO b_options VALUES")
    path = dump(f"USE `one`;\n{sql(options())}{other}USE two;\n{sql(options(plugins=[]))}")
    assert "--database one --prefix b_, or --database two --prefix wp_." in blog.refusal("--from", path)
    assert read_old_site(path, "two", None).plugins == []
    blog.update("--from", path, "--prefix", "b_")
    assert blog.site().wordpress.plugins == ("shop",)


def test_a_project_that_has_a_newer_wordpress_keeps_it(blog, dump):
    blog.update()
    blog.update("--from", dump())
    assert blog.versions()["wordpress"] == "7.1"


def test_a_theme_that_comes_with_wordpress_need_not_be_copied(blog, dump):
    assert "Warning" not in str(blog.update("--from", dump(theme="twentytwentyfive")))


def test_bedrock_gets_its_language_and_is_told_its_own_folders(blog, org, tmp_path):
    packages = [("a/wordpress", "7.1.0", "core"), ("wp-plugin/forms", "1.1", "plugin")]
    locked = [{"name": name, "version": at, "type": f"wordpress-{kind}"} for name, at, kind in packages]
    blog.write("site/composer.lock", json.dumps({"packages": locked}))
    blog.write("site/config/application.php", "")
    blog.write("site/web/index.php", "")
    (tmp_path / "old.sql").write_text(sql(options(plugins=["forms/forms.php", "paid/paid.php"])))
    said = blog.update("--from", tmp_path / "old.sql")
    packs = {"wordpress/languages/wordpress-de_DE.zip", "wordpress/languages/plugins/forms-de_DE.zip"}
    assert packs <= blog.files().keys()
    assert "Changed the language packs of the code in site/." in said
    assert said[-1].endswith("Copy the old site's into site/web/app/plugins/.")

    org.add_pack("core", "wordpress", "7.1", "de_DE", "2026-12-24 00:00:00")
    assert blog.update("--check", status=1) == ["There is a newer de_DE language pack of WordPress."]


@pytest.mark.parametrize(
    ("title", "theme", "is_added"),
    [("Astra", "astra", True), ("Acme", "astra", False), ("Acme", "child", True)],
)
def test_a_strangers_theme_in_a_folder_of_the_same_name_is_left_out(blog, tmp_path, title, theme, is_added):
    (tmp_path / "old.sql").write_text(sql(options(theme=theme) | {"current_theme": title}))
    said = "".join(blog.update("--from", tmp_path / "old.sql"))
    assert ("astra" in blog.versions()) == is_added
    assert ("is not called Acme" in said) != is_added


def test_bedrock_that_ships_its_installed_wordpress_gets_its_language_too(blog):
    for name in ("config/application.php", "web/index.php", "web/wp/wp-includes/version.php"):
        blog.write(f"site/{name}", "<?php\n$wp_version = '7.1';")
    blog.configure('wordpress.languages = ["de_DE"]')
    blog.update()
    assert "wordpress/languages/wordpress-de_DE.zip" in blog.files()
