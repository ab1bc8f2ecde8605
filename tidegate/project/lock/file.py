"""The lock's format."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import tomlkit
from pydantic import BaseModel, ConfigDict, ValidationError

from tidegate.config.fields import shaped
from tidegate.config.wordpress import LATEST, SLUG, VERSION, Locale
from tidegate.contract.errors import TidegateError
from tidegate.text.files import read_text

LOCK_NAME = "tidegate.lock"
FORMAT = 1
HEADING = "# Written by `tidegate update`. Commit this file, and make changes in tidegate.toml.\n"

Kind = Literal["core", "plugin", "theme", "tool"]
Slug = Annotated[str, shaped(SLUG, "a slug")]


class Want(NamedTuple):
    """One thing that the config asks for."""

    kind: Kind
    name: str
    version: str = LATEST

    def __str__(self) -> str:
        return label(self.kind, self.name) + ("" if self.version == LATEST else f" {self.version}")


def label(kind: Kind, name: str) -> str:
    return {"core": "WordPress", "tool": "WP-CLI"}.get(kind, f"{kind} {name}")


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class Download(_Entry):
    kind: Kind
    name: Slug
    version: Annotated[str, shaped(r"[ -~]+", "a version")]
    url: Annotated[str, shaped(r"https://[!-~]+", "an https URL")]
    sha256: Annotated[str, shaped(r"[0-9a-f]{64}", "a SHA-256 sum")]

    def __str__(self) -> str:
        return f"{label(self.kind, self.name)} {self.version}"


class Translation(Download):
    """A language pack. Its kind, name and version are those of what it translates."""

    language: Locale
    updated: str

    def __str__(self) -> str:
        return f"the {self.language} language pack of {label(self.kind, self.name)}"


class Package(Download):
    wanted: Annotated[str, shaped(VERSION, "a version")] = LATEST
    translation: tuple[Translation, ...] = ()

    @property
    def want(self) -> Want:
        return Want(self.kind, self.name, self.wanted)


class Lock(_Entry):
    format: int
    # Those that were looked for. Not every plugin has a pack in each.
    languages: tuple[Locale, ...] = ()
    package: tuple[Package, ...]
    # For the WordPress that site/ brings, and for what its composer.lock installs.
    translation: tuple[Translation, ...] = ()

    @property
    def packages(self) -> dict[Want, Package]:
        return {package.want: package for package in self.package}


def read_lock(root: Path) -> Lock | None:
    if not os.path.lexists(root / LOCK_NAME):
        return None
    way_out = "Restore it from git, or delete it and run `tidegate update`."
    try:
        document = tomllib.loads(read_text(root / LOCK_NAME))
        if isinstance(found := document.get("format"), int) and found > FORMAT:
            raise TidegateError(f"{LOCK_NAME}: was written by a newer Tidegate. Upgrade this one.")
        return Lock.model_validate(document)
    except tomllib.TOMLDecodeError as error:
        raise TidegateError(f"{LOCK_NAME}: cannot be read as TOML: {error}. {way_out}") from None
    except ValidationError as error:
        detail = error.errors()[0]
        place, cause = ".".join(map(str, detail["loc"])), detail["msg"].removeprefix("Value error, ")
        raise TidegateError(f"{LOCK_NAME}: {place}: {cause.rstrip('.')}. {way_out}") from None


def lock_text(lock: Lock) -> str:
    return HEADING + tomlkit.dumps(lock.model_dump(mode="json", exclude_defaults=True))
