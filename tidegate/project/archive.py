"""Writes a zip, taking each unchanged file's compressed bytes from the last one.

Compressing is most of the time that a bundle takes, and a release changes few files.
"""

import hashlib
import os
import shutil
import struct
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

# A local header ends with the lengths of the name and the extra field that follow it.
LOCAL_HEADER = struct.Struct("<26xHH")


def write_zip(files: Iterable[tuple[str, int, bytes]], target: Path, last: Path) -> str:
    """Takes each file's name, mode and content, and returns a digest of them all. Leaves a copy at `last`."""
    digest = hashlib.sha256()
    with ExitStack() as stack:
        earlier = _Earlier(last, stack)
        archive = stack.enter_context(zipfile.ZipFile(target, "w"))
        for name, mode, content in files:
            checksum = hashlib.sha256(content).hexdigest()
            digest.update(repr((name, mode, checksum)).encode())
            entry = zipfile.ZipInfo(name)
            entry.external_attr = mode << 16
            entry.create_system = 3  # Unix, so that unzip keeps the mode wherever the bundle was made.
            entry.compress_type = zipfile.ZIP_DEFLATED
            entry.file_size, entry.CRC = len(content), zlib.crc32(content)
            compressed = earlier.get(checksum) or zlib.compress(content, wbits=-zlib.MAX_WBITS)
            entry.comment = _comment(checksum, compressed)
            _append(archive, entry, compressed)
    _keep(target, last)
    return digest.hexdigest()


def checksum_of(entry: zipfile.ZipInfo) -> str:
    """The SHA-256 of its content."""
    return entry.comment[:64].decode(errors="replace")


def _comment(checksum: str, compressed: bytes) -> bytes:
    return f"{checksum} {zlib.crc32(compressed):x}".encode()


def _append(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, compressed: bytes) -> None:
    """zipfile has no call that takes compressed bytes."""
    assert archive.fp
    entry.compress_size, entry.header_offset = len(compressed), archive.start_dir
    archive.start_dir += archive.fp.write(entry.FileHeader()) + archive.fp.write(compressed)
    archive.filelist.append(entry)


def _keep(target: Path, last: Path) -> None:
    partial = last.with_suffix(f".{os.getpid()}.partial")
    with suppress(OSError):  # With no cache, the next zip is only slower.
        last.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            shutil.copyfile(target, partial)
            partial.replace(last)
        finally:
            partial.unlink(missing_ok=True)


class _Earlier:
    """The last zip, which may be missing or damaged."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._entries: dict[str, zipfile.ZipInfo] = {}
        with suppress(OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
            self._file = stack.enter_context(path.open("rb"))
            self._entries = {checksum_of(entry): entry for entry in zipfile.ZipFile(self._file).infolist()}

    def get(self, checksum: str) -> bytes | None:
        if entry := self._entries.get(checksum):
            with suppress(OSError, ValueError, struct.error):
                self._file.seek(entry.header_offset)
                self._file.seek(sum(LOCAL_HEADER.unpack(self._file.read(LOCAL_HEADER.size))), os.SEEK_CUR)
                compressed = self._file.read(entry.compress_size)
                if entry.comment == _comment(checksum, compressed):
                    return compressed
        return None
