"""Warming's requests to nginx, which builds each page as it would for a visitor."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from http import HTTPStatus
from typing import IO, NamedTuple
from urllib.parse import urljoin, urlsplit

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


@contextmanager
def download(site: str, wait_turn: Callable[[], None], path: str) -> Iterator[IO[bytes]]:
    """Follows redirects within the site. Only this node's own app is ever asked."""
    # /tmp is in memory.
    with tempfile.TemporaryFile(dir="/var/tmp") as file:
        target: str | None = path
        for _ in range(MAX_REDIRECTS + 1):
            if target:
                location = _save(site, wait_turn, target, file)
                target = location and sitemap.path_on(site, urljoin(site + target, location))
        file.seek(0)
        yield file


def _save(site: str, wait_turn: Callable[[], None], path: str, file: IO[bytes]) -> str | None:
    """Returns where the path redirects to, if it does."""
    while True:
        wait_turn()
        with connected(paths.CONTROL_SOCKET, "localhost", TIMEOUT_SECONDS) as connection:
            connection.request(
                "POST", "/warm/relay", json.dumps({"host": urlsplit(site).netloc, "path": path})
            )
            reply = connection.getresponse()
            while reply.status == HTTPStatus.OK and file.tell() < sitemap.MAX_BYTES:
                if not file.write(reply.read(sitemap.CHUNK_BYTES)):
                    break
            if reply.status != HTTPStatus.TOO_MANY_REQUESTS:
                return reply.getheader("Location") if 300 <= reply.status < 400 else None
