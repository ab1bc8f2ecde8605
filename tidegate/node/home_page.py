"""Asks the app itself for the home page or another, never the cache, and says why if there is none."""

import string
import subprocess
import time
from http.client import HTTPException
from typing import NamedTuple
from urllib.parse import quote, urljoin, urlsplit

from tidegate.jobs.unix_http import connected
from tidegate.node import app_log, paths

MAX_REDIRECTS = 5
WAIT_SECONDS = 20


class BrokenPage(Exception):
    pass


class Reply(NamedTuple):
    status: int
    is_blank: bool

    @property
    def is_a_page(self) -> bool:
        return self.status == 200 and not self.is_blank


def require_uploads() -> None:
    # The file comes only once the app may write to them.
    if not (paths.has_uploads() and paths.UPLOADS_MOUNTED.exists()):
        raise RuntimeError(f"the shared uploads are not mounted. {app_log.excerpt('uploads')}")


def fetch(url: str, path: str = "/") -> Reply:
    """Follows redirects within the site. One that leaves it, or that needs a cookie to end, is the reply."""
    require_uploads()
    name, first = _name(path), quote(path.partition("#")[0], safe=string.punctuation)
    host, url = urlsplit(url).netloc, url + first
    for _ in range(MAX_REDIRECTS + 1):
        target = urlsplit(url)._replace(scheme="", netloc="", fragment="").geturl() or "/"
        page = name if target == first else f"{name} redirects to {target}, which"
        try:
            with connected(paths.ORIGIN_SOCKET, host, timeout=WAIT_SECONDS) as connection:
                connection.request("GET", target)
                response = connection.getresponse()
                reply = Reply(response.status, is_blank=not response.read().strip())
        except (OSError, HTTPException) as error:
            raise BrokenPage(f"{page} does not answer ({error!r}). {app_log.excerpt('app')}") from None
        if reply.status >= 500:
            raise BrokenPage(f"{page} answers {reply.status}. {app_log.excerpt('app')}")
        location = response.getheader("Location") if 300 <= reply.status < 400 else None
        if not location or response.getheader("Set-Cookie"):
            return reply
        # http.client reads a header as Latin-1, and sends only ASCII.
        url = urljoin(url, quote(location, safe=string.punctuation, encoding="latin-1"))
        if urlsplit(url).netloc != host:
            return reply
    raise BrokenPage(f"{name} redirects more than {MAX_REDIRECTS} times, last to {url}.")


def fetch_alone(url: str, path: str = "/") -> Reply:
    """For a node with no visitors, where a fatal error in the log is this page's, whatever its status."""
    began = time.time()
    reply = fetch(url, path)
    subprocess.run(["journalctl", "--sync"], check=True)
    if any(map(app_log.PHP_FATAL.search, app_log.read("app", began))):
        raise BrokenPage(f"{_name(path)} began with {reply.status}, then failed. {app_log.excerpt('app')}")
    return reply


def _name(path: str) -> str:
    return "the home page" if path == "/" else path
