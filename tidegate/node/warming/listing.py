"""Finds a site's sitemaps, and the newest pages in them."""

import heapq
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import IO

from tidegate.node.warming import sitemap
from tidegate.node.warming.sitemap import Entry

# Most apps', WordPress's own, and Yoast's and Rank Math's.
USUAL_PATHS = ("/sitemap.xml", "/wp-sitemap.xml", "/sitemap_index.xml")
MAX_FILES = 50
# As much as RFC 9309 asks a crawler to read.
ROBOTS_BYTES = 500 * 1024
ENTRIES_A_TURN = 2000

# Gives a path's body, which is empty if the site has none.
Download = Callable[[str], AbstractContextManager[IO[bytes]]]


def newest_pages(site: str, count: int, download: Download, wait_turn: Callable[[], None]) -> list[str]:
    """Pages of one date keep the sitemap's order."""
    best: list[tuple[float, int, str]] = []
    held: set[str] = set()
    for number, page in enumerate(_pages(site, download, wait_turn)):
        if page.url not in held:
            held.add(page.url)
            heapq.heappush(best, (page.modified, -number, page.url))
            if len(best) > count:
                held.remove(heapq.heappop(best)[2])
    return [path for _, _, path in sorted(best, reverse=True)]


def _pages(site: str, download: Download, wait_turn: Callable[[], None]) -> Iterator[Entry]:
    with download("/robots.txt") as file:
        named = sitemap.named_in_robots(file.read(ROBOTS_BYTES).decode(errors="replace"))
    waiting = deque(filter(None, (sitemap.path_on(site, url) for url in named)))
    guesses, seen = deque(USUAL_PATHS), set[str]()
    while (waiting or guesses) and len(seen) < MAX_FILES:
        if (path := (waiting or guesses).popleft()) in seen:
            continue
        seen.add(path)
        children = []
        with download(path) as file:
            for number, entry in enumerate(sitemap.entries(file), 1):
                if number % ENTRIES_A_TURN == 0:
                    wait_turn()
                if not (found := sitemap.path_on(site, entry.url)):
                    continue
                guesses.clear()
                if entry.is_sitemap:
                    children.append(entry._replace(url=found))
                else:
                    yield entry._replace(url=found)
        waiting.extend(_best_first(children)[:MAX_FILES])


def _best_first(sitemaps: list[Entry]) -> list[str]:
    """The newest of each numbered series in turn. With no dates, as in WordPress, that is the last."""
    taken, turns = Counter[str](), {}
    for each in sorted(sitemaps, key=lambda each: each.modified)[::-1]:
        series = re.sub(r"\d+", "", each.url)
        taken[series] += 1
        turns[each.url] = taken[series]
    return sorted(turns, key=turns.__getitem__)
