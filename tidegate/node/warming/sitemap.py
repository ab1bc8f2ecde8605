"""Reads one sitemap or sitemap index (sitemaps.org), in bounded memory whatever it holds."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain, islice
from typing import IO, NamedTuple
from urllib.parse import quote, urljoin, urlsplit
from xml.parsers import expat

# The protocol's limits.
MAX_BYTES, MAX_ENTRIES, MAX_URL_LENGTH = 50 * 2**20, 50_000, 2048
CHUNK_BYTES = 64 * 1024
MAX_DEPTH, MAX_TOKEN_BYTES = 20, 2**20
# What browsers send as it is.
SAFE_IN_PATH, SAFE_IN_QUERY = "%/:@!$&'()*+,;=[]|", "%/:@!$&()*+,;=[]|?^`{}\\"
DEFAULT_PORTS = (None, 80, 443)


class Entry(NamedTuple):
    url: str
    # 0 if it is not given.
    modified: float = 0
    is_sitemap: bool = False


def path_on(site: str, url: str, base: str = "/") -> str | None:
    """The path and query as a browser would ask for them, or None for another site's URL."""
    with suppress(ValueError):
        ours, parts = urlsplit(site), urlsplit(urljoin(site + base, url))
        is_same_port = parts.port == ours.port or (parts.port in DEFAULT_PORTS and ours.port in DEFAULT_PORTS)
        if parts.scheme in ("http", "https") and parts.hostname == ours.hostname and is_same_port:
            path = quote(parts.path or "/", SAFE_IN_PATH)
            path += f"?{quote(parts.query, SAFE_IN_QUERY)}" if parts.query else ""
            return path if len(path) <= MAX_URL_LENGTH else None
    return None


def named_in_robots(text: str) -> list[str]:
    return re.findall(r"(?im)(?:^|\r)[ \t\ufeff]*sitemap[ \t]*:[ \t]*([^\s#]+)", text)


def entries(file: IO[bytes]) -> Iterator[Entry]:
    """XML or plain text, gzipped or not. A damaged file gives the entries that come before the damage."""
    chunks = _chunks(file)
    # Blank lines before the XML declaration are a common fault of themes.
    first = next(chunks, b"").lstrip().removeprefix(codecs.BOM_UTF8).lstrip()
    parse = _from_text if first.lower().startswith(b"http") else _from_xml
    return islice(parse(chain([first], chunks)), MAX_ENTRIES)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    is_gzipped = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    source = gzip.GzipFile(fileobj=file, mode="rb") if is_gzipped else file
    with suppress(EOFError, gzip.BadGzipFile, zlib.error):
        yield from islice(iter(lambda: source.read(CHUNK_BYTES), b""), MAX_BYTES // CHUNK_BYTES)


def _from_text(chunks: Iterable[bytes]) -> Iterator[Entry]:
    rest = b""
    for chunk in chain(chunks, [b"\n"]):
        *lines, rest = re.split(rb"[\r\n]+", rest[: MAX_URL_LENGTH + 1] + chunk)
        urls = (line.decode(errors="replace").strip() for line in lines if len(line) <= MAX_URL_LENGTH)
        yield from map(Entry, filter(None, urls))


def _from_xml(chunks: Iterable[bytes]) -> Iterator[Entry]:
    reader, fed = _XmlReader(), 0
    with suppress(expat.ExpatError, ValueError, LookupError):
        for chunk in chunks:
            reader.parser.Parse(chunk)
            yield from reader.found
            reader.found.clear()
            fed += len(chunk)
            if fed - reader.parser.CurrentByteIndex > MAX_TOKEN_BYTES:
                break
    yield from reader.found


class _XmlReader:
    def __init__(self) -> None:
        self.found: list[Entry] = []
        self._open: list[str] = []
        self._fields: dict[str, str] = {}
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.CharacterDataHandler, self.parser.EntityDeclHandler = self._text, self._refuse_entity

    def _refuse_entity(self, *_: object) -> None:
        raise ValueError("an entity can expand without limit, or name a file")

    def _start(self, name: str, _: object) -> None:
        self._open.append(name.rpartition(":")[2])
        if len(self._open) > MAX_DEPTH:
            raise ValueError("too deep for a sitemap")

    def _text(self, text: str) -> None:
        # An image's or a video's own <loc> is deeper.
        if len(self._open) == 3 and (name := self._open[2]) in ("loc", "lastmod"):
            self._fields[name] = (self._fields.get(name, "") + text).lstrip()[: 2 * MAX_URL_LENGTH]

    def _end(self, _: str) -> None:
        name = self._open.pop()
        if len(self._open) == 1:
            url, modified = (self._fields.pop(field, "").strip() for field in ("loc", "lastmod"))
            if name in ("url", "sitemap") and 0 < len(url) <= MAX_URL_LENGTH:
                self.found.append(Entry(url, _timestamp(modified), name == "sitemap"))


def _timestamp(text: str) -> float:
    """A W3C datetime, which may stop at the year or the month."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return 0
