"""Builds the most read pages into the fleet's cache, so that a new image's first visitors find them there."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException

from tidegate.contract.polling import polling
from tidegate.node.warming import page_cache

MAX_SECONDS, AT_ONCE = 30, 2


def build(url: str) -> None:
    """For a node that has no visitors, so nothing paces it."""
    deadline = time.monotonic() + MAX_SECONDS

    def warm(path: str) -> None:
        for _ in polling(0.05):
            left = deadline - time.monotonic()
            if left <= 0 or page_cache.warm(url, path, timeout=left).state != page_cache.State.BUSY:
                return

    with suppress(OSError, HTTPException, ValueError), ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(warm, page_cache.most_read(url)))
