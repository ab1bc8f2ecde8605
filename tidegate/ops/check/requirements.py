"""Whether each plugin and theme has the WordPress, the PHP and the others that it needs."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tidegate.config import Site
from tidegate.contract.errors import TidegateError
from tidegate.project.lock import cache
from tidegate.project.lock.file import Kind
from tidegate.project.lock.headers import Extension, in_download, read_extension
from tidegate.project.lock.own_code import from_composer, own_extensions, own_wordpress
from tidegate.project.lock.selection import locked_files, locked_packages
from tidegate.project.lock.versions import DEBIAN_EXTENSIONS, DEBIAN_WORDPRESS, unmet_need

KINDS: tuple[Kind, ...] = ("plugin", "theme")


class Finding(NamedTuple):
    text: str
    is_problem: bool = True


def requirement_findings(site: Site, site_dir: Path) -> list[Finding]:
    """Fills the cache as well."""
    try:
        locked_files(site, site_dir)
        return list(_unmet(site, site_dir)) if site.app == "wordpress" else []
    except TidegateError as error:
        return [Finding(str(error))]


def _unmet(site: Site, site_dir: Path) -> Iterator[Finding]:
    packages, wordpress = locked_packages(site, site_dir), own_wordpress(site_dir)
    present: set[tuple[str, str]] = {(kind, slug) for kind in KINDS for slug in from_composer(site_dir, kind)}
    upgrade = "Upgrade the site's WordPress" if wordpress is not None else "Raise wordpress.version"
    if wordpress is None and not packages:
        wordpress, upgrade = DEBIAN_WORDPRESS, "Run `tidegate update` for today's WordPress"
        present |= DEBIAN_EXTENSIONS
    # Each with its place in site/, unless it is locked.
    extensions: list[tuple[Extension, Path | None]] = []
    for package, path in zip(packages, cache.fetch_all(packages), strict=True):
        inside = in_download(package.kind, package.name, path)
        present |= {(each.kind, each.name) for each in inside}
        if package.kind == "core":
            wordpress = package.version
        else:
            extensions += [(each, None) for each in inside]
    for kind in KINDS:
        for name, path in own_extensions(site_dir, kind).items():
            present.add((kind, name))
            extensions += [(each, path.relative_to(site_dir.parent)) for each in read_extension(kind, path)]

    for extension, place in extensions:
        kind, name = extension.kind, extension.name
        subject = place or f"{kind} {name} {extension.version}".strip()
        older = "an older version" + ("" if place else f", as {name}@VERSION")
        if need := unmet_need(extension, wordpress or ""):
            way_out = f"Use {older}" if need.startswith("needs PHP") else f"{upgrade}, or use {older}"
            yield Finding(f"{subject} {need}. {way_out}.")
        for slug in extension.depends_on:
            if (kind, slug) not in present:
                # A tree copied from an old host often has unused ones, which do no harm.
                yield Finding(
                    f"{subject} needs the {kind} {slug}. Add that to wordpress.{kind}s, or to site/.",
                    is_problem=place is None,
                )
