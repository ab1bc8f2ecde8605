"""`tidegate purge`."""

import json
from typing import TYPE_CHECKING

import click

from tidegate.cli.shared import as_json_option
from tidegate.cli.target import on_a_fleet

if TYPE_CHECKING:
    from tidegate.ops.deployment import Deployment


@click.command()
@click.argument("url", required=False)
@as_json_option
@on_a_fleet
def purge(deployment: "Deployment", url: str | None, as_json: bool) -> None:
    """Remove one page or file from the caches, or all of them.

    URL is a whole URL or a path. Its page goes with every query string and variant.
    Files leave CloudFront a few seconds later. With no URL, WordPress's
    object cache is emptied too.

    \b
    Example:
      tidegate purge --env prod https://example.com/about/
    """
    from tidegate.ops.purge import purge

    name = purge(deployment, url)
    what = "every page" if url is None else name
    click.echo(json.dumps({"purged": name}) if as_json else f"Purged {what}.")
