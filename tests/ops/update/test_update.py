import hashlib
import os
import stat
import tomllib
import zipfile

import pytest

from tests.support.wordpress_org import main_file, zipped
from tidegate.config import load_project
from tidegate.project.lock import web

FORMS = "downloads.wordpress.org/plugin/forms.1.1.zip"
LINK = zipfile.ZipInfo("forms/link")
LINK.external_attr = (stat.S_IFLNK | 0o777) << 16


def test_the_first_update_pins_each_version_and_sum(blog, org):
    blog.configure('[wordpress]\nplugins = ["forms"]\nthemes = ["astra"]\nlanguages = ["de_DE"]')
    assert blog.update() == [
        "Added WordPress 7.1 (de_DE).",
        "Added plugin forms 1.1 (de_DE).",
        "Added theme astra 4.0.",
        "Added WP-CLI 2.12.0.",
    ]
    packages = tomllib.loads(blog.lock.read_text())["package"]
    entries = [*packages, *(pack for package in packages for pack in package.get("translation", []))]
    assert len(entries) == 6
    for entry in entries:
        assert entry["sha256"] == hashlib.sha256(org.files[entry["url"].removeprefix("https://")]).hexdigest()
    assert blog.update() == ["No version has changed."]
    assert blog.update("--check") == ["Everything is up to date."]


def test_a_later_update_says_what_changed(blog, org):
    blog.configure('[wordpress]\nplugins = ["forms", "shop"]\nthemes = ["astra"]\nlanguages = ["de_DE"]')
    blog.update()
    org.add("plugin", "shop", "9.1")
    org.add_pack("core", "wordpress", "7.1", "de_DE", "2026-12-24 00:00:00")
    blog.configure('[wordpress]\nplugins = ["forms@1.0", "shop"]\nlanguages = ["de_DE"]')
    assert blog.update() == [
        "Changed the language packs of WordPress 7.1 (de_DE).",
        "Changed plugin forms from 1.1 to 1.0.",
        "Changed plugin shop from 9.0 to 9.1.",
        "Removed theme astra 4.0.",
    ]


@pytest.mark.parametrize(
    ("wanted", "pinned"), [("latest", "7.1"), ("6.9", "6.9.10"), ("6.9.0", "6.9"), ("6.9.2", "6.9.2")]
)
def test_a_version_is_a_series_or_exact(blog, wanted, pinned):
    blog.configure(f'wordpress.version = "{wanted}"')
    said = "\n".join(blog.update())
    assert blog.versions()["wordpress"] == pinned
    assert ("as insecure" in said) == (pinned in ("6.9", "6.9.2"))


def test_check_lists_what_is_outdated_closed_or_insecure_and_downloads_nothing(blog, org):
    blog.configure('[wordpress]\nplugins = ["forms@1.0", "shop"]\nthemes = ["astra"]\nlanguages = ["de_DE"]')
    org.add_pack("theme", "astra", "4.0", "de_DE")
    assert "There is no tidegate.lock" in blog.refusal("--check")
    blog.update()
    before = blog.lock.read_bytes()
    org.add_wordpress("7.1.1", insecure=["7.1"])
    org.add_wp_cli("2.13.0")
    org.add_pack("theme", "astra", "4.0", "de_DE", "2026-12-24 00:00:00")
    org.closed.add("shop")
    org.requests.clear()
    assert blog.update("--check", status=1) == [
        "WordPress 7.1 is insecure.",
        "WordPress 7.1 is outdated: the latest is 7.1.1.",
        "plugin forms 1.0 is outdated: the latest is 1.1, and the config allows 1.0.",
        "wordpress.org has closed plugin shop (2026-11-30, Security Issue).",
        "There is a newer de_DE language pack of theme astra.",
        "WP-CLI 2.12.0 is outdated: the latest is 2.13.0.",
    ]
    assert blog.lock.read_bytes() == before
    assert all(path.startswith("api.") for path in org.requests)


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ('plugins = ["froms", "shpo"]', "has no plugin froms. Check the slug. A paid plugin"),
        ('plugins = ["froms", "shpo"]', "wordpress.plugins: wordpress.org has no plugin shpo."),
        ('plugins = ["forms@3"]', "has no plugin forms 3. The latest is 1.1."),
        ('plugins = ["shop"]', "has closed plugin shop (2026-11-30, Security Issue)."),
        ('themes = ["forms"]', "wordpress.themes: wordpress.org has no theme forms."),
        ('version = "7.4"', "has no WordPress 7.4. The latest is 7.1."),
        ('languages = ["de_DF"]', "has no de_DF pack for WordPress 7.1. Did you mean"),
        ('plugins = ["Contact Form 7"]', "'Contact Form 7' is not a slug"),
        ('plugins = ["forms", "forms@1.0"]', "forms is listed twice"),
        ('languages = ["de-DE"]', "such as de_DE"),
        ("version = 7.1", "wordpress.version"),
    ],
)
def test_an_unknown_name_leaves_the_lock_as_it_was(blog, org, config, said):
    blog.update()
    org.closed.add("shop")
    blog.configure(f"wordpress.{config}")
    assert said in blog.refusal()


