"""The WordPress, plugins and themes that a site brings in site/."""

import re
from pathlib import Path
from typing import Any

from tidegate.project.context import read_json
from tidegate.project.lock.file import Kind
from tidegate.text.files import read_text

CONTENT_FOLDERS = ("", "wp-content", "web/app")
COMPOSER_TYPES = {
    "core": ("wordpress-core",),
    "plugin": ("wordpress-plugin", "wordpress-muplugin"),
    "theme": ("wordpress-theme",),
}


def is_bedrock(site_dir: Path) -> bool:
    return (site_dir / "config/application.php").is_file() and (site_dir / "web/index.php").is_file()


def own_wordpress(site_dir: Path) -> str | None:
    """The version of a whole tree or of Bedrock's, which is empty if unknown. None if it brings none."""
    if (site_dir / "wp-settings.php").is_file():
        return _version_in(site_dir)
    if is_bedrock(site_dir):
        return next(iter(from_composer(site_dir, "core").values()), "") or _version_in(site_dir / "web/wp")
    return None


def _version_in(wordpress: Path) -> str:
    file = wordpress / "wp-includes/version.php"
    found = file.is_file() and re.search(r"^\$wp_version\s*=\s*'([^']+)", read_text(file), re.M)
    return found[1] if found else ""


def content_folder(site_dir: Path) -> str:
    """Where the site's own plugins/, themes/ and languages/ go."""
    if is_bedrock(site_dir):
        return "site/web/app/"
    return "site/" if own_wordpress(site_dir) is None else "site/wp-content/"


def translatable(site_dir: Path) -> list[tuple[Kind, str, str]]:
    """The kind, slug and version of the code that wordpress.org may have language packs for."""
    kinds: tuple[Kind, ...] = ("plugin", "theme")
    found = [(kind, *each) for kind in kinds for each in sorted(from_composer(site_dir, kind).items())]
    if version := own_wordpress(site_dir):
        # Some Composer packages call 7.1 "7.1.0".
        found.insert(0, ("core", "wordpress", re.sub(r"^(\d+\.\d+)\.0$", r"\1", version)))
    return found


def own_extensions(site_dir: Path, kind: Kind) -> dict[str, Path]:
    """Each plugin's or theme's folder, or lone file, by its name."""
    paths = (path for folder in CONTENT_FOLDERS for path in sorted((site_dir / folder).glob(f"{kind}s/*")))
    return {
        path.name: path for path in paths if path.suffix == ".php" or (path.is_dir() and any(path.iterdir()))
    }


def from_composer(site_dir: Path, kind: Kind) -> dict[str, str]:
    """The versions that composer.lock installs, by slug."""
    packages: list[dict[str, Any]] = read_json(site_dir / "composer.lock").get("packages", [])
    return {
        package["name"].rpartition("/")[2]: package["version"].removeprefix("v")
        for package in packages
        if package.get("type") in COMPOSER_TYPES[kind]
    }
