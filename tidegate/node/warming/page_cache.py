"""Warming's requests to nginx, which builds each page as it would for a visitor."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from http import HTTPStatus
from typing import IO, NamedTuple
from urllib.parse import urlsplit

from tidegate.jobs.unix_http import connected
from tidegate.node import nginx, paths
from tidegate.node.warming import sitemap

TIMEOUT_SECONDS = 120
MAX_REDIRECTS = 5


class State(StrEnum):
    WARM = "warm"
    COLD = "cold"
    # It cannot be cached, or not for long enough.
    USELESS = "useless"
    # Visitors need the workers, or one of them is building this page.
    BUSY = "busy"
    FAILED = "failed"


class Result(NamedTuple):
    state: str
    # Until a warm page should be built again.
    seconds: float = 0
    bytes: int = 0
    is_built: bool = False


def warm(site: str, path: str, *, builds: bool = True, timeout: float = TIMEOUT_SECONDS) -> Result:
    orders = {"host": urlsplit(site).netloc, "path": path, "builds": builds}
    return Result(**nginx.control("/warm/page", orders, timeout))


def most_read(site: str) -> list[str]:
    host, keys = urlsplit(site).netloc, nginx.control("/popular", {})["pages"].split("\n")
    return [key.removeprefix(host) for key in keys if key.startswith(f"{host}/")]


class Downloader:
    """Only this node's own app is ever asked."""

    def __init__(self, site: str, wait_turn: Callable[[], None]) -> None:
        self._site, self._wait_turn = site, wait_turn
        self.has_failed = False

    @contextmanager
    def download(self, path: str) -> Iterator[IO[bytes]]:
        """Follows redirects within the site."""
        # /tmp is in memory.
        with tempfile.TemporaryFile(dir="/var/tmp") as file:
            target: str | None = path
            for _ in range(MAX_REDIRECTS + 1):
                if target:
                    location = self._save(target, file)
                    target = location and sitemap.path_on(self._site, location, base=target)
            file.seek(0)
            yield file

    def _save(self, path: str, file: IO[bytes]) -> str | None:
        """Returns where the path redirects to, if it does."""
        orders = json.dumps({"host": urlsplit(self._site).netloc, "path": path})
        while True:
            self._wait_turn()
            with connected(paths.CONTROL_SOCKET, "localhost", TIMEOUT_SECONDS) as connection:
                connection.request("POST", "/warm/relay", orders)
                reply = connection.getresponse()
                while reply.status == HTTPStatus.OK and file.tell() < sitemap.MAX_BYTES:
                    if not file.write(reply.read(sitemap.CHUNK_BYTES)):
                        break
            if reply.status != HTTPStatus.TOO_MANY_REQUESTS:
                self.has_failed |= reply.status >= 500
                return reply.getheader("Location") if 300 <= reply.status < 400 else None
