"""How one lock differs from another, and from what is on offer."""

from collections.abc import Iterator

from tidegate.config import Project
from tidegate.config.wordpress import LATEST
from tidegate.contract.errors import TidegateError
from tidegate.ops.update.directory import Directory, Unavailable
from tidegate.ops.update.resolve import in_parallel, wordpress_sites
from tidegate.project.lock.file import LOCK_NAME, Lock, Package, Translation, label, read_lock
from tidegate.project.lock.selection import locked_packages


def changes(old: Lock | None, new: Lock) -> Iterator[str]:
    before, after = old.packages if old else {}, new.packages
    gone = [package for want, package in before.items() if want not in after]
    for want, package in after.items():
        # The config may now ask for it by another version.
        earlier = before.get(want) or next((each for each in gone if each.want[:2] == want[:2]), None)
        if earlier in gone:
            gone.remove(earlier)
        if not earlier:
            yield f"Added {package}{_languages(package)}."
        elif earlier.version != package.version:
            yield f"Changed {label(package.kind, package.name)} from {earlier.version} to {package.version}."
        else:
            if earlier.sha256 != package.sha256:
                yield f"Accepted a different file for {package}, under the same version."
            if earlier.translation != package.translation:
                yield f"Changed the language packs of {package}{_languages(package)}."
    yield from (f"Removed {package}." for package in gone)
    if new.translation != (old.translation if old else ()):
        yield "Changed the language packs of the code in site/."


def _languages(package: Package) -> str:
    names = sorted({pack.language for pack in package.translation})
    return f" ({', '.join(names)})" if names else ""


def outdated(project: Project) -> list[str]:
    """Downloads nothing."""
    if not (lock := read_lock(project.root)):
        raise TidegateError(f"There is no {LOCK_NAME} to check. Make one with `tidegate update`.")
    sites, directory = wordpress_sites(project), Directory()
    packages = {each.want: each for site in sites for each in locked_packages(site, project.site_dir)}
    found = in_parallel(lambda package: list(_findings(package, directory)), packages.values())
    return [line for lines in found for line in lines] + list(_newer_packs(lock.translation, directory))


def _findings(package: Package, directory: Directory) -> Iterator[str]:
    try:
        offer = directory.offer(package.want)
    except Unavailable as error:
        yield str(error)
        return
    if package.kind == "core" and directory.releases.get(package.version) == "insecure":
        yield f"{package} is insecure."
    if package.version != offer.latest:
        is_held = package.wanted != LATEST and offer.version != offer.latest
        held = f", and the config allows {offer.version}" if is_held else ""
        yield f"{package} is outdated: the latest is {offer.latest}{held}."
        return
    yield from _newer_packs(package.translation, directory)


def _newer_packs(translations: tuple[Translation, ...], directory: Directory) -> Iterator[str]:
    for pinned in translations:
        packs = directory.packs(pinned.kind, pinned.name, pinned.version)
        if any(pack.language == pinned.language and pack.updated > pinned.updated for pack in packs):
            yield f"There is a newer {pinned.language} language pack of {label(pinned.kind, pinned.name)}."
