"""Shows a run or a saturation curve to a person."""

import math

from tidegate.ops.load.page_files import Page
from tidegate.ops.load.result import Result
from tidegate.ops.load.saturation import Curve, Step
from tidegate.text.plots import Line, line_plot
from tidegate.text.table import aligned
from tidegate.text.units import format_duration, format_rate

BAR_WIDTH = 20


def page_lines(pages: list[Page]) -> list[str]:
    return [
        f"{page.url} has {len(page.files):,} files, and {len(page.left_out):,} on other origins are left out."
        for page in pages
    ]


def weight_lines(result: Result) -> list[str]:
    return [f"Weight:    {result.ok_bytes / result.ok:,.0f} bytes a view"] if result.ok else []


def run_lines(result: Result, planned_seconds: float, *, of_views: bool = False) -> list[str]:
    figures = result.as_json(planned_seconds)
    label = "Views:" if of_views else "Requests:"
    lines = [
        f"{label:11}{result.requests:,} in {format_duration(figures['seconds'])}, "
        f"offered at {format_rate(figures['offered_rate'])}",
        f"Succeeded: {result.ok:,}, at {format_rate(figures['ok_rate'])}",
        f"Failed:    {result.failed:,}",
        f"Outcomes:  {_outcomes(result)}",
        *(weight_lines(result) if of_views else []),
    ]
    columns = {"ALL": result.latency.summary(), "SUCCEEDED": result.failed and result.ok_latency.summary()}
    if shown := {name: column for name, column in columns.items() if column}:
        rows = [(key, *(format_duration(column[key]) for column in shown.values())) for key in shown["ALL"]]
        lines += ["", *aligned([("LATENCY", *shown), *rows]), ""]
    if result.resent:
        lines.append(f"{result.resent:,} were sent again, as the server closed a kept connection.")
    if result.interrupted:
        lines.append(f"Stopped early. Requests still waiting, and not counted: {result.unfinished:,}.")
    return lines + _generator_lines(result.generator_limit)


def curve_lines(curve: Curve) -> list[str]:
    heading = (
        "RATE",
        "SUCCEEDED",
        "FAILED",
        "MEDIAN",
        f"P{curve.sla.percentile:g}",
        f"{'SLA ':>{BAR_WIDTH}}|",
        "",
    )
    lines = [*aligned([heading, *(_step_row(step, curve.sla.seconds) for step in curve.steps)]), ""]
    if curve.interrupted:
        lines.append("Stopped early. The unfinished step is left out.")
    if curve.best:
        lines.append(f"Highest rate that met {curve.sla}: {format_rate(curve.best.rate)}")
        if not curve.first_miss:
            lines.append("No rate tried missed it, so the server may take more.")
    elif curve.steps:
        lowest = curve.steps[0]
        lines.append(f"No rate met {curve.sla}. At {format_rate(lowest.rate)}: {_outcomes(lowest.result)}.")
    return lines + _generator_lines(curve.generator_limit)


def curve_plot(curve: Curve, *, of_views: bool = False) -> str:
    def line(label: str, percent: float) -> Line:
        points = [(step.rate, 1000 * step.result.ok_latency.percentile(percent)) for step in curve.steps]
        return Line(f"{label} of successful requests", points, dots=True)

    limit = 1000 * curve.sla.seconds
    lines = [
        line(f"p{curve.sla.percentile:g}", curve.sla.percentile),
        line("median", 50),
        Line(f"SLA: {curve.sla}", [(0, limit), *((step.rate, limit) for step in curve.steps)], dashed=True),
    ]
    if missed := [(step.rate, limit) for step in curve.steps if step.miss]:
        lines.append(Line("rates that missed it", missed, dots=True))
    title = f"Highest rate: {format_rate(curve.best.rate)}" if curve.best else "No rate met the SLA"
    title += " (the generator was the limit)" if curve.generator_limit else ""
    x_label = "Views a second" if of_views else "Requests a second"
    return line_plot(lines, title=title, x_label=x_label, y_label="Latency, ms", log_y=True)


def _step_row(step: Step, limit: float) -> tuple[str, ...]:
    result = step.result
    bar = "#" * math.ceil(min(1.25, step.latency / limit) * BAR_WIDTH)
    median = result.ok_latency.percentile(50, among=result.requests)
    return (
        format_rate(step.rate),
        f"{result.ok:,}",
        f"{result.failed:,}",
        *("-" if math.isinf(seconds) else format_duration(seconds) for seconds in (median, step.latency)),
        f"{bar[:BAR_WIDTH]:{BAR_WIDTH}}|{bar[BAR_WIDTH:]}",
        step.miss or "met",
    )


def _outcomes(result: Result) -> str:
    outcomes = [*sorted(result.statuses.items()), *result.errors.most_common()]
    return ", ".join(f"{outcome} ({count:,})" for outcome, count in outcomes) or "none"


def _generator_lines(limit: str | None) -> list[str]:
    if not limit:
        return []
    return [f"The generator was the limit: {limit}.", "The server may do better. Use idler or more machines."]
