"""Readers: who asks for which page, and what each one was shown."""

import functools
import gzip
import itertools
import math
import random
import re
from time import perf_counter
from typing import NamedTuple

import uvloop

from bench.support.drill.site import story
from tidegate.ops.load.connection import Connection
from tidegate.ops.load.engine import Flight
from tidegate.ops.load.request import Origin, prepare
from tidegate.ops.load.views import ViewRun

TIMEOUT_SECONDS = 10
ZIPF_EXPONENT, HOME_SHARE, TRACKED_SHARE = 1.2, 0.1, 0.3
HOME = 0
FROM_BALANCER = "from the balancer"
BROWSER = {
    "User-Agent": "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/140.0.0.0 Safari/537.36",
    "Accept-Encoding": "gzip",
    "Referer": "https://news.example.com/item?id=1",
}
ANALYTICS_COOKIE = "_ga=GA1.1.1234567890.1700000000"
MARKER = re.compile(rb"private-(\d+)-marker")
HEADLINE = re.compile(rb"Headline (\d+)")


class Visit(NamedTuple):
    origin: Origin
    message: bytes
    # The story's place in popularity, or HOME.
    rank: int
    # None for an anonymous one.
    reader: int | None
    # The requests that follow the page, and whether the browser's cache was empty.
    files: tuple = ()
    is_new: bool = False


class Reading(NamedTuple):
    due: float
    seconds: float
    rank: int
    reader: int | None
    # Empty for the whole of the right page, with all its files.
    failure: str
    leaked: bool
    # The newest of the editor's posts that the page shows.
    headline: int
    is_new: bool = False
    # Of the whole view with its headers, and of the page's body.
    bytes: int = 0
    page_bytes: int = 0


def visits(site, logged_in_share, stories=None):
    """Endless, and the same each time."""
    dice, ranks = random.Random(1), range(1, (stories or site.posts) + 1)
    weights = list(itertools.accumulate(rank**-ZIPF_EXPONENT for rank in ranks))
    while True:
        rank = HOME if dice.random() < HOME_SHARE else dice.choices(ranks, cum_weights=weights)[0]
        url = site.url + (story(rank) if rank else "/")
        if dice.random() < TRACKED_SHARE:
            url += f"?utm_source=social&fbclid={dice.getrandbits(64):x}"
        reader = dice.randrange(len(site.readers)) if dice.random() < logged_in_share else None
        login = "" if reader is None else f"; {site.readers[reader]['cookie']}"
        yield Visit(*prepare(url, BROWSER | {"Cookie": ANALYTICS_COOKIE + login}), rank, reader)


def has_leaked(page, reader):
    others = set(map(int, MARKER.findall(page))) - {reader}
    return bool(others) or (reader is None and b'id="wpadminbar"' in page)


def fault_in(page, rank, reader):
    if b"</html>" not in page or (rank != HOME and b"<title>Story %d " % rank not in page):
        return "wrong page"
    if reader is not None and b"private-%d-marker" % reader not in page:
        return "shown as logged out"
    return ""


def percentile(readings, percent):
    """In seconds from the planned send time. A failure counts as endless."""
    waits = sorted(math.inf if each.failure else each.seconds for each in readings)
    return waits[math.ceil(len(waits) * percent / 100) - 1] if waits else math.nan


def read(planned, send_times):
    """Returns each Reading, the engine's Result, and the start by `perf_counter`."""
    run = _ReadingRun(planned, send_times)
    result = uvloop.run(run.measure())
    if result.interrupted:
        raise KeyboardInterrupt
    return run.readings, result, run.start


@functools.lru_cache(maxsize=2000)
def _judge(body, is_gzipped, rank, reader):
    """Most pages come again and again, byte for byte, and the generator has little CPU to spare."""
    page = gzip.decompress(body) if is_gzipped else body
    headline = max(map(int, HEADLINE.findall(page)), default=0)
    return fault_in(page, rank, reader), has_leaked(page, reader), headline


class _PageConnection(Connection):
    def send(self, message, done):
        self.headers, self.pieces = {}, []
        super().send(message, done)

    def on_header(self, name, value):
        self.headers[name.lower()] = value
        super().on_header(name, value)

    def on_body(self, piece):
        self.pieces.append(piece)


class _ReadingRun(ViewRun):
    def __init__(self, planned, send_times):
        super().__init__([], (), TIMEOUT_SECONDS, None)
        self.schedule = map(Flight, send_times, planned)
        self.readings, self._pages = [], {}

    def files_of(self, page):
        return page.request.files

    def protocol_for(self, flight):
        return _PageConnection if isinstance(flight.request, Visit) else Connection

    def _answered(self, flight, status, error):
        if status and isinstance(flight.request, Visit):
            self._pages[flight] = flight.connection.headers, b"".join(flight.connection.pieces)
        super()._answered(flight, status, error)

    def end_view(self, page, status, error):
        seconds, visit = perf_counter() - self.start - page.due, page.request
        headers, body = self._pages.pop(page, ({}, b""))
        is_gzipped = headers.get(b"content-encoding") == b"gzip"
        failure, leaked, headline = _judge(body, is_gzipped, visit.rank, visit.reader)
        if not status:
            failure = re.sub(" for /.*", " for a file", error)
        elif status != 200:
            # HAProxy's own replies name no server.
            failure = f"{status}" if b"server" in headers else f"{status} {FROM_BALANCER}"
        outcome = (failure, leaked, headline, visit.is_new, page.bytes, len(body))
        self.readings.append(Reading(page.due, seconds, visit.rank, visit.reader, *outcome))
        super().end_view(page, status, error)
