"""Lists the files of site/ and of an image, by their content."""

import hashlib
import os
import stat
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tidegate.project.bundle import site_files

FOLDERS = ("srv", "usr/local", "etc")
# These differ in every bake. Python ignores bytecode that is older than its source.
# nginx uses nothing in srv/prepared for a file that has changed since the node's own bake.
IGNORED_PATHS, IGNORED_NAME = ("etc/tidegate/release", "etc/.updated", "srv/prepared"), "__pycache__"
# With more changes than this, such as a checkout's, all of site/ is read.
MAX_PARTS = 50


@dataclass(frozen=True, slots=True)
class Entry:
    # With its type.
    mode: int
    # A file's SHA-256, or a link's target.
    content: str = ""
    owner: tuple[int, int] = (0, 0)
    source: str = field(default="", compare=False)


# By path, with no leading slash.
Tree = dict[str, Entry]


def read_layer(layer: Path) -> Tree:
    tree: Tree = {}

    def read(name: str) -> None:
        path = f"{layer}/{name}"
        status = os.lstat(path)
        mode, owner = status.st_mode, (status.st_uid, status.st_gid)
        if stat.S_ISREG(mode):
            tree[name] = Entry(mode, _checksum(path), owner, path)
        elif stat.S_ISLNK(mode):
            tree[name] = Entry(mode, str(Path(path).readlink()), owner)
        elif stat.S_ISDIR(mode):
            tree[name] = Entry(mode, "", owner)
            for child in os.scandir(path):
                if child.name != IGNORED_NAME and f"{name}/{child.name}" not in IGNORED_PATHS:
                    read(f"{name}/{child.name}")

    for folder in FOLDERS:
        if (layer / folder).exists():
            read(folder)
    return tree


class SiteReader:
    """Reads again only the files that were touched."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[str, tuple[tuple[int, ...], Entry]] = {}

    def read(self, changed: Collection[Path] = ()) -> Tree:
        """Looks only at the files and folders that have changed, if it is told which."""
        parts = [path.relative_to(self._folder) for path in changed if self._folder in path.parents]
        if not 0 < len(parts) == len(changed) <= MAX_PARTS:
            parts = [Path()]
        prefixes = tuple(f"{'site' / part}/" for part in parts)
        known = {name: each for name, each in self._known.items() if not f"{name}/".startswith(prefixes)}
        for part in parts:
            for name, path in site_files(self._folder, part).items():
                with suppress(FileNotFoundError):  # An editor's temporary file.
                    known[name] = self._read_file(name, path)
        self._known = known
        return {name: entry for name, (_, entry) in known.items()}

    def _read_file(self, name: str, path: Path) -> tuple[tuple[int, ...], Entry]:
        status = path.stat()
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if (last := self._known.get(name)) and last[0] == stamp:
            return last
        mode = stat.S_IFREG | (0o755 if status.st_mode & stat.S_IXUSR else 0o644)
        return stamp, Entry(mode, _checksum(str(path)), source=str(path))


def _checksum(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
