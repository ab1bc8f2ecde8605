"""What a plugin or theme says of itself in its first comment, read as WordPress's get_file_data() does."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tidegate.config.wordpress import SLUG
from tidegate.project.lock.file import Kind

HEADER_BYTES = 8192
# A folder on disk or in a download.
Folder = Path | zipfile.Path


@dataclass(frozen=True)
class Extension:
    kind: Kind
    name: str
    main_file: str
    title: str
    version: str
    needs_wordpress: str
    needs_php: str
    # Slugs of its own kind: a plugin's Requires Plugins, or a theme's parent.
    depends_on: tuple[str, ...]


def read_extension(kind: Kind, place: Folder) -> Iterator[Extension]:
    """A plugin's folder can hold several main files, or none."""
    files: list[Folder] = [*place.iterdir()] if place.is_dir() else [place]
    for file in sorted(files, key=str):
        if _kind_by_name(file.name) != kind or file.name.startswith(".") or not file.is_file():
            continue
        text = _start(file)
        if kind == "theme" or _header(text, "Plugin Name"):
            named = _header(text, "Template" if kind == "theme" else "Requires Plugins").split(",")
            slugs = (name for name in map(str.strip, named) if name and name != place.name)
            yield Extension(
                kind,
                place.name,
                file.name,
                _header(text, f"{kind} Name"),
                _header(text, "Version"),
                _header(text, "Requires at least"),
                _header(text, "Requires PHP"),
                tuple(slug for slug in slugs if kind == "theme" or re.fullmatch(SLUG, slug)),
            )


def in_download(kind: Kind, name: str, download: Path) -> list[Extension]:
    """For WordPress itself, the plugins and themes that come with it."""
    if kind == "tool":
        return []
    with zipfile.ZipFile(download) as archive:
        top = zipfile.Path(archive, f"{name}/")
        if kind != "core":
            return list(read_extension(kind, top))
        kinds: tuple[Kind, ...] = ("plugin", "theme")
        return [
            extension
            for each in kinds
            for place in (top / f"wp-content/{each}s/").iterdir()
            for extension in read_extension(each, place)
        ]


def main_file_kind(name: str, path: Path) -> Kind | None:
    """Whether the file at `path`, which goes by `name`, is the main one of a theme or a plugin."""
    kind = _kind_by_name(name.rpartition("/")[2])
    return kind if kind and _header(_start(path), f"{kind} Name") else None


def _kind_by_name(name: str) -> Kind | None:
    return "theme" if name == "style.css" else "plugin" if name.endswith(".php") else None


def _start(file: Folder) -> str:
    with file.open("rb") as opened:
        return opened.read(HEADER_BYTES).decode("utf-8-sig", "replace").replace("\r", "\n")


def _header(text: str, name: str) -> str:
    found = re.search(rf"^(?:[ \t]*<\?(?:php)?)?[ \t/*#@]*{name}:(.*)$", text, re.M | re.I)
    return re.sub(r"(?:\*/|\?>).*", "", found[1]).strip() if found else ""
