"""Splits a dump into statements as it streams by, and a long INSERT into several."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import IO, NamedTuple

from tidegate.contract.errors import TidegateError
from tidegate.stores import stderr_lines
from tidegate.stores.byte_stream import chunks

BATCH_BYTES = 2**20 + 2**16  # mysqldump's own INSERTs fit.
LOOK_AHEAD = 2**16

QUOTED = rb"""'[^'\\]*+(?:\\.[^'\\]*+)*+'|"[^"\\]*+(?:\\.[^"\\]*+)*+"|`[^`]*+`"""
_LINE_COMMENT = rb"(?:--(?=\s)|#)[^\n]*+\n"
# /*!...*/ is code for servers of some version, except the line that turns on the client's sandbox.
_BETWEEN = re.compile(
    rb"\s++|\xef\xbb\xbf|((?:--|#)[^\n]*+\n|/\*(?!M?!).*?\*/|/\*M?!999999.*?\*/)|" + stderr_lines.HARMLESS,
    re.S,
)
_DELIMITER = re.compile(rb"delimiter[ \t]+(\S+)[^\n]*\n", re.I)
_INSERT = re.compile(rb"(?:INSERT|REPLACE)\b(?:`[^`]*+`|[^`'\";])*?\bVALUES?\s*(?=\()", re.I)
_ROW = rb"\((?:[^'\"`()]++|%s)*+\)" % QUOTED
for _ in range(3):  # Values can be calls, such as UNHEX('00').
    _ROW = rb"\((?:[^'\"`()]++|%s|%s)*+\)" % (QUOTED, _ROW)
_ROWS = re.compile(rb"\s*+%s(?:\s*+,\s*+%s)*+" % (_ROW, _ROW), re.S)
_AFTER_ROW = re.compile(rb"\s*+(,?)")


class Statement(NamedTuple):
    line: int
    text: bytes


def cut_short(where: str) -> TidegateError:
    return TidegateError(f"The dump is cut short: it ends {where}. Make it or download it again.")


@cache
def _body(delimiter: bytes) -> re.Pattern[bytes]:
    """Matches up to the delimiter, or to where a quote or a comment opens and does not close."""
    plain = rb"[^'\"`/#\-%s]++" % re.escape(delimiter[:1])
    lone = rb"(?!/\*(?!M?!)|--\s)[^'\"`#]"
    others = rb"|".join((QUOTED, _LINE_COMMENT, rb"/\*(?!M?!).*?\*/", lone))
    return re.compile(rb"(?:%s|(?!%s)(?:%s))*+" % (plain, re.escape(delimiter), others), re.S)


class Statements:
    def __init__(self, dump: IO[bytes], max_bytes: int, on_comment: Callable[[bytes], object]) -> None:
        self._chunks = stderr_lines.without_messages(chunks(dump, BATCH_BYTES))
        self._max_bytes, self._on_comment = max_bytes, on_comment
        self._buffer, self._at, self._line = b"", 0, 1
        self._has_ended, self._delimiter = False, b";"

    def __iter__(self) -> Iterator[Statement]:
        while self._fill(LOOK_AHEAD):
            if between := _BETWEEN.match(self._buffer, self._at):
                if between[1]:
                    self._on_comment(between[1])
                self._take(between.end())
            elif command := _DELIMITER.match(self._buffer, self._at):
                self._delimiter = command[1]
                self._take(command.end())
            elif error := stderr_lines.ERROR.match(self._buffer, self._at):
                raise stderr_lines.failed(error[0])
            elif self._buffer.startswith((b"\\", b"source ", b"system "), self._at):
                raise TidegateError(
                    f"Line {self._line} of the dump is a command for the mysql client, not SQL. Remove it."
                )
            else:
                yield from self._statement()

    def _statement(self) -> Iterator[Statement]:
        for window in self._windows():
            body = _body(self._delimiter).match(self._buffer, self._at, self._at + window)
            assert body
            if self._buffer.startswith(self._delimiter, body.end()):
                if body.end() > self._at:
                    yield Statement(self._line, self._take(body.end()))
                self._take(self._at + len(self._delimiter))
                return
            if head := _INSERT.match(self._buffer, self._at, self._at + LOOK_AHEAD):
                yield from self._batches(self._take(head.end()))
                return

    def _batches(self, head: bytes) -> Iterator[Statement]:
        while True:
            for window in self._windows():
                if rows := _ROWS.match(self._buffer, self._at, self._at + window):
                    break
            assert rows
            batch = Statement(self._line, head + self._take(rows.end()))
            self._fill(LOOK_AHEAD)
            after = _AFTER_ROW.match(self._buffer, self._at)
            assert after
            self._take(after.end())
            if not after[1] and not self._buffer.startswith(self._delimiter, self._at):
                if not self._fill(1):
                    raise cut_short(f"inside the statement on line {batch.line}")
                raise TidegateError(f"Line {self._line} of the dump: an INSERT has more than rows in it.")
            yield batch
            if not after[1]:
                return

    def _windows(self) -> Iterator[int]:
        """Ever more of what comes next, until the caller finds an end in it."""
        window = min(BATCH_BYTES, self._max_bytes)
        while True:
            available = self._fill(window + len(self._delimiter))
            yield window
            if available <= window:
                raise cut_short(f"inside the statement on line {self._line}")
            if window == self._max_bytes:
                raise TidegateError(
                    f"Line {self._line} of the dump has a row or statement of over {window / 2**20:.0f} MB, "
                    "the most that the database takes. Remove it, or dump without --hex-blob."
                )
            window = min(4 * window, self._max_bytes)

    def _fill(self, wanted: int) -> int:
        parts, size = [], len(self._buffer) - self._at
        while size < wanted and not self._has_ended:
            try:
                more = next(self._chunks, b"")
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise TidegateError(
                    f"The dump is damaged or cut short: {error}. Make it or download it again."
                ) from None
            self._has_ended = not more
            parts.append(more or b"\n")  # The line end closes a last comment.
            size += len(parts[-1])
        if parts:
            self._buffer, self._at = b"".join([self._buffer[self._at :], *parts]), 0
        return size

    def _take(self, end: int) -> bytes:
        taken, self._at = self._buffer[self._at : end], end
        self._line += taken.count(b"\n")
        return taken
