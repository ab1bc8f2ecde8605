"""The folders of wp-content, other than the uploads, that plugins write in."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tidegate.config import Site
from tidegate.config.wordpress import split_version
from tidegate.project.lock.own_code import from_composer, own_extensions


class Folder(NamedTuple):
    path: str
    # `public` is served as uploads are, `private` is shared and never served, `local` is one instance's own.
    kind: str
    # It is writable only in an image whose wp-content holds this.
    owner: str = "."


KNOWN = (
    Folder("wflogs", "private", "plugins/wordfence"),
    Folder("updraft", "private", "plugins/updraftplus"),
    Folder("cache/autoptimize", "public", "plugins/autoptimize"),
    Folder("et-cache", "public", "themes/Divi"),
    Folder("et-cache", "public", "themes/Extra"),
    Folder("et-cache", "public", "plugins/divi-builder"),
    Folder("gallery", "public", "plugins/nextgen-gallery"),
    # Sage's compiled templates, which belong to one release.
    Folder("cache/acorn", "local", "../../vendor/roots/acorn"),
)
PAGE_CACHES = (
    *("wp-super-cache", "w3-total-cache", "wp-rocket", "wp-fastest-cache", "litespeed-cache"),
    *("cache-enabler", "breeze", "comet-cache"),
)
UNABLE = {
    **dict.fromkeys(PAGE_CACHES, "cannot write its page cache, and nginx already caches pages. Remove it."),
    **dict.fromkeys(
        ("all-in-one-wp-migration", "duplicator", "duplicator-pro"),
        "needs to write among the code. Remove it, and use `tidegate export` and `tidegate import`.",
    ),
}


def writable_folders(site: Site) -> list[Folder]:
    own = [Folder(path, kind) for path, kind in sorted(site.wordpress.writable.items())]
    return own + [known for known in KNOWN if not any(_overlap(known.path, each.path) for each in own)]


def _overlap(one: str, other: str) -> bool:
    return f"{one}/".startswith(f"{other}/") or f"{other}/".startswith(f"{one}/")


def writable_text(site: Site) -> str:
    """For writable.sh."""
    return "".join(" ".join(folder) + "\n" for folder in writable_folders(site))


def plugin_warnings(site: Site, site_dir: Path) -> Iterator[str]:
    """Names the plugins that cannot write where they want to, with the cure."""
    names = {split_version(entry)[0] for entry in site.wordpress.plugins}
    names |= {*own_extensions(site_dir, "plugin"), *from_composer(site_dir, "plugin")}
    for name in sorted(names & UNABLE.keys()):
        yield f"The plugin {name} {UNABLE[name]}"
    for file in (site_dir / folder / ".user.ini" for folder in (".", "public", "web")):
        if file.is_file() and b"wordfence-waf.php" in file.read_bytes():
            yield (
                f"{file.relative_to(site_dir.parent)} starts Wordfence before WordPress, where its firewall "
                "cannot reach the database. Delete that line and wordfence-waf.php: it runs as a plugin."
            )
