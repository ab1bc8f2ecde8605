"""`tidegate load`."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tidegate.cli.progress import steps
from tidegate.cli.shared import FILE, PATH, as_json_option, parse_rate
from tidegate.contract.errors import TidegateError
from tidegate.text.files import read_text, write_text
from tidegate.text.units import format_duration, format_rate, parse_duration, parse_sla

if TYPE_CHECKING:
    from tidegate.ops.load.engine import OnReply
    from tidegate.ops.load.result import Result

RATE = 10
SECONDS = 10
PROGRESS_SECONDS = 5


@click.command()
@click.argument("named", metavar="URL...", nargs=-1)
@click.option("--urls", "url_file", type=FILE, help="More URLs, one a line. All are requested in turn.")
@click.option("--page", is_flag=True, help="Load each URL with its files. Rates and latencies are of views.")
@click.option("--rate", metavar="N", callback=parse_rate, help=f"Requests a second.  [default: {RATE}]")
@click.option("--duration", metavar="TIME", help=f"Of the run, or of each --sla step.  [default: {SECONDS}s]")
@click.option(
    "--arrivals",
    type=click.Choice(["constant", "poisson"], case_sensitive=False),
    help="Evenly spaced, or at random like visitors.  [default: constant]",
)
@click.option(
    "--ramp-to", metavar="N", callback=parse_rate, help="The rate at the end; with --sla, the most to try."
)
@click.option(
    "--trace", type=PATH, multiple=True, help="Replay CSVs or access logs, fitted to --duration and --rate."
)
@click.option("--header", "-H", "header_lines", metavar="'K: V'", multiple=True, help="Send this header.")
@click.option(
    "--timeout", metavar="TIME", help="When a request fails.  [default: 10s, or twice the SLA if more]"
)
@click.option("--seed", default=1, show_default=True, help="For random arrivals.")
@click.option("--sla", metavar="'p99<500ms'", help="Find the highest rate that meets this.")
@click.option("--plot", type=FILE, metavar="FILE.svg", help="With --sla, draw the saturation curve here.")
@as_json_option
def load(
    named: tuple[str, ...],
    url_file: Path | None,
    page: bool,
    rate: float | None,
    duration: str | None,
    arrivals: str | None,
    ramp_to: float | None,
    trace: tuple[Path, ...],
    header_lines: tuple[str, ...],
    timeout: str | None,
    seed: int,
    sla: str | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Load a site of yours, and measure its latency.

    Requests go out on time whether or not earlier ones were answered, and latency counts from that time.
    Fails if no request succeeds, or if no rate meets --sla. Ctrl-C prints what was measured.

    \b
    Examples:
      tidegate load http://localhost:8080/ --rate 200 --duration 30s
      tidegate load --page http://localhost:8080/ --rate 20
      tidegate load http://localhost:8080/ --sla 'p99<500ms' --plot curve.svg
    """
    from tidegate.ops.load import engine, page_files, report, saturation, schedule, views

    if trace and (sla is not None or arrivals or ramp_to is not None):
        raise TidegateError("--trace sets the arrivals itself. Leave out --sla, --arrivals and --ramp-to.")
    target = None if sla is None else parse_sla(sla)
    if plot:
        _check_plot(plot, bool(target))
    urls, headers = _urls(named, url_file), _headers(header_lines)
    asked_seconds = None if duration is None else parse_duration(duration, bare_seconds=True)
    max_wait = max(10, 2 * target.seconds if target else 0) if timeout is None else parse_duration(timeout)
    first_rate, seconds = RATE if rate is None else rate, asked_seconds or SECONDS
    random_seed = seed if arrivals == "poisson" else None

    pages = [page_files.find(url, headers, max_wait) for url in urls] if page else []
    send = partial(views.run, pages) if page else partial(engine.run, urls)

    with steps() as progress:
        if target:
            max_rate = schedule.MAX_RATE if ramp_to is None else ramp_to
            if not 0 < first_rate <= max_rate:
                raise TidegateError(f"--sla starts at --rate, which must be above 0 and up to {max_rate:g}.")

            def run_at(rate: float, on_reply: "OnReply") -> "Result":
                times = schedule.from_rates(rate, rate, seconds, random_seed).send_times
                progress(f"Trying {format_rate(rate)} for {format_duration(seconds)}")
                return send(times, headers=headers, timeout=max_wait, on_reply=on_reply)

            curve = saturation.search(run_at, target, first_rate, min(max_rate, schedule.MAX_RATE), seconds)
            figures, lines = curve.as_json(), report.curve_lines(curve)
            if page and curve.best:
                lines += report.weight_lines(curve.best.result)
            passed, interrupted = bool(curve.best), curve.interrupted
        else:
            times, seconds = (
                schedule.from_trace(trace, rate, asked_seconds, seed)
                if trace
                else schedule.from_rates(
                    first_rate, first_rate if ramp_to is None else ramp_to, seconds, random_seed
                )
            )
            progress(f"Sending for {format_duration(seconds)}")
            result = send(times, headers=headers, timeout=max_wait, on_reply=_tally(progress))
            figures, lines = result.as_json(seconds), report.run_lines(result, seconds, of_views=page)
            passed, interrupted = bool(result.ok), result.interrupted

    settings = {"arrivals": "trace" if trace else arrivals or "constant"}
    if page:
        figures["pages"] = [each._asdict() for each in pages]
        lines = report.page_lines(pages) + lines
    click.echo(json.dumps(settings | figures, indent=2) if as_json else "\n".join(lines).rstrip())
    if plot:
        write_text(plot, report.curve_plot(curve, of_views=page))
    raise click.exceptions.Exit(130 if interrupted else int(not passed))


