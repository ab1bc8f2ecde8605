"""From a lock to the image."""

import os
import shutil
import subprocess
import zipfile
from types import SimpleNamespace

import pytest

from tests.support.wordpress_org import main_file
from tidegate.contract.errors import TidegateError
from tidegate.project.bundle import PACKAGE, write_bundle

CONFIG = """[wordpress]
plugins = ["forms", "akismet"]
themes = ["astra"]
languages = ["de_DE", "en_US"]
"""


@pytest.fixture
def locked(blog, org):
    org.add("plugin", "akismet", "5.4")
    org.add_pack("theme", "twentytwentyfive", "1.0", "de_DE")
    blog.configure(CONFIG)
    blog.update()
    return blog


def bundle(blog):
    return write_bundle(blog.site(), blog.root / "site", blog.root.parent / "out")


def lay(blog, tmp_path, *folders):
    with zipfile.ZipFile(bundle(blog)) as archive:
        archive.extractall(tmp_path / "bundle")
    variables = {"BUNDLE": str(tmp_path / "bundle"), "WP_CLI_PATH": str(tmp_path / "wp")}
    script = PACKAGE / "ami/profiles/wordpress/locked.sh"
    subprocess.run(["bash", script, *folders], env=os.environ | variables, check=True)
    return {str(path.relative_to(folders[0])) for path in folders[0].rglob("*") if path.is_file()}


def test_the_bake_lays_each_download_where_wordpress_looks_for_it(locked, tmp_path):
    assert lay(locked, tmp_path, tmp_path / "www") == {
        "wp-includes/version.php",
        "wp-content/plugins/hello.php",
        "wp-content/plugins/akismet/akismet.php",
        "wp-content/plugins/forms/forms.php",
        "wp-content/themes/astra/style.css",
        "wp-content/themes/twentytwentyfive/style.css",
        "wp-content/languages/de_DE.mo",
        "wp-content/languages/plugins/forms-de_DE.mo",
        "wp-content/languages/themes/twentytwentyfive-de_DE.mo",
    }
    assert subprocess.check_output([tmp_path / "wp"], text=True) == "WP-CLI 2.12.0\n"


@pytest.mark.parametrize("markers", [["wp-settings.php"], ["config/application.php", "web/index.php"]])
def test_a_site_with_its_own_wordpress_gets_the_rest(blog, markers):
    for marker in markers:
        blog.write(f"site/{marker}", "<?php\n")
    blog.configure('wordpress.plugins = ["forms"]')
    blog.update()
    assert blog.versions() == {"forms": "1.1", "wp-cli": "2.12.0"}
    blog.configure('wordpress.version = "7.1"')
    assert "site/ brings its own WordPress" in blog.refusal()


def test_a_fresh_clone_downloads_the_same_bundle_and_then_needs_no_network(locked, org, tmp_path):
    first = bundle(locked).name
    shutil.rmtree(tmp_path / "cache")
    org.add("plugin", "forms", "2.0")
    assert bundle(locked).name == first
    org.requests.clear()
    assert bundle(locked).name == first
    assert org.requests == []
    locked.update()
    assert bundle(locked).name != first


def test_a_damaged_file_in_the_cache_is_downloaded_again(locked):
    path = locked.files()["wordpress/plugins/forms.zip"]
    whole = path.read_bytes()
    path.write_bytes(whole[:20])
    assert locked.files()["wordpress/plugins/forms.zip"].read_bytes() == whole


@pytest.mark.parametrize(
    ("path", "content", "said"),
    [
        ("plugin/forms.1.1.zip", b"other", "plugin forms 1.1 should have the SHA-256 sum .*--accept-changed"),
        ("plugin/forms.1.1.zip", None, "plugin forms 1.1 is no longer at"),
        ("translation/core/7.1/de_DE.zip", b"other", "de_DE language pack of WordPress .* rebuilds a pack"),
    ],
)
def test_a_clone_takes_no_other_file_than_the_locks(locked, org, tmp_path, path, content, said):
    shutil.rmtree(tmp_path / "cache")
    org.files[f"downloads.wordpress.org/{path}"] = content
    for _ in range(2):
        with pytest.raises(TidegateError, match=said):
            bundle(locked)