@pytest.mark.parametrize(
    ("part", "reply", "said"),
    [
        ("stable-check", (503, b"Busy"), "stable-check/1.0/ answered 503"),
        ("api.github.com", (403, {"message": "API rate limit exceeded"}), "answered 403"),
        ("plugins/info", (200, b"<html>Log in to this Wi-Fi</html>"), "did not answer as its API does"),
        ("plugins/info", (404, b"<html>No such page</html>"), "did not answer as its API does"),
        ("plugins/info", (200, {"version": "2", "download_link": "file:///a"}), "is not https"),
        ("7.1.zip.sha1", (200, b"0" * 40), "does not match the sum in its .sha1 file"),
        (".phar.sha512", (200, b"0" * 128), "does not match the sum in its .sha512 file"),
        (".phar.sha512", (404, b""), "has no .sha512 file"),
        (FORMS, (404, b""), "plugin forms is listed, but"),
        (FORMS, (200, b"<html>"), "is not a zip"),
        (FORMS, (200, b"PK", 5000), "Cannot get"),
        (FORMS, (200, zipped({"forms/../../a.php": ""})), "holds 'forms/../../a.php'"),
        (FORMS, (200, zipped({"forms/..\\a.php": ""})), "lies outside its folder"),
        (FORMS, (200, zipped({"shop/shop.php": ""})), "holds 'shop/shop.php'"),
        (FORMS, (200, zipped({LINK: "elsewhere"})), "holds 'forms/link'"),
        ("de_DE.zip", (200, zipped({"/a.mo": ""})), "holds '/a.mo'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_leaves_the_lock_as_it_was(blog, org, tmp_path, part, reply, said):
    blog.update()
    blog.configure('[wordpress]\nplugins = ["forms"]\nlanguages = ["de_DE"]')
    org.faults[part] = [reply] * 9
    assert said in blog.refusal()
    assert not list((tmp_path / "cache").rglob("partial-*"))


def test_a_busy_server_is_asked_again(blog, org):
    org.faults = {"stable-check": [(502, b""), (429, b"")]}
    blog.update()
    assert blog.versions()["wordpress"] == "7.1"


def test_no_network_is_named_without_the_mirrors_password(tidegate, tmp_path, monkeypatch):
    refusing = os.environ[web.MIRROR_VARIABLE]
    assert refusing.startswith("http://127.0.0.1:")
    monkeypatch.setenv(web.MIRROR_VARIABLE, refusing.replace("//", "//me:hunter2@"))
    monkeypatch.setattr(web, "RETRY", web.RETRY.new(backoff_factor=0))
    tidegate(tmp_path, "init", ".", "--name", "blog")
    result = tidegate(tmp_path, "update")
    assert result.exit_code == 1
    assert f"Cannot get {refusing}/api.wordpress.org/core/stable-check/1.0/: " in result.stderr
    assert "Connection refused. Check the network" in result.stderr
    assert "hunter2" not in result.output
    assert not (tmp_path / "tidegate.lock").exists()


def test_a_file_that_changed_under_its_version_must_be_accepted(blog, org):
    blog.configure('wordpress.plugins = ["forms"]')
    blog.update()
    org.files[FORMS] = zipped({"forms/forms.php": main_file("plugin", "Other")})
    assert "plugin forms 1.1 should have the SHA-256 sum" in blog.refusal()
    assert blog.update("--accept-changed") == [
        "Accepted a different file for plugin forms 1.1, under the same version."
    ]
    assert blog.files()["wordpress/plugins/forms.zip"].read_bytes() == org.files[FORMS]


def test_a_closed_plugin_holds_up_no_other_update(blog, org, tmp_path):
    blog.configure('[wordpress]\nplugins = ["forms", "shop"]')
    blog.update()
    org.closed.add("shop")
    org.add("plugin", "forms", "1.2")
    # As in the weekly workflow, whose cache is empty.
    blog.files()["wordpress/plugins/shop.zip"].unlink()
    del org.files["downloads.wordpress.org/plugin/shop.9.0.zip"]
    said = blog.update()
    assert "has closed plugin shop (2026-11-30, Security Issue). It stays at 9.0" in said[1]
    assert blog.versions()["forms"] == "1.2"


def test_a_closed_plugin_gets_a_new_language_too(blog, org):
    blog.configure('wordpress.plugins = ["forms"]')
    blog.update()
    org.closed.add("forms")
    blog.configure('[wordpress]\nplugins = ["forms"]\nlanguages = ["de_DE"]')
    blog.update()
    assert "wordpress/languages/plugins/forms-de_DE.zip" in blog.files()


@pytest.mark.parametrize("header", ["Requires at least: 7.0", "Requires PHP: 8.5"])
def test_a_plugin_stays_if_its_new_version_could_not_run(blog, org, header):
    blog.configure('[wordpress]\nversion = "6.9"\nplugins = ["shop"]')
    blog.update()
    org.add("plugin", "shop", "10.0", header)
    assert blog.update()[-1].endswith("It stays at 9.0.")
    assert blog.versions()["shop"] == "9.0"
    org.files["downloads.wordpress.org/plugin/shop.9.0.zip"] = zipped({"shop/readme.txt": ""})
    assert blog.update("--accept-changed")[0].startswith("Accepted a different file for plugin shop 9.0")


def test_a_mirror_that_lags_does_not_take_wordpress_back(blog, org):
    blog.update()
    del org.releases["7.1"]
    assert "It stays at 7.1." in blog.update()[-1]
    assert blog.versions()["wordpress"] == "7.1"


@pytest.mark.parametrize("app", ["wordpress", "php"])
def test_security_updates_raise_each_environments_revision_once(blog, app):
    blog.configure(f'app = "{app}"\n[env.dev]\n[env.old]\nimage.revision = 7\n[env.prod]')
    blog.update("--security-updates")
    sites = load_project(blog.root).environments.values()
    assert [site.image.revision for site in sites] == [1, 8, 1]
    assert blog.lock.exists() == (app == "wordpress")
