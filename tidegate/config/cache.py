"""The [cache] section."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from tidegate.config.fields import AnyCase, Conflict, Section, Whole, shaped
from tidegate.config.instance_types import SIZES
from tidegate.contract.names import OLDEST_PAGE_SECONDS

Lifetime = Annotated[Whole, Field(ge=0, le=OLDEST_PAGE_SECONDS)]
Name = Annotated[str, shaped(r"(?!\*+$)[^\s=;,&{}]{1,100}", "one name, such as _ga or _pk_*")]


class Rule(Section):
    path: Annotated[str, shaped(r"[/*][^?#{}]{0,200}", "a path with no query, such as /news/*")]
    """The URL path to match, in which `*` is a wildcard."""
    seconds: Lifetime
    """How long matching pages are cached (their TTL). With 0 they are never cached."""


class Cache(Section):
    enabled: bool = True
    """Whether the page cache is on."""
    warm: bool | None = None
    """Whether spare CPU builds the sitemap's pages ahead of visitors. By default, only in production."""
    default_seconds: Lifetime | None = None
    """The TTL of a page with no rule or Cache-Control header: by default 60, or 3600 for WordPress."""
    rules: Annotated[tuple[Rule, ...], Field(max_length=100)] = ()
    """TTLs by path. The first rule that matches applies."""
    harmless_cookies: tuple[Name, ...] = ()
    """Extra cookies that do not bypass the page cache. `*` is a wildcard, here and in the lists below."""
    only_cookies: tuple[Name, ...] | None = None
    """If set, only these cookies reach the app, and no other cookie bypasses the page cache."""
    ignored_parameters: tuple[Name, ...] = ()
    """Extra query parameters, such as tracking codes, to leave out of the cache key."""
    ignored_headers: tuple[Name, ...] = ()
    """Extra request headers that never change a page, which the page cache can ignore."""
    size: Annotated[
        str, AnyCase, shaped(rf"cache\.[a-z0-9]+\.{SIZES}", "an ElastiCache type, such as cache.t4g.micro")
    ] = "cache.t4g.micro"
    """The ElastiCache (Memcached) node type. Where a region lacks the default, that is cache.t3.micro."""

    @model_validator(mode="after")
    def _has_one_cookie_list(self) -> Self:
        if self.harmless_cookies and self.only_cookies is not None:
            raise Conflict("harmless_cookies", "has no effect beside only_cookies. Remove one of them.")
        return self
