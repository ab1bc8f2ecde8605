"""`tidegate cost`."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from tidegate.cli.page_weight import weight_options
from tidegate.cli.progress import steps
from tidegate.cli.shared import PATH, as_json_option
from tidegate.contract.errors import TidegateError


def _amount(_: click.Context, __: click.Parameter, number: float | None) -> float | None:
    if number is not None and not 0.01 <= number <= 1e6:
        raise click.BadParameter("give a number from 0.01 to 1,000,000.")
    return number


@click.command()
@click.option("--env", metavar="NAME", help="The environment to price.")
@click.option("--trace", "traces", type=PATH, multiple=True, help="A CSV, an access log or a folder of them.")
@click.option(
    "--time-zone", metavar="ZONE", help="For the trace's times that have no offset.  [default: UTC]"
)
@click.option("--peak-nodes", type=float, callback=_amount, help="Scale the trace: its peak needs this many.")
@click.option("--node-rate", type=float, callback=_amount, help="Pages a second that one node can serve.")
@click.option(
    "--database-gb", type=float, callback=_amount, help="One backup's DATABASE size.  [default: 0.1]"
)
@click.option("--uploads-gb", type=float, callback=_amount, help="Its UPLOADS size.  [default: 5]")
@weight_options
@click.option("--prices", "price_file", type=PATH, help="Your own price file.")
@click.option("--print-prices", is_flag=True, help="Print the built-in price file, and stop.")
@as_json_option
def cost(
    env: str | None,
    traces: tuple[Path, ...],
    time_zone: str | None,
    peak_nodes: float | None,
    node_rate: float | None,
    page_size: float | None,
    html_size: float | None,
    page_files: int | None,
    price_file: Path | None,
    print_prices: bool,
    as_json: bool,
    **sizes: float | None,
) -> None:
    """Price a month of the site, idle and under a trace.

    Prices the synthesized template, with no AWS account, and names what it cannot price.

    \b
    Examples:
      tidegate cost --env prod --trace access.log --node-rate 80
      tidegate cost --trace views.csv --page-size 2MB
      tidegate cost --print-prices > prices.toml && tidegate cost --prices prices.toml
    """
    from tidegate.model.prices import BUILT_IN, load_prices
    from tidegate.model.weight import given_weight

    if print_prices:
        click.echo(BUILT_IN.read_text(encoding="utf-8"), nl=False)
        return
    weight = given_weight(page_size, html_size, page_files)
    if not traces and (peak_nodes or node_rate or time_zone or weight):
        raise TidegateError(
            "--peak-nodes, --node-rate, --page-size and --time-zone describe a trace. Add --trace FILE."
        )

    from tidegate.config import load_project
    from tidegate.model.cost import usage
    from tidegate.model.cost.bill import bill
    from tidegate.model.cost.report import Report
    from tidegate.model.traces.reader import read_trace
    from tidegate.project.assembly import read_stacks
    from tidegate.project.synth import synth

    project, prices = load_project(Path.cwd()), load_prices(price_file)
    env = project.choose(env)
    site, busy = project.environments[env], None
    with steps() as progress, tempfile.TemporaryDirectory() as outdir:
        if traces:
            progress("Reading the trace")
            trace = read_trace(traces, time_zone)
            progress("Simulating it")
            busy = usage.under(trace, site, prices, node_rate, peak_nodes, weight)
        progress(f"Synthesizing {env}")
        synth(project.root, env, Path(outdir))
        stacks = read_stacks(Path(outdir))
    given: dict[str, Any] = {name: size for name, size in sizes.items() if size}
    idle = bill(stacks, site, prices, replace(usage.idle(site), **given))
    under_trace = bill(stacks, site, prices, replace(busy, **given)) if busy else None
    report = Report(env, site.region, prices, idle, under_trace)
    click.echo(json.dumps(report.as_json(), indent=2) if as_json else report.as_text())
