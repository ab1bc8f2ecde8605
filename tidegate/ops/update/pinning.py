"""Downloads what the directory offers, checks it, and describes it for the lock."""

import stat
import zipfile
from itertools import chain
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from tidegate.contract.errors import TidegateError
from tidegate.ops.update.directory import Directory, Offer
from tidegate.project.lock import cache, web
from tidegate.project.lock.file import Download, Kind, Package, Translation, Want
from tidegate.project.lock.headers import Extension, in_download

D = TypeVar("D", bound=Download)


class Pinner:
    """Downloads even what the cache has, or a file that changed would be noticed only by the next clone."""

    def __init__(self) -> None:
        self.directory = Directory()
        self._downloaded: dict[str, Path] = {}

    def pin(self, want: Want, offer: Offer) -> Package:
        path = self._download(offer.url, str(want))
        if offer.published_sum:
            _check_published_sum(offer.url, offer.published_sum, path)
        if want.kind != "tool":
            _check_zip(offer.url, path, f"{want.name}/")
        return _entry(
            Package,
            offer.url,
            path,
            kind=want.kind,
            name=want.name,
            wanted=want.version,
            version=offer.version,
        )

    def with_translations(self, package: Package, languages: list[str]) -> Package:
        if package.kind == "tool" or not languages:
            return package.model_copy(update={"translation": ()})
        subjects: list[Package | Extension] = [package]
        if package.kind == "core":
            subjects += [each for each in contents(package) if each.name != each.main_file]
        found = (self.translations(each.kind, each.name, each.version, languages) for each in subjects)
        return package.model_copy(update={"translation": tuple(chain.from_iterable(found))})

    def translations(self, kind: Kind, name: str, version: str, languages: list[str]) -> list[Translation]:
        found = []
        for pack in sorted(self.directory.packs(kind, name, version), key=lambda pack: pack.language):
            if pack.language in languages:
                path = self._download(pack.package, f"the {pack.language} pack of {name}")
                _check_zip(pack.package, path, "")
                details = pack.model_dump(exclude={"package"}) | {"version": version}
                found.append(_entry(Translation, pack.package, path, kind=kind, name=name, **details))
        return found

    def _download(self, url: str, what: str) -> Path:
        if not url.startswith("https://"):
            raise TidegateError(f"The link to {what} is not https: {url}. Check any proxy or mirror.")
        path = self._downloaded.get(url) or cache.download(url)
        if not path:
            raise TidegateError(f"{what} is listed, but {web.shown(url)} is missing. Try again later.")
        self._downloaded[url] = path
        return path


def contents(package: Package) -> list[Extension]:
    return in_download(package.kind, package.name, cache.fetch(package))


def _entry(model: type[D], url: str, path: Path, **fields: str) -> D:
    try:
        return model.model_validate({"url": url, "sha256": path.name, **fields})
    except ValidationError as error:
        raise TidegateError(f"{web.shown(url)} cannot be pinned: {error.errors()[0]['msg']}") from None


def _check_published_sum(url: str, algorithm: str, path: Path) -> None:
    with web.request(f"{url}.{algorithm}") as reply:
        if reply.status_code == 404:
            raise TidegateError(f"{web.shown(url)} has no .{algorithm} file to check it by. Try again later.")
        if reply.text.lower().split()[:1] != [cache.file_sum(path, algorithm)]:
            raise TidegateError(
                f"{web.shown(url)} does not match the sum in its .{algorithm} file. It was damaged or "
                "tampered with. Try again, and check any proxy or mirror."
            )


def _check_zip(url: str, path: Path, folder: str) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
    except zipfile.BadZipFile:
        entries = []
    if not entries:
        raise TidegateError(f"{web.shown(url)} is not a zip. Try again, and check any proxy or mirror.")
    for entry in entries:
        name = entry.filename
        escapes = name.startswith("/") or ".." in name.replace("\\", "/").split("/")
        if escapes or not name.startswith(folder) or stat.S_ISLNK(entry.external_attr >> 16):
            raise TidegateError(
                f"{web.shown(url)} holds {name!r}, which is a link or lies outside its folder. "
                "Choose another version, and tell its author."
            )
