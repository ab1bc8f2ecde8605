"""Finds the files that a desktop browser loads with a page. Only the page's own origin is ever asked."""

import gzip
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing
from html.parser import HTMLParser
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import NamedTuple
from urllib.parse import urldefrag, urljoin, urlsplit

from tidegate.contract.errors import TidegateError
from tidegate.ops.load.request import prepare

SCREEN_PIXELS = 1440
MAX_FILES = 1000
SCRIPT_TYPES = {"", "module", "text/javascript", "application/javascript"}
# A browser that runs scripts loads nothing that these hold.
INERT = {"noscript", "template"}
CANDIDATE = re.compile(r"[\s,]*(\S*[^\s,])(?:,|\s+([^,]*)|$)")
DESCRIPTOR = re.compile(r"(\d*\.?\d+)([wx])")
LAST_SIZE = re.compile(r"(?:^|,)\s*(\d+)(px|vw)\s*$")
COMMENT = re.compile(r"/\*.*?\*/", re.S)
ADDRESS = r"""(?:"([^"]*)"|'([^']*)'|([^\s"'()]*))"""
URL = re.compile(rf"\burl\(\s*{ADDRESS}\s*\)", re.I)
IMPORT = re.compile(rf"@import\s*(?:url\(\s*)?{ADDRESS}", re.I)
FONT_FACE = re.compile(r"@font-face\s*\{([^}]*)\}", re.I)
FAMILY = re.compile(r"""font-family\s*:\s*["']?([^;"']+)""", re.I)
RANGE = re.compile(r"\bU\+([0-9a-f?]{1,6})(?:-([0-9a-f]{1,6}))?\b", re.I)
OLD_FONT = re.compile(r"\.(eot|svg)($|[?#])", re.I)


class Page(NamedTuple):
    url: str
    files: list[str]
    # On other origins, and never asked for.
    left_out: list[str]


def find(url: str, headers: Mapping[str, str], timeout: float) -> Page:
    reply, text = _get(url, headers, timeout)
    if reply.status != 200:
        moved = reply.getheader("Location")
        advice = f"It leads to {moved!r}, so name that." if moved else "Name a page that answers 200."
        raise TidegateError(f"{url} answered {reply.status}. {advice}")
    if "html" not in (kind := reply.headers.get_content_type()):
        raise TidegateError(f"{url} is {kind}, not an HTML page. Leave out --page to load it alone.")
    markup = _Markup()
    markup.feed(text)
    markup.close()
    base, origin = _join(url, markup.base or "") or url, prepare(url, {}).origin
    # For each file, whether it is the page's own.
    found: dict[str, bool] = {}

    def add(base: str, link: str) -> str | None:
        file = link.strip() and not link.startswith("#") and _join(base, link)
        if not file or file in found:
            return None
        if len(found) == MAX_FILES:
            raise TidegateError(f"{url} names over {MAX_FILES:,} files. Choose a lighter page.")
        found[file] = prepare(file, {}).origin == origin
        return file if found[file] else None

    styles: list[tuple[str, str]] = []
    sheets = [(base, link) for link in markup.sheets]

    def add_style(base: str, css: str) -> None:
        styles.append((base, css := COMMENT.sub("", css)))
        sheets.extend((base, "".join(link)) for link in IMPORT.findall(css))

    for css in markup.styles:
        add_style(base, css)
    for place in sheets:  # It grows with each import.
        if sheet := add(*place):
            reply, css = _get(sheet, headers, timeout)
            add_style(sheet, css if reply.status == 200 else "")
    for link in markup.files:
        add(base, link)
    rules = " ".join(FONT_FACE.sub("", css) for _, css in styles).lower()
    for style_base, css in styles:
        for link in (*_urls(FONT_FACE.sub("", css)), *_fonts(css, rules)):
            add(style_base, link)
    return Page(url, *([file for file in found if found[file] == is_own] for is_own in (True, False)))


def _join(base: str, link: str) -> str | None:
    """None for what no GET can fetch, such as a data: URL. A login in the page's URL serves its files too."""
    try:
        url = urldefrag(urljoin(base, link.strip())).url
        parts, page = urlsplit(url), urlsplit(base)
        if prepare(url, {}).origin == prepare(base, {}).origin:
            return parts._replace(netloc=page.netloc).geturl()
    except (ValueError, TidegateError):
        return None
    return url


