"""What a reader's browser asks the edge for, with an empty cache and with a full one."""

import random
import re
from urllib.parse import urlsplit

import requests

from bench.support.drill import readers
from bench.support.drill.site import ALBUMS, story
from tidegate.ops.load import page_files, views
from tidegate.ops.load.request import Request, prepare

# A returning reader last had the files this long ago, and revalidates those that have expired since.
AWAY_SECONDS = 3600
HEADERS = readers.BROWSER | views.ENCODINGS | {"Cookie": readers.ANALYTICS_COOKIE}


class Browsers:
    def __init__(self, site):
        self._site = site
        paths = ["/", *map(story, range(1, min(ALBUMS, site.posts) + 1))]
        # Of the home page, and then of each album's stories.
        self.files = [page_files.find(site.url + path, readers.BROWSER, 60).files for path in paths]
        self._revalidations = {url: _revalidation(url) for url in set().union(*self.files)}

    def warm(self, edge):
        # The host is part of the edge's key, and readers send the site's.
        headers = HEADERS | {"Host": urlsplit(self._site.url).netloc}
        with requests.Session() as session:
            for url in self._revalidations:
                session.get(url.replace(self._site.url, edge.url), headers=headers, stream=True).raw.read()

    def visits(self, edge, logged_in_share, new_share):
        origin, dice = prepare(edge.url, {}).origin, random.Random(2)

        def ask(url, headers):
            return Request(origin, prepare(url, HEADERS | headers).message)

        new = [tuple(ask(url, {}) for url in files) for files in self.files]
        returning = [
            tuple(ask(url, self._revalidations[url]) for url in files if self._revalidations[url] is not None)
            for files in self.files
        ]

        def with_files(visit):
            is_new, album = dice.random() < new_share, visit.rank and (visit.rank - 1) % ALBUMS + 1
            return visit._replace(origin=origin, files=(new if is_new else returning)[album], is_new=is_new)

        return map(with_files, readers.visits(self._site, logged_in_share))


def _revalidation(url):
    """The headers that a returning reader adds, or None if the file is still fresh."""
    reply = requests.head(url, headers=HEADERS, timeout=60)
    assert reply.status_code == 200, f"{url} answered {reply.status_code}"
    lifetime = re.search(r"\bmax-age=(\d+)", reply.headers.get("Cache-Control", ""))
    if lifetime and int(lifetime[1]) >= AWAY_SECONDS:
        return None
    return {"If-None-Match": reply.headers["ETag"]} if "ETag" in reply.headers else {}
