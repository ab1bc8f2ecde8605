"""The options that give a page's weight."""

import re
from collections.abc import Callable

import click

PREFIXES = "kmg"


def _size(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,12}\.?\d*|\.\d+)\s*(?:([kmg])(i?)b?|b)", text.strip().lower())
    if not match or not float(match[1]):
        raise click.BadParameter(f"{text!r} is not a size. Write it with a unit, like 22kB or 1.5MB.")
    power = PREFIXES.index(match[2]) + 1 if match[2] else 0
    return float(float(match[1]) * (1024 if match[3] else 1000) ** power)


def weight_options(command: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.option(
            "--page-size", metavar="SIZE", callback=_size, help="All that a page view downloads, like 2MB."
        ),
        click.option(
            "--html-size", metavar="SIZE", callback=_size, help="Its HTML, as sent.  [default: 22kB]"
        ),
        click.option(
            "--page-files", metavar="N", type=click.IntRange(0, 10_000), help="Its files.  [default: 50]"
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command
