"""`tidegate update`."""

from pathlib import Path

import click

from tidegate.cli.progress import steps


@click.command()
@click.option("--accept-changed", is_flag=True, help="Pin a file that has changed under the same version.")
def update(accept_changed: bool) -> None:
    """Pin WordPress, plugins and themes in tidegate.lock.

    \b
    Example:
      tidegate update
    """
    from tidegate.ops.update.run import update_lock

    with steps() as step:
        outcome = update_lock(Path.cwd(), accept_changed, step)
    click.echo("\n".join([*outcome.changes, *outcome.warnings]))
