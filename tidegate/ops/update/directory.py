"""What wordpress.org and WP-CLI's releases offer."""

import re
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

from pydantic import BaseModel, TypeAdapter, ValidationError, field_validator

from tidegate.config.wordpress import LATEST
from tidegate.contract.errors import TidegateError
from tidegate.project.lock import web
from tidegate.project.lock.file import Kind, Want, label
from tidegate.project.lock.versions import numbers, series

API = "https://api.wordpress.org"
RELEASES = "https://wordpress.org"
WP_CLI_LATEST = "https://api.github.com/repos/wp-cli/wp-cli/releases/latest"
WP_CLI_DOWNLOADS = "https://github.com/wp-cli/wp-cli/releases/download"

T = TypeVar("T")


class Unavailable(TidegateError):
    """The directory answered, and does not offer this."""


class Offer(NamedTuple):
    version: str
    url: str
    # The newest there is, which the config may rule out.
    latest: str
    # The algorithm of a sum that is published at URL.ALGORITHM.
    published_sum: str | None = None


class Pack(BaseModel):
    language: str
    updated: str
    package: str


class _Packs(BaseModel):
    translations: list[Pack] = []


class _Information(BaseModel, coerce_numbers_to_str=True):
    error: str | None = None
    closed_date: str | bool | None = None
    reason_text: str | bool | None = None
    version: str = ""
    download_link: str = ""
    versions: dict[str, str] = {}

    @field_validator("versions", mode="before")
    @classmethod
    def _php_writes_an_empty_map_as_a_list(cls, value: Any) -> Any:
        return value or {}


class _Release(BaseModel):
    tag_name: str


class Directory:
    @cached_property
    def releases(self) -> dict[str, str]:
        """Each WordPress, as latest, outdated or insecure."""
        return _ask(dict[str, str], f"{API}/core/stable-check/1.0/")

    def offer(self, want: Want) -> Offer:
        if want.kind == "core":
            return self._wordpress(want.version)
        if want.kind == "tool":
            version = _ask(_Release, WP_CLI_LATEST).tag_name.removeprefix("v")
            return Offer(version, f"{WP_CLI_DOWNLOADS}/v{version}/wp-cli-{version}.phar", version, "sha512")
        return self._extension(want)

    def packs(self, kind: Kind, name: str, version: str) -> list[Pack]:
        form = {"version": version} | ({} if kind == "core" else {"slug": name})
        url = f"{API}/translations/{kind if kind == 'core' else f'{kind}s'}/1.0/"
        return _ask(_Packs, url, form).translations

    def _wordpress(self, wanted: str) -> Offer:
        stable = [version for version in self.releases if re.fullmatch(r"\d+(\.\d+)+", version)]
        latest = max(stable, key=numbers, default="none")
        key = series if wanted.count(".") == 1 else numbers
        matching = [version for version in stable if wanted == LATEST or key(version) == key(wanted)]
        if not matching:
            raise Unavailable(f"wordpress.org has no WordPress {wanted}. The latest is {latest}.")
        version = max(matching, key=numbers)
        return Offer(version, f"{RELEASES}/wordpress-{version}.zip", latest, "sha1")

    def _extension(self, want: Want) -> Offer:
        query = {
            "action": f"{want.kind}_information",
            "request[slug]": want.name,
            "request[fields][versions]": 1,
            "request[fields][sections]": 0,
        }
        url = f"{API}/{want.kind}s/info/1.2/?{urlencode(query)}"
        found, name = _ask(_Information, url), label(want.kind, want.name)
        if found.error == "closed":
            details = ", ".join(str(part) for part in (found.closed_date, found.reason_text) if part)
            raise Unavailable(f"wordpress.org has closed {name}{f' ({details})' if details else ''}.")
        if found.error and "not found" in found.error.lower():
            raise Unavailable(f"wordpress.org has no {name}.")
        if not found.version or not found.download_link:
            raise _unexpected(url)
        # An author who releases from the trunk has a link with no version, which changes with each release.
        links = {found.version: found.download_link} | found.versions
        if want.version == LATEST:
            is_fixed = not found.download_link.endswith(f"/{want.name}.zip")
            return Offer(
                found.version, found.download_link if is_fixed else links[found.version], found.version
            )
        if want.version not in links:
            raise Unavailable(f"wordpress.org has no {want}. The latest is {found.version}.")
        return Offer(want.version, links[want.version], found.version)


def _ask(shape: type[T], url: str, form: dict[str, str] | None = None) -> T:
    with web.request(url, form) as reply:
        try:
            return TypeAdapter(shape).validate_json(reply.content)
        except ValidationError:
            raise _unexpected(url) from None


def _unexpected(url: str) -> TidegateError:
    return TidegateError(
        f"{web.shown(url)} did not answer as its API does. Try again later, and check any proxy or mirror."
    )
