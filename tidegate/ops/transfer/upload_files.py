"""Turns the user's uploads into the tar that a node takes, and a node's tar into a folder."""

import json
import os
import posixpath
import shutil
import stat
import tarfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

from tidegate.contract.errors import TidegateError
from tidegate.contract.names import CLOSED_LIST
from tidegate.ops.transfer import archives
from tidegate.ops.transfer.archives import Member
from tidegate.ops.transfer.dump_file import CHUNK_BYTES
from tidegate.ops.transfer.sources import TOP, Source


@dataclass
class Tally:
    files: int = 0
    left_out: list[str] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        count, names = len(self.left_out), ", ".join(map(ascii, self.left_out[:5]))
        return (
            [f"Left out {count} special files or links that lead out of the uploads: {names}."]
            if count
            else []
        )


def pack(sources: list[Source], out: IO[bytes], on_bytes: Callable[[int], None]) -> Tally:
    tally = Tally()
    for source in sources:
        _pack_one(source, out, on_bytes, tally)
    out.write(bytes(tarfile.RECORDSIZE))
    return tally


def _pack_one(source: Source, out: IO[bytes], on_bytes: Callable[[int], None], tally: Tally) -> None:
    root = source.inside or TOP
    # Not tarfile's own writer, which remembers every member.
    with archives.reading(source.path):
        for member in archives.members(source.path):
            if root not in member.path.parents:
                continue
            if not (entry := _entry(member, root, source.into)):
                tally.left_out.append(str(member.path))
                continue
            out.write(entry.tobuf(tarfile.GNU_FORMAT, "utf-8"))
            tally.files += not entry.isdir() and entry.name != CLOSED_LIST
            if entry.isreg():
                with member.open() as file:
                    sent = 0
                    while data := file.read(CHUNK_BYTES):
                        sent += out.write(data)
                        on_bytes(len(data))
                if sent != entry.size:
                    raise TidegateError(f"{member.path} changed while it was read. Try again.")
                out.write(bytes(-sent % tarfile.BLOCKSIZE))


def _entry(member: Member, root: PurePosixPath, into: PurePosixPath) -> tarfile.TarInfo | None:
    name = into / member.path.relative_to(root)
    entry = tarfile.TarInfo(str(name))
    entry.type, entry.mtime = member.kind, int(member.modified)
    entry.mode = 0o755 if entry.isdir() else 0o644
    if entry.isreg():
        entry.size = member.size
    elif entry.issym() and _stays_inside(name, member.link):
        entry.linkname = member.link
    elif entry.islnk() and root in (first := PurePosixPath(posixpath.normpath(member.link))).parents:
        entry.linkname = str(into / first.relative_to(root))
        return entry if _stays_inside(TOP, entry.linkname) else None
    elif not entry.isdir():
        return None
    return entry


def _stays_inside(link: PurePosixPath, target: str) -> bool:
    """A .. after another link could lead anywhere, so only leading ones count as safe."""
    end = posixpath.normpath(link.parent / target)
    return target.rstrip("/") == posixpath.normpath(target) and end.split("/")[0] not in ("", "..")


def unpack(archive: IO[bytes], folder: Path, on_bytes: Callable[[int], None]) -> Tally:
    tally, links, closed = Tally(), [], []
    folder.mkdir()
    for member in archives.in_tar(archive):
        path = folder / member.path
        # The private folder is closed in any case.
        if not member.mode & stat.S_IROTH and member.path.parts[0] != ".private":
            closed.append(str(member.path))
        if ".." in path.parts[len(folder.parts) :] or not path.is_relative_to(folder):
            tally.left_out.append(str(member.path))
        elif member.kind == tarfile.DIRTYPE:
            path.mkdir(exist_ok=True)
        elif member.kind == tarfile.REGTYPE:
            # Exclusive, since names that differ only in case are one file on some disks.
            with path.open("xb") as file:
                shutil.copyfileobj(member.open(), file, CHUNK_BYTES)
            os.utime(path, (member.modified, member.modified))
            tally.files += 1
            on_bytes(member.size)
        elif member.kind == tarfile.SYMTYPE and _stays_inside(member.path, member.link):
            links.append((path, member.link))
        else:
            tally.left_out.append(str(member.path))
    for path, target in links:  # Last, so that no file is written through one.
        path.symlink_to(target)
    if closed:
        (folder / CLOSED_LIST).write_text(json.dumps(sorted(closed)))
    tally.files += len(links)
    return tally
