"""The [release] section."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from tidegate.config.fields import EXPANDED, Section, shaped
from tidegate.config.jobs import Argument


def _is_a_command(value: Any) -> Any:
    # A program's name with a space in it is a whole command line, which no shell is there to split.
    if not (isinstance(value, list | tuple) and value and re.fullmatch(r"\S+", str(value[0]))):
        raise ValueError(
            f"{value!r} is not a command. Write each as a list of a program and its arguments, "
            'as in [["python3", "manage.py", "migrate"]].'
        )
    return value


Command = Annotated[tuple[Argument, ...], BeforeValidator(_is_a_command)]
SitePath = Annotated[
    str, shaped(rf"(?!.*({EXPANDED}))/(?!/)[^\x00-\x1f\x7f]*", "a path on the site, such as /shop/")
]


class Release(Section):
    migrate: tuple[Command, ...] = ()
    """Commands that migrate the database, such as `[["python3", "manage.py", "migrate"]]`. They run once
    for each new image, in site/ with no shell, after a snapshot."""
    check_paths: tuple[SitePath, ...] = ()
    """Paths besides the home page, such as `/shop/`, that a release must render before visitors see it."""