def _urls(named: tuple[str, ...], url_file: Path | None) -> list[str]:
    from tidegate.ops.load.request import prepare

    places = [("", url.strip()) for url in named]
    for number, line in enumerate(map(str.strip, read_text(url_file).split("\n") if url_file else []), 1):
        if line and not line.startswith("#"):
            places.append((f"{url_file}:{number}: ", line))
    if not places:
        raise TidegateError("There is no URL to load. Name one, like http://localhost:8080/.")
    for place, url in places:
        if "\ufffd" in url:
            raise TidegateError(f"{place}this is not UTF-8 text. Save the file as UTF-8.")
        try:
            prepare(url, {})
        except TidegateError as error:
            raise TidegateError(f"{place}{error}") from None
    return [url for _, url in places]


def _headers(lines: tuple[str, ...]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for line in lines:
        name, colon, value = map(str.strip, line.partition(":"))
        if not colon:
            raise TidegateError(f"{line!r} is not a header. Write it as 'Name: value'.")
        name = name.title()
        joint = "; " if name == "Cookie" else ", "
        headers[name] = headers[name] + joint + value if name in headers else value
    return headers


def _check_plot(plot: Path, has_sla: bool) -> None:
    if not has_sla:
        raise TidegateError("--plot draws the saturation curve. Add --sla, like --sla 'p99<500ms'.")
    if plot.suffix.lower() != ".svg":
        raise TidegateError(f"{plot}: the plot is an SVG. End its name with .svg.")
    if not plot.parent.is_dir():
        raise TidegateError(f"{plot}: there is no folder {plot.parent}. Make it first.")


def _tally(progress: Callable[[str], None]) -> "OnReply":
    from tidegate.ops.load.result import is_ok

    done = failed = 0
    next_report = float(PROGRESS_SECONDS)

    def on_reply(due: float, latency: float, status: int) -> None:
        nonlocal done, failed, next_report
        done += 1
        failed += not is_ok(status)
        if due + latency >= next_report:
            next_report = due + latency + PROGRESS_SECONDS
            progress(f"{done:,} requests, {failed:,} failed")

    return on_reply
