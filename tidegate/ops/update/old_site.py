"""What a WordPress ran, according to its dump."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tidegate.contract.errors import TidegateError
from tidegate.ops.transfer import dump_file, sources
from tidegate.stores.byte_stream import as_file
from tidegate.stores.statements import QUOTED, Statements

MAX_STATEMENT_BYTES = 2**30
OPTIONS = (
    *("db_version", "active_plugins", "WPLANG", "_site_transient_update_core"),
    *("template", "stylesheet", "current_theme"),
)
USUAL_COLUMNS = b"option_id, option_name, option_value, autoload"
_NAME = rb"""[`"]?([^`"\s.(]*)[`"]?"""
_USE = re.compile(rb"USE\s*%s" % _NAME, re.I)
_INSERT = re.compile(
    rb"(?:INSERT|REPLACE)\s+(?:(?:LOW_PRIORITY|DELAYED|IGNORE|INTO)\b\s*)*(?:%s\.)?%s\s*(?:\(([^)]*)\))?\s*VALUES?"
    % (_NAME, _NAME),
    re.I,
)
_TOKEN = re.compile(rb"(?:%s)++|[(),]|[^'\"`(),\s]++" % QUOTED, re.S)
_ESCAPES = {b"0": b"\0", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"Z": b"\x1a"}


@dataclass(frozen=True)
class OldSite:
    # Only a site that has checked for updates, and has no object cache, records it.
    version: str | None
    # As WordPress names them: SLUG/FILE.php, or FILE.php.
    plugins: list[str]
    themes: list[str]
    language: str
    # By its folder, the name of the theme that was last switched to.
    theme_titles: dict[str, str] = field(default_factory=dict)


def read_old_site(dump: Path, database: str | None, prefix: str | None) -> OldSite:
    installs = _installs(sources.find(dump, None)[0])
    if not installs:
        raise TidegateError(f"{dump} holds no WordPress settings. Dump all the tables, with their data.")
    # A dump of one database need not name it.
    chosen = [
        key for key in installs if (not key[0] or database in (None, key[0])) and prefix in (None, key[1])
    ]
    if len(chosen) != 1:
        choices = (f"--database {name} " * bool(name) + f"--prefix {start}" for name, start in installs)
        raise TidegateError(f"Choose one of the sites in {dump}: {', or '.join(choices)}.")
    options = dict.fromkeys(OPTIONS, "") | installs[chosen[0]]
    version = re.search(r'"version_checked";s:\d+:"(\d+(\.\d+)+)', options["_site_transient_update_core"])
    return OldSite(
        version[1] if version else None,
        re.findall(r's:\d+:"([^"]+\.php)"', options["active_plugins"]),
        sorted({options["template"], options["stylesheet"]} - {""}),
        options["WPLANG"],
        {options["stylesheet"]: options["current_theme"]} if options["current_theme"] else {},
    )


def _installs(source: sources.Source) -> dict[tuple[str, str], dict[str, str]]:
    """Their options, by database and table prefix."""
    found: dict[tuple[str, str], dict[str, str]] = {}
    database = b""
    for _, text in Statements(as_file(dump_file.chunks(source)), MAX_STATEMENT_BYTES, lambda _: None):
        if use := _USE.match(text):
            database = use[1]
        elif (insert := _INSERT.match(text)) and insert[2].endswith(b"options"):
            key = _text(insert[1] or database), _text(insert[2]).removesuffix("options")
            columns = re.findall(rb"\w+", (insert[3] or USUAL_COLUMNS).lower())
            for cells in _rows(text, insert.end()):
                row = dict(zip(columns, cells, strict=False))
                if (name := _value(row.get(b"option_name", []))) in OPTIONS:
                    found.setdefault(key, {})[name] = _value(row.get(b"option_value", []))
    return {key: options for key, options in found.items() if "db_version" in options}


def _rows(text: bytes, start: int) -> Iterator[list[list[bytes]]]:
    """Each cell is its tokens, since a value can be a call such as UNHEX('00')."""
    depth = 0
    cells: list[list[bytes]] = [[]]
    for token in _TOKEN.findall(text, start):
        depth += (token == b"(") - (token == b")")
        if depth == 0 and token == b")":
            yield cells
            cells = [[]]
        elif depth == 1 and token == b",":
            cells.append([])
        elif depth and token not in (b"(", b")"):
            cells[-1].append(token)


def _value(tokens: list[bytes]) -> str:
    if digits := re.search(rb"^(?:_\w+ )?(?:0x|(?:X|UNHEX) ')((?:[0-9a-f]{2})*)", b" ".join(tokens), re.I):
        return _text(bytes.fromhex(digits[1].decode()))
    for token in tokens:
        if (quote := token[:1]) in (b"'", b'"'):
            escape = re.compile(rb"\\(.)|%s(%s)" % (quote, quote), re.S)
            return _text(escape.sub(lambda it: it[2] or _ESCAPES.get(it[1], it[1]), token[1:-1]))
    return ""


def _text(value: bytes) -> str:
    return value.decode(errors="replace")