@pytest.mark.parametrize(
    ("config", "lacking"),
    [
        ('plugins = ["shop"]', "plugin shop"),
        ('plugins = ["forms@1.0"]', "plugin forms 1.0"),
        ('version = "6.9"', "WordPress 6.9"),
        ('languages = ["ja"]', "language ja"),
    ],
)
def test_a_config_that_asks_for_more_than_the_lock_has_is_refused(locked, config, lacking):
    locked.configure(f"wordpress.{config}")
    with pytest.raises(TidegateError, match=f"tidegate.lock: lacks {lacking}, .* Run `tidegate update`"):
        bundle(locked)
    locked.lock.unlink()
    with pytest.raises(TidegateError, match=r"There is no tidegate\.lock .* Run `tidegate update`"):
        bundle(locked)


def test_with_no_lock_nothing_is_downloaded(blog, org):
    blog.configure('wordpress.title = "Blog"')
    assert blog.files() == {}
    assert org.requests == []


def test_each_environment_gets_its_own_list(blog):
    blog.configure(
        'wordpress.plugins = ["forms"]\n[env.dev.wordpress]\nlanguages = ["de_DE"]\n'
        '[env.prod.wordpress]\nversion = "6.9"\nplugins = ["forms@1.0", "shop"]'
    )
    blog.update()
    dev, prod = blog.files("dev"), blog.files("prod")
    assert prod.keys() - dev.keys() == {"wordpress/plugins/shop.zip"}
    assert dev.keys() - prod.keys() == {
        "wordpress/languages/wordpress-de_DE.zip",
        "wordpress/languages/plugins/forms-de_DE.zip",
    }
    for files, wordpress, forms in ((dev, b"'7.1'", b"Version: 1.1"), (prod, b"'6.9.10'", b"Version: 1.0")):
        assert wordpress in files["wordpress/core.zip"].read_bytes()
        assert forms in files["wordpress/plugins/forms.zip"].read_bytes()


@pytest.mark.parametrize("folder", ["site/plugins/forms", "site/wp-content/plugins/forms"])
def test_a_plugin_cannot_be_both_locked_and_in_site(locked, folder):
    locked.write(f"{folder}/forms.php", main_file("plugin", "Forms"))
    said = f"wordpress.plugins: forms is in {folder} too"
    assert said in locked.refusal()
    with pytest.raises(TidegateError, match=said):
        locked.files()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_lock_that_windows_saved_is_the_same_lock(locked, encoding):
    files = locked.files()
    saved = locked.lock.read_text().replace("\n", "\r\n").encode(encoding)
    locked.lock.write_bytes(saved)
    assert locked.files() == files
    locked.update()
    assert locked.lock.read_bytes() == saved


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("format = 1", "format = 2", "written by a newer Tidegate"),
        ("format = 1", "<<<<<<< HEAD", "cannot be read as TOML.* Restore it from git"),
        ('name = "forms"', 'name = "../forms"', r"package.2.name: '../forms' is not a slug"),
        ('sha256 = "', 'sha256 = "../', "is not a SHA-256 sum"),
        ('url = "https', 'url = "file', "is not an https URL"),
    ],
)
def test_a_damaged_lock_is_refused_with_the_place(locked, right, wrong, said):
    locked.lock.write_text(locked.lock.read_text().replace(right, wrong))
    with pytest.raises(TidegateError, match=said):
        locked.files()


def test_under_sudo_the_users_own_cache_serves(locked, org, tmp_path, monkeypatch):
    (tmp_path / "cache").rename(tmp_path / ".cache")
    monkeypatch.setenv("SUDO_USER", "me")
    monkeypatch.setattr("pwd.getpwnam", {"me": SimpleNamespace(pw_dir=str(tmp_path))}.get)
    org.requests.clear()
    assert all(path.is_relative_to(tmp_path / ".cache") for path in locked.files().values())
    assert org.requests == []
