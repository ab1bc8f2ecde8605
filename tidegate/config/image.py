"""The [image] section."""

from typing import Annotated

from tidegate.config.fields import AnyCase, Section, Whole, shaped
from tidegate.config.release import Command


class Image(Section):
    packages: tuple[
        Annotated[str, AnyCase, shaped(r"[a-z0-9][a-z0-9+.-]+", "a Debian package name")], ...
    ] = ()
    """Extra Debian 13 packages to install in the AMI."""
    build: tuple[Command, ...] = ()
    """Commands that run in site/ as the AMI is built, each a list of words."""
    revision: Whole = 0
    """Change this number to rebuild the AMI from the latest Debian, with its security updates."""
