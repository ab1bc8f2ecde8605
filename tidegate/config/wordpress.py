"""The [wordpress] section."""

from typing import Annotated

from pydantic import AfterValidator, Field

from tidegate.config.fields import AnyCase, Email, Section, Text, shaped
from tidegate.config.writable import WritableFolders

HostPattern = Annotated[
    str,
    AnyCase,
    shaped(
        r"\*|(\*\.)?([a-z0-9_-]{1,63}\.)*[a-z0-9-]{1,63}",
        "a bare host in ASCII with no scheme, port or path, such as api.example.com or *.example.com",
    ),
]
LATEST = "latest"
SLUG = r"[a-z0-9_][a-z0-9_-]*"
VERSION = r"[A-Za-z0-9][A-Za-z0-9._+-]*"
LOCALE = r"[a-z]{2,3}(_[A-Z]{2})?(_[a-z0-9]+)?"


def split_version(entry: str) -> tuple[str, str]:
    """A plugin's or theme's slug, and the version that is wanted."""
    slug, _, version = entry.partition("@")
    return slug, version or LATEST


def _each_once(entries: tuple[str, ...]) -> tuple[str, ...]:
    slugs = [split_version(entry)[0] for entry in entries]
    for slug in slugs:
        if slugs.count(slug) > 1:
            raise ValueError(f"{slug} is listed twice. Remove one.")
    return entries


Extension = Annotated[
    str,
    shaped(
        rf"{SLUG}(@{VERSION})?",
        "a slug, which is the end of its address on wordpress.org, such as contact-form-7 or akismet@5.4",
    ),
]
Release = Annotated[
    str, AnyCase, shaped(rf"{LATEST}|\d+\.\d+(\.\d+)?", 'a version such as "7.1" or "7.1.2", or "latest"')
]
Locale = Annotated[str, shaped(LOCALE, "a WordPress locale, such as de_DE, pt_BR or ja")]


class WordPress(Section):
    version: Release = LATEST
    """The WordPress that `tidegate update` pins: `"7.1"` follows 7.1.x, and `"7.1.0"` is exact."""
    plugins: Annotated[tuple[Extension, ...], AfterValidator(_each_once)] = ()
    """Plugins from wordpress.org, by slug. `"akismet@5.4"` holds a version."""
    themes: Annotated[tuple[Extension, ...], AfterValidator(_each_once)] = ()
    """Themes from wordpress.org, likewise."""
    languages: tuple[Locale, ...] = ()
    """Language packs, such as `de_DE`."""
    title: Text | None = None
    """The Site Title of a new WordPress install; by default, `name`."""
    admin_user: Annotated[str, shaped(r"[A-Za-z0-9_.@-]{1,60}", "a WordPress user name")] = "admin"
    """The username of a new install's administrator."""
    admin_email: Email | None = None
    """The administrator's email address; by default, `alarms.email`."""
    allowed_hosts: tuple[HostPattern, ...] = ()
    """The external hosts that WordPress may call outside production, such as `api.example.com`,
    `*.example.com`, or `*` for all. Production may call any."""
    writable: WritableFolders = Field(default={})
    """More folders of wp-content that plugins write in, each `"public"` (served as uploads are) or
    `"private"`."""
