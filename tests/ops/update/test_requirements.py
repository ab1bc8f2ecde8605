"""What `check` says of plugins and themes."""

import json
import re
import shutil

import pytest

from tests.support.wordpress_org import main_file, zipped
from tidegate.ops.check.requirements import requirement_findings
from tidegate.ops.check.warnings import warnings

# In place of the CDK, which takes most of a minute: one resource, which the bundle's digest names.
APP = """
import json, os, pathlib
from tidegate.config import load_project
from tidegate.project.bundle import write_bundle

project, out = load_project(pathlib.Path.cwd()), pathlib.Path(os.environ["CDK_OUTDIR"])
bundle = write_bundle(project.environments["dev"], project.site_dir, out)
image = {"Type": "Custom::Image", "Properties": {"ServiceToken": bundle.name}}
(out / "web.json").write_text(json.dumps({"Resources": {"Image": image}}))
stack = {"type": "aws:cloudformation:stack", "environment": "aws://unknown-account/us-east-1"}
stack["properties"] = {"templateFile": "web.json"}
(out / "manifest.json").write_text(json.dumps({"artifacts": {"web": stack}}))
"""


def findings(blog):
    return requirement_findings(blog.site(), blog.root / "site")


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("Requires at least: 7.1.0", None),
        ("Requires at least: 6.10", None),
        ("Requires at least: WordPress 4", None),
        ("Requires PHP: 8.4.1", None),
        ("WC requires at least: 9.0", None),
        (" " * 8192 + "\nRequires PHP: 9", None),
        ("Requires Plugins: akismet, forms, Not A Slug", None),
        ("Requires at least: 7.1.1", "needs WordPress 7.1.1, but the site has 7.1. Raise wordpress.version"),
        ("\r * requires at least:\t7.10 */ ?>\r", "needs WordPress 7.10, but"),
        ("Requires PHP: 8.5", "needs PHP 8.5, but the image has 8.4.x. Use an older version"),
        ("Requires Plugins: forms,shop", "needs the plugin shop. Add that to wordpress.plugins"),
    ],
    ids=lambda value: value and value.strip()[:30],
)
def test_a_locked_plugins_needs_are_read_as_wordpress_reads_them(blog, org, header, said):
    org.add("plugin", "new", "1.0", header)
    blog.configure('wordpress.plugins = ["new", "forms"]')
    printed = blog.update()
    if said:
        ((text, is_problem),) = findings(blog)
        assert is_problem and text.startswith(f"plugin new 1.0 {said}")
        assert f"Warning: {text}" in printed
    else:
        assert findings(blog) == []


@pytest.mark.parametrize(
    ("kind", "file", "place"),
    [
        ("plugin", "site/plugins/a/main.php", "site/plugins/a"),
        ("plugin", "site/wp-content/plugins/a.php", "site/wp-content/plugins/a.php"),
        ("theme", "site/themes/a/style.css", "site/themes/a"),
    ],
)
def test_the_sites_own_code_is_judged_by_the_wordpress_that_it_gets(blog, kind, file, place):
    blog.write(file, main_file(kind, "A", headers="Requires at least: 6.9"))
    ((text, is_problem),) = findings(blog)
    assert is_problem
    assert text.startswith(f"{place} needs WordPress 6.9, but the site has 6.8.x. Run `tidegate update`")
    blog.update()
    assert findings(blog) == []


def test_a_site_that_brings_its_wordpress_is_judged_by_that(blog):
    blog.write("site/wp-content/plugins/a.php", main_file("plugin", "A", headers="Requires at least: 7.0"))
    blog.write("site/wp-settings.php", "")
    blog.write("site/wp-includes/version.php", "<?php\n$wp_version = '6.9.1';\n")
    assert "but the site has 6.9.1. Upgrade" in findings(blog)[0].text
    shutil.rmtree(blog.root / "site")

    packages = [
        {"name": "roots/wordpress-no-content", "version": "6.9.3", "type": "wordpress-core"},
        {"name": "wpackagist-plugin/shop", "version": "9.0", "type": "wordpress-plugin"},
    ]
    blog.write("site/composer.lock", json.dumps({"packages": packages}))
    blog.write("site/config/application.php", "")
    blog.write("site/web/index.php", "")
    needs = "Requires at least: 7.0\nRequires Plugins: shop"
    blog.write("site/web/app/plugins/a/a.php", main_file("plugin", "A", headers=needs))
    (finding,) = findings(blog)
    assert "but the site has 6.9.3" in finding.text
    assert "Debian" not in str(list(warnings(blog.site(), blog.root / "site")))


def test_a_child_theme_needs_its_parent(blog):
    blog.write("site/themes/child/style.css", main_file("theme", "Child", headers="Template: astra"))
    blog.write("site/themes/other/style.css", main_file("theme", "B", headers="Template: twentytwentyfive"))
    said = "site/themes/child needs the theme astra. Add that to wordpress.themes, or to site/."
    assert findings(blog) == [(said, False)]
    blog.configure('wordpress.themes = ["astra"]')
    blog.update()
    assert findings(blog) == []


def test_init_and_check_give_the_age_of_debians_wordpress_until_there_is_a_lock(blog, tidegate, tmp_path):
    age = re.compile(r"Debian's WordPress 6\.8, which is \d\d+ months old")
    said = tidegate(tmp_path, "init", "new").stdout
    assert age.search(said) and "then `tidegate update`" in said
    assert "`tidegate update`" in (tmp_path / "new/README.md").read_text()
    assert "update" not in tidegate(tmp_path, "init", "other", "--app", "php").stdout.rpartition("Next")[2]
    assert age.search("".join(warnings(blog.site(), blog.root / "site")))
    blog.update()
    assert not age.search("".join(warnings(blog.site(), blog.root / "site")))


def test_check_compares_with_a_commit_whose_downloads_are_gone(org, tidegate, commit, tmp_path, monkeypatch):
    monkeypatch.setattr("tidegate.project.synth.unpack_cdk_library", lambda: None)
    tidegate(tmp_path, "init", "blog")
    root = tmp_path / "blog"
    (root / "app.py").write_text(APP)
    (root / "tidegate.toml").write_text('name = "blog"\nwordpress.languages = ["de_DE"]\n')
    tidegate(root, "update")
    (root / "site/plugins/a.php").write_text(main_file("plugin", "A", headers="Requires PHP: 9.0"))
    commit(root)
    shutil.rmtree(tmp_path / "cache/tidegate/wordpress")
    org.add_pack("core", "wordpress", "7.1", "de_DE", "2026-12-24 00:00:00", zipped({"de_DE.mo": "new"}))
    tidegate(root, "update")

    result = tidegate(root, "check", "--against", "HEAD", "--json")
    (dev,) = json.loads(result.stdout)["environments"]
    assert result.exit_code == 1
    assert dev["problems"] == [
        "site/plugins/a.php needs PHP 9.0, but the image has 8.4.x. Use an older version."
    ]
    assert "Image" in [change["id"] for change in dev["changes"]]
