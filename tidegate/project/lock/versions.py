"""The versions that an image has, and whether they meet a plugin's needs."""

import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from tidegate.project.lock.file import LOCK_NAME
from tidegate.project.lock.headers import Extension
from tidegate.project.lock.own_code import own_wordpress

# Debian 13 keeps to these series, and follows their patch releases.
DEBIAN_PHP = "8.4.x"
DEBIAN_WORDPRESS = "6.8.x"
DEBIAN_WORDPRESS_RELEASED = date(2025, 4, 15)
DEBIAN_EXTENSIONS = {("plugin", "akismet"), ("theme", "twentytwentyfive")}


def numbers(version: str) -> tuple[int, ...]:
    """At least three, so that 7.1 is 7.1.0. Text that starts with no number is 0.0.0."""
    start = re.match(r"\d+(\.\d+)*", version)
    found = tuple(map(int, start[0].split("."))) if start else ()
    return found + (0,) * (3 - len(found))


def series(version: str) -> tuple[int, ...]:
    return numbers(version)[:2]


def meets(version: str, needed: str) -> bool:
    key = series if version.endswith(".x") else numbers
    return key(version) >= key(needed)


def unmet_need(extension: Extension, wordpress: str) -> str | None:
    """An empty `wordpress` is one whose version is unknown."""
    if wordpress and not meets(wordpress, extension.needs_wordpress):
        return f"needs WordPress {extension.needs_wordpress}, but the site has {wordpress}"
    if not meets(DEBIAN_PHP, extension.needs_php):
        return f"needs PHP {extension.needs_php}, but the image has {DEBIAN_PHP}"
    return None


def debian_notices(site_dir: Path) -> Iterator[str]:
    if (site_dir.parent / LOCK_NAME).exists() or own_wordpress(site_dir) is not None:
        return
    today, released = date.today(), DEBIAN_WORDPRESS_RELEASED
    months = 12 * (today.year - released.year) + today.month - released.month - (today.day < released.day)
    yield (
        f"With no {LOCK_NAME}, the site runs Debian's WordPress {DEBIAN_WORDPRESS.removesuffix('.x')}, "
        f"which is {months} months old. It gets security fixes, but current plugins may refuse it. "
        "`tidegate update` pins today's."
    )
