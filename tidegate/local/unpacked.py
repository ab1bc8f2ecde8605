"""A folder that holds a bundle's files. From one bundle to the next, only those that differ are written."""

import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

from tidegate.project.archive import checksum_of


class Unpacked:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._held: dict[str, tuple[str, int]] = {}

    def update(self, archive: zipfile.ZipFile) -> None:
        wanted = {entry.filename: (checksum_of(entry), entry.external_attr) for entry in archive.infolist()}
        held, self._held = self._held, {}  # So that after a failure, the next update starts afresh.
        if not held:
            shutil.rmtree(self.folder, ignore_errors=True)
        for name in held.keys() - wanted.keys():
            (self.folder / name).unlink()
            with suppress(OSError):  # Up to the first folder that is not empty.
                for parent in Path(name).parents[:-1]:
                    (self.folder / parent).rmdir()
        for entry in archive.infolist():
            if entry.is_dir() or held.get(entry.filename) != wanted[entry.filename]:
                Path(archive.extract(entry, self.folder)).chmod(entry.external_attr >> 16 & 0o777)
        self._held = wanted
