"""Changes a project's files in one step, and keeps their comments, encoding, line ends and owner."""

import codecs
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from tidegate.config import CONFIG_NAME
from tidegate.contract.errors import TidegateError


def config_document(root: Path) -> Any:
    return tomlkit.parse((root / CONFIG_NAME).read_bytes().decode("utf-8-sig"))


def set_key(parent: Any, section: str, key: str, value: Any) -> None:
    if section in parent:
        parent[section][key] = value
    else:
        parent[section] = {key: value}


def rewrite(path: Path, text: str) -> None:
    path = path.resolve()
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        before = path.read_bytes() if path.exists() else b""
        if b"\r\n" in before:  # tomlkit ends the lines that it adds with \n alone.
            text = text.replace("\r\n", "\n").replace("\n", "\r\n")
        partial.write_bytes(text.encode("utf-8-sig" if before.startswith(codecs.BOM_UTF8) else "utf-8"))
        if before:
            shutil.copymode(path, partial)
        owner = (path if before else path.parent).stat()
        with suppress(PermissionError):  # Only root may give a file away, and --local runs under sudo.
            os.chown(partial, owner.st_uid, owner.st_gid)
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise TidegateError(f"{path}: cannot be written: {error.strerror}.") from None
