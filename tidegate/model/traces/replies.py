"""Finds each reply's path and size in an access log, and from them what a page view weighs."""

import re
from collections import Counter
from typing import NamedTuple

from tidegate.model.weight import Weight

# Past this much of the logs, a part of each block stands for all of it.
EXACT_CHARACTERS, SAMPLED_SHARE = 8 << 20, 1 / 32
TRIED_LINES = 20

_SIZE, _PATH = r"(?P<size>\d{1,15}|-)(?!\d)", r'(?P<path>[^\s"?]*)'
_REQUEST = rf'"[A-Z]+ {_PATH}[^"\n]*"'
_SIZE_KEYS = (
    "sc-bytes|EdgeResponseBytes|DownstreamContentSize|(?:body_?)?bytes_?sent|sent_?bytes"
    "|response_?(?:size|bytes)|size|bytes"
)
_PATH_KEYS = r"cs-uri-stem|(?:Client)?(?:Request_?)?(?:URI|URL|Path)|request"
_PATTERNS = tuple(
    re.compile(f"^{pattern}", re.MULTILINE | re.ASCII)
    for pattern in (
        # S3, which has an error code before the size.
        rf".*? [A-Z]+\.[A-Z]+\.\w+ \S+ {_REQUEST} \d{{3}} \S+ {_SIZE}",
        # The common format, and all that add to it.
        rf".*?{_REQUEST} +\d{{3}} +{_SIZE}",
        # HAProxy.
        rf".*? (?:[-+]?\d+/){{4}}\+?\d+ -?\d+ \+?{_SIZE} .*?{_REQUEST}",
        # The Application and Classic Load Balancers.
        rf'[^"\n]* \d+ {_SIZE} {_REQUEST}',
        # CloudFront without its heading, and its real-time logs.
        rf"\S+\t\S+\t[A-Z]{{3}}\d\S*\t{_SIZE}\t\S+\t\S+\t\S+\t{_PATH}",
        rf".*?\t\d{{3}}\t{_SIZE}\t[A-Z]+\t(?:[^\s/]+\t){{0,2}}(?=/){_PATH}",
        # JSON, and Caddy's console format.
        rf'(?=.*?"(?i:{_SIZE_KEYS})" ?: *"?{_SIZE}).*?"(?i:{_PATH_KEYS})" ?: *"(?:[A-Z]+ )?{_PATH}',
    )
)
_EDGE = re.compile(r'x-edge-|"cs-method"|"Edge[A-Z]|\t[A-Z]{3}\d[\w-]*\t|^\d{10}\.\d{3}\t', re.MULTILINE)
# A name with an extension, unless it is one that an app answers. A bare host is no name.
_FILE = re.compile(
    r"(?<!/)/[^/]*\.(?!(?:php|[sx]?html?|aspx?|jsp|cgi|xml)$)(?:[a-z][a-z\d]{1,4}|webmanifest)$",
    re.IGNORECASE,
)
_UPLOAD = re.compile("/(?:uploads|storage)/")


class ReplyFormat(NamedTuple):
    # Its groups are `path` and `size`.
    pattern: re.Pattern[str]
    # Whether a CDN wrote it.
    is_edge: bool


def reply_format(opening: str, request: re.Pattern[str]) -> ReplyFormat | None:
    """None for a log without sizes or paths. `request` matches the lines that are requests."""
    lines = [line[0] for line, _ in zip(request.finditer(opening), range(TRIED_LINES), strict=False)]
    heading = re.search(r"^#Fields:(.*)", opening, re.MULTILINE)
    text = "\n".join(lines)
    patterns = _by_heading(heading[1].lower().split(), "\t" in text) if heading else _PATTERNS
    best = max(patterns, key=lambda pattern: len(pattern.findall(text)), default=None)
    if not best or not best.search(text):
        return None
    return ReplyFormat(best, bool(_EDGE.search(f"{heading[0] if heading else ''}\n{text}")))


def _by_heading(fields: list[str], has_tabs: bool) -> tuple[re.Pattern[str], ...]:
    if not {"sc-bytes", "cs-uri-stem"} <= set(fields):
        return ()
    field = r"[^\t\n]*\t" if has_tabs else r"\S+ +"
    size, path = (f"(?:{field}){{{fields.index(name)}}}" for name in ("sc-bytes", "cs-uri-stem"))
    return (re.compile(f"^(?!#)(?={size}{_SIZE}){path}{_PATH}", re.MULTILINE | re.ASCII),)


class ReplyTally:
    def __init__(self) -> None:
        self._characters, self._is_edge = 0, True
        self._counts, self._bytes = Counter[str](), Counter[str]()

    def add(self, block: str, form: ReplyFormat) -> None:
        self._characters += len(block)
        self._is_edge &= form.is_edge
        end = len(block)
        if self._characters > EXACT_CHARACTERS:
            end = block.find("\n", int(end * SAMPLED_SHARE)) + 1 or end
        times = round(len(block) / end)
        for reply in form.pattern.finditer(block, 0, end):
            # JSON may escape a slash.
            path, size = reply["path"].replace("\\", ""), reply["size"]
            kind = "page" if not _FILE.search(path) else "upload" if _UPLOAD.search(path) else "asset"
            self._counts[kind] += times
            self._bytes[kind] += 0 if size == "-" else times * int(size)

    def weight(self) -> Weight | None:
        """None if no page was seen. Whatever the app answers counts as one."""
        counts, sizes = self._counts, self._bytes
        if not (views := counts["page"]):
            return None
        return Weight(
            html_bytes=sizes["page"] / views,
            files=(counts["asset"] + counts["upload"]) / views,
            file_bytes=(sizes["asset"] + sizes["upload"]) / views,
            uploads=counts["upload"] / views,
            upload_bytes=sizes["upload"] / views,
            source="edge log" if self._is_edge else "origin log",
        )
