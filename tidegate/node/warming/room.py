"""Whether memcached can take more pages without evicting what is in use."""

import socket
from itertools import takewhile
from typing import NamedTuple

from tidegate.contract.names import MEMCACHED_PORT

# Items are kept in chunks of fixed sizes, so evictions begin well before their bytes reach the limit.
FULL_SHARE = 0.7
# The rest is for the object cache, and for pages that no sitemap lists.
WARMED_SHARE = 0.5
IN_USE_SECONDS = 3600
# A size class with less of the bytes says little about the whole.
MIN_CLASS_SHARE = 0.05


class Room(NamedTuple):
    is_free: bool
    max_warmed_bytes: float


def read(host: str) -> Room:
    with socket.create_connection((host, MEMCACHED_PORT), timeout=2) as server, server.makefile() as lines:
        server.sendall(b"stats\r\nstats items\r\n")
        rows = [line.split() for _ in range(2) for line in takewhile(lambda it: it.startswith("STAT"), lines)]
    return judge({row[1]: int(row[2]) for row in rows if row[-1].isdigit() and len(row) == 3})


def judge(stats: dict[str, int]) -> Room:
    """Pages never expire, so in time memcached is always full. What matters is the age of the next to go."""
    used, limit = stats["bytes"], stats["limit_maxbytes"]
    ages = [
        stats[name.replace("mem_requested", "age")]
        for name, size in stats.items()
        if name.endswith(":mem_requested") and size >= MIN_CLASS_SHARE * used
    ]
    return Room(used < FULL_SHARE * limit or min(ages, default=0) > IN_USE_SECONDS, WARMED_SHARE * limit)
