"""`tidegate run`."""

import base64
import re
import shutil
import sys
from typing import TYPE_CHECKING, Any

import click

from tidegate.cli.target import on_a_fleet

if TYPE_CHECKING:
    from tidegate.ops.deployment import Deployment

NO_TERMINAL = (
    "{} wanted a terminal or input, and `tidegate run` has no terminal. Give its answers as options, such as "
    "--yes or --noinput, or pipe them to `tidegate run --stdin`. For a shell, use Session Manager."
)
# How a program that checks for a terminal, and so never reads, says that it has none.
ASKS_FOR_TERMINAL = re.compile(rb"\b(no|not|non|needs?|requires?)\b.{0,40}\b(tty|a terminal)\b", re.I)
TAIL_BYTES = 300


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option("--stdin", "has_input", is_flag=True, help="Send standard input to the command.")
@on_a_fleet
def run(deployment: "Deployment", command: tuple[str, ...], has_input: bool) -> None:
    """Run a command once, on one node, and exit with its status.

    It runs as the app's user, in site/, with the app's variables and no shell or terminal.

    \b
    Example:
      tidegate run --env prod -- wp plugin list
    """
    tail = bytearray()

    def show(output: dict[str, Any]) -> None:
        for name, encoded in output.items():
            data = base64.b64decode(encoded)
            click.echo(data, nl=False, err=name == "stderr")
            tail[:] = (tail + data)[-TAIL_BYTES:]

    with deployment.task() as task:
        if has_input:
            if sys.stdin.isatty():
                click.echo("Type all of the input, and then Ctrl-D to start the command.", err=True)
            with task.streams.write("input") as stream:
                shutil.copyfileobj(sys.stdin.buffer, stream)
        result = task.run("command", {"command": command, "has_input": has_input}, print, show)
    if result.get("wanted_input") or ASKS_FOR_TERMINAL.search(tail):
        click.echo(NO_TERMINAL.format(command[0]), err=True)
    sys.exit(result["status"])
