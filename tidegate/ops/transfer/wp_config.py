"""The salts in a wp-config.php. It is read as text, and never run."""

import re
import tarfile
from pathlib import Path

from tidegate.contract.errors import TidegateError
from tidegate.ops.transfer import archives
from tidegate.ops.transfer.sources import EXPORTED_DUMP, Source

NAME = "wp-config.php"
MAX_BYTES = 2**20
PLACEHOLDER = "put your unique phrase here"
_SALT = r"(?:AUTH|SECURE_AUTH|LOGGED_IN|NONCE|SECRET)_(?:KEY|SALT)"
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*" """.strip()
_COMMENT = re.compile(rf"({_STRING})|/\*.*?\*/|(?://|#)[^\n]*", re.S)
# As PHP defines a constant, or as Bedrock's .env sets one. What follows the value shows if it is all of it.
_DEFINITION = re.compile(
    rf"""(?:\b(?i:define)\s*\(\s*['"]({_SALT})['"]\s*,|(?:\bconst\s+|^[ \t]*(?:export\s+)?)({_SALT})\s*=)"""
    rf"\s*(?:({_STRING})(?=\s*[),;]|[ \t\r]*$))?",
    re.M | re.S,
)
# A variable, or an escape that is not plain, between double quotes.
_COMPUTED = re.compile(r"\$[A-Za-z_{]|\\[nrtvef0-7xu]")


def read_salts(path: Path) -> dict[str, str]:
    with archives.reading(path), path.open("rb") as file:
        salts = _parse(file.read(MAX_BYTES))
    if not salts:
        raise TidegateError(
            f"{path} does not spell out its salts, such as AUTH_KEY, once each. If it takes them from "
            "another file, name that one. Otherwise write them into a copy, as quoted text."
        )
    return salts


def find_salts(dump: Source, uploads: list[Source]) -> dict[str, str]:
    """From where WordPress would look, going by the uploads; or else from beside the dump."""
    if (
        not dump.inside
        and dump.path.name == EXPORTED_DUMP
        and (beside := dump.path.with_name(NAME)).is_file()
    ):
        return read_salts(beside)
    places: dict[Path, list[str]] = {}
    for source in uploads:
        if source.inside and source.inside.match("wp-content/uploads"):
            places[source.path] = [str(folder / NAME) for folder in source.inside.parents[1:3]]
        elif source.inside and source.inside.match("web/app/uploads"):
            places[source.path] = [str(source.inside.parents[2] / ".env")]
    if dump.inside:
        places.setdefault(dump.path, []).append(str(dump.inside.parent / NAME))
    for path, names in places.items():
        with archives.reading(path):
            found = {
                str(member.path): member.open().read(MAX_BYTES)
                for member in archives.members(path)
                if str(member.path) in names and member.kind == tarfile.REGTYPE
            }
        if name := next(filter(found.get, names), None):
            return _parse(found[name])
    return {}


def write_salts(path: Path, salts: dict[str, str]) -> None:
    escaped = {name: re.sub(r"[\\']", r"\\\g<0>", value) for name, value in salts.items()}
    path.touch(0o600)
    lines = "".join(f"define('{name}', '{value}');\n" for name, value in escaped.items())
    path.write_text(
        f"<?php\n// The site's salts. Copy them into the new host's own {NAME}.\n{lines}", "utf-8"
    )


def _parse(content: bytes) -> dict[str, str]:
    """Nothing unless every salt is plain text, since a part of them would give wrong keys."""
    code = _COMMENT.sub(lambda found: found[1] or " ", content.decode("utf-8-sig", errors="replace"))
    salts: dict[str, str] = {}
    for defined, assigned, quoted in _DEFINITION.findall(code):
        escape = r"\\([\\'])" if quoted.startswith("'") else r'\\([\\"$])'
        is_computed = defined and quoted.startswith('"') and _COMPUTED.search(re.sub(escape, "-", quoted))
        if not quoted or is_computed or "\N{REPLACEMENT CHARACTER}" in quoted:
            return {}
        value = re.sub(escape, r"\1", quoted[1:-1])
        if salts.setdefault(defined or assigned, value) != value:  # Some condition chooses between them.
            return {}
    is_a_fallback = PLACEHOLDER in salts.values() and re.search(r"salts?\.php", code, re.I)
    return {} if is_a_fallback or set(re.findall(rf"\b{_SALT}\b", code)) - salts.keys() else salts