def _get(url: str, headers: Mapping[str, str], timeout: float) -> tuple[HTTPResponse, str]:
    (host, port, tls), message = prepare(url, {**headers, "Accept-Encoding": "gzip"})
    try:
        with closing((HTTPSConnection if tls else HTTPConnection)(host, port, timeout=timeout)) as connection:
            connection.send(message)
            with HTTPResponse(connection.sock) as reply:
                reply.begin()
                body = reply.read()
        body = gzip.decompress(body) if reply.getheader("Content-Encoding") == "gzip" else body
    except (OSError, HTTPException, EOFError, zlib.error) as error:
        raise TidegateError(f"Cannot read {url}: {error}. Check that it opens in a browser.") from None
    return reply, body.decode("utf-8-sig", errors="replace")


def _urls(css: str) -> list[str]:
    return ["".join(link) for link in URL.findall(css)]


def _fonts(css: str, rules: str) -> Iterator[str]:
    """One source for each face that covers Latin text, of a family that some rule names."""
    for face in FONT_FACE.findall(css):
        family, ranges = FAMILY.search(face), RANGE.findall(face)
        is_latin = not ranges or any(
            int(first.replace("?", "0"), 16) <= ord("e") <= int(last or first.replace("?", "f"), 16)
            for first, last in ranges
        )
        if family and family[1].strip().lower() in rules and is_latin:
            yield from [link for link in _urls(face) if not OLD_FONT.search(link)][:1]


def _chosen_image(attributes: Mapping[str, str]) -> str:
    """The smallest candidate that fills its place on the screen, or else the largest."""
    size = LAST_SIZE.search(attributes.get("sizes", ""))
    pixels = int(size[1]) * (1 if size[2] == "px" else SCREEN_PIXELS / 100) if size else SCREEN_PIXELS
    by_density: dict[float, str] = {}
    has_widths = False
    for link, descriptor in CANDIDATE.findall(attributes.get("srcset", "")):
        number, unit = match.groups() if (match := DESCRIPTOR.match(descriptor)) else ("1", "x")
        has_widths |= unit == "w"
        by_density.setdefault(float(number) / (max(pixels, 1) if unit == "w" else 1), link)
    if attributes.get("src") and not has_widths:
        by_density.setdefault(1, attributes["src"])
    enough = [density for density in by_density if density >= 1]
    return by_density.get(min(enough) if enough else max(by_density, default=0), "")


class _Markup(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.base: str | None = None
        self.sheets: list[str] = []
        self.styles: list[str] = []
        self.files: list[str] = []
        self._inert = 0
        self._is_in_style = False
        # What the open <picture> has chosen.
        self._source = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._inert += tag in INERT
        if self._inert:
            return
        attributes = {name: value or "" for name, value in reversed(attrs)}
        get = attributes.get
        self.styles.append(get("style", ""))
        self._is_in_style = tag == "style"
        if tag == "base" and self.base is None:
            self.base = get("href")
        elif tag == "link":
            kinds = set(get("rel", "").lower().split())
            if "stylesheet" in kinds and "alternate" not in kinds:
                self.sheets.append(get("href", ""))
            elif kinds & {"preload", "modulepreload", "icon"}:
                self.files.append(get("href", ""))
        elif tag == "script" and get("type", "").lower() in SCRIPT_TYPES and "nomodule" not in attributes:
            self.files.append(get("src", ""))
        elif tag == "source" and "srcset" in attributes and "max-width" not in get("media", ""):
            self._source = self._source or _chosen_image(attributes)
        elif tag == "img":
            self.files.append(self._source or _chosen_image(attributes))
        elif tag == "video":
            self.files.append(get("poster", ""))

    def handle_endtag(self, tag: str) -> None:
        self._inert = max(0, self._inert - (tag in INERT))
        self._is_in_style = False
        if tag == "picture":
            self._source = ""

    def handle_data(self, data: str) -> None:
        if self._is_in_style:
            self.styles.append(data)
