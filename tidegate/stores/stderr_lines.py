"""The messages that end up in a dump which was saved with 2>&1, or through a terminal."""

import re
from collections.abc import Iterator

from tidegate.contract.errors import TidegateError

MAX_LINE_BYTES = 2000

_TOOL = rb"(?:mysqldump|mariadb-dump)(?:\.exe)?: "
_TOOL_AT_PATH = rb"(?:(?:/|[A-Z]:\\)[\w ./\\-]{0,200}?)?" + _TOOL
# mysqldump goes on after these, and leaves nothing out.
_TOOL_NOTICES = (
    rb"\[Warning\] Using a password on the command line interface can be insecure\."
    rb"|Deprecated program name\. It will be removed in a future release, use '[^'\n]{1,200}' instead"
    rb"|Error: 'Access denied; [^'\n]{1,200}' when trying to dump tablespaces"
)
_GTID_ADVICE = rb"In order to ensure a consistent backup of the database, pass [a-z -]{1,100}\. ?"
_NOTICES = (
    rb"Warning: Using a password on the command line interface can be insecure\.",
    rb"Warning: A (?:partial )?dump from a server that has GTIDs [^\\\n]{1,500}(?:--events|data dump)\. ?",
    _GTID_ADVICE,
    rb"WARNING: option --ssl-verify-server-cert is disabled, because of an insecure passwordless login\.",
    rb"-- Warning: (?:column statistics not supported by the server|Skipping the data of table [\w. -]+)\.",
    # Those of --verbose.
    rb"-- (?:Connecting to|Disconnecting from|Retrieving|Sending SELECT|Starting transaction"
    rb"|(?:Setting|Releasing|Rolling back to) savepoint)[^\\'\n]{0,200}?\.\.\.",
)

# Between statements, any line that is no SQL and says that it is a warning can go.
HARMLESS = (
    rb"(?:%s(?:\[Warning\]|\[Note\]|Warning:|%s)|%s"
    % (_TOOL_AT_PATH, _TOOL_NOTICES, _GTID_ADVICE)
    + rb"|(?:\[[^\]\n]{1,40}\] )?(?:PHP )?"
    rb"(?:Warning|WARNING|Notice|Deprecated|Strict Standards|Info|Success):"
    rb"|(?:Shared c|C)onnection to \S+ closed|stdin: is not a tty|Defaulted container )[^\n]*+\n"
    rb"|Enter password: ?"
)
ERROR = re.compile(
    rb"(?:%s|(?:\[[^\]\n]{1,40}\] )?(?:PHP )?(?:(?:Fatal|Parse) error|Error|ERROR)\b" % _TOOL_AT_PATH
    + rb"|(?:<br />\s*)?<b>(?:Fatal|Parse) error|(?:ba)?sh: )[^\n]*"
)

# mysqldump writes in blocks, so a message can land inside a value. It escapes the line ends in values,
# so no value can be taken for one of these. Other tools may not, and their values are left alone.
_IS_MYSQLDUMPS = re.compile(rb"^(?:-- (?:MySQL|MariaDB) dump |/\*!40101 SET @saved_cs_client )", re.M)
# Each starts with plain text, which `re` finds many times faster than a choice.
_ANYWHERE = [re.compile(notice + rb"\r?\n") for notice in _NOTICES]
_AFTER_TOOL = rb"dump(?:\.exe)?: (?:(%s)|(?:Got err|Couldn't |Error\b)[^\n]{0,1500}(?<![,;'\r]))\r?\n"
_FROM_TOOL = re.compile(_AFTER_TOOL % _TOOL_NOTICES)
_TOOL_NAME = re.compile(rb"(?:(?<![^\n])(?:/|[A-Z]:\\)[\w ./\\-]*|/usr(?:/local)?/bin/)?(?:mysql|mariadb-)\Z")


def failed(line: bytes) -> TidegateError:
    return TidegateError(
        f"The dump holds an error from the tool that made it: {line[:500].decode(errors='replace').strip()}\n"
        "Correct the cause, and make the dump again with --result-file=FILE in place of > and 2>&1."
    )


def without_messages(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Takes mysqldump's notices out from wherever they are, and raises at its errors. Yields no b""."""
    held = b""
    while len(held) < 2**16 and (chunk := next(chunks, b"")):
        held += chunk
    if _IS_MYSQLDUMPS.search(held, 0, 2**16):
        for chunk in chunks:
            text = _cleaned(held + chunk)
            ready, held = text[:-MAX_LINE_BYTES], text[-MAX_LINE_BYTES:]
            yield from filter(None, [ready])
        held = _cleaned(held)
    yield from filter(None, [held])
    yield from chunks


def _cleaned(text: bytes) -> bytes:
    for notice in _ANYWHERE:
        text = notice.sub(lambda found: _gap(found.string, found.start()), text)
    parts, done = [], 0
    for found in _FROM_TOOL.finditer(text):
        if name := _TOOL_NAME.search(text, max(done, found.start() - 250), found.start()):
            # After a value, there is no telling where an unusual path starts.
            if not found[1] or text.endswith((b"bin/", b"bin\\"), 0, name.start()):
                raise failed(text[name.start() : found.end()])
            parts += [text[done : name.start()], _gap(text, name.start())]
            done = found.end()
    return b"".join([*parts, text[done:]])


def _gap(text: bytes, start: int) -> bytes:
    """A message on a line of its own leaves that line, so that errors give the file's line numbers."""
    return b"\n" if text.endswith(b"\n", 0, start) else b""
