"""Requests to wordpress.org and to WP-CLI's releases, or to a mirror of them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from tidegate.contract.errors import TidegateError

MIRROR_VARIABLE = "TIDEGATE_WORDPRESS_MIRROR"
TIMEOUT_SECONDS = 30
MAX_PARALLEL_REQUESTS = 4
RETRY = Retry(
    total=3,
    backoff_factor=0.3,
    status_forcelist=(429, 500, 502, 503, 504),
    allowed_methods=None,  # The one POST only reads.
    raise_on_status=False,
)


def address(url: str) -> str:
    """A mirror serves https://HOST/PATH as MIRROR/HOST/PATH."""
    mirror = os.environ.get(MIRROR_VARIABLE, "").strip()
    if mirror and not mirror.startswith(("http://", "https://")):
        raise TidegateError(f"{MIRROR_VARIABLE} is not a URL. Start it with https://, or unset it.")
    return f"{mirror.rstrip('/')}/{url.removeprefix('https://')}" if mirror else url


def shown(url: str) -> str:
    """Without a mirror's password."""
    parts = urlsplit(address(url))
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()


@contextmanager
def request(url: str, form: dict[str, str] | None = None) -> Iterator[requests.Response]:
    """Gives a 200 or a 404. With a form, it is a POST."""
    headers = {"User-Agent": "Tidegate"}
    # Without a token, GitHub allows an address 60 calls an hour, and its runners share addresses.
    if address(url).startswith("https://api.github.com/") and (token := os.environ.get("GH_TOKEN")):
        headers["Authorization"] = f"Bearer {token}"
    try:
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, HTTPAdapter(max_retries=RETRY))
            method = "POST" if form else "GET"
            with session.request(
                method, address(url), data=form, headers=headers, timeout=TIMEOUT_SECONDS, stream=True
            ) as reply:
                if reply.status_code not in (200, 404):
                    raise TidegateError(
                        f"{shown(url)} answered {reply.status_code} {reply.reason}. Try again later."
                    )
                yield reply
    except requests.RequestException as error:
        raise TidegateError(
            f"Cannot get {shown(url)}: {_first_cause(error)}. Check the network, or name a mirror "
            f"in {MIRROR_VARIABLE}."
        ) from None


def _first_cause(error: BaseException) -> BaseException:
    cause = error.__cause__ or error.__context__
    return _first_cause(cause) if cause else error
