"""A simulation as figures, a table and an HTML page."""

from dataclasses import asdict
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidegate.model.simulate.simulation import PERCENTS, Simulation
from tidegate.text.plots import Line, line_plot
from tidegate.text.units import format_duration

PLOT_POINTS = 500
# The close-up shows this long before and after the worst minute.
BEFORE_SECONDS, AFTER_SECONDS = 20 * 60, 60 * 60
PLOTTED = ("classic", "target_tracking_10s", "tidegate")


def figures(simulation: Simulation) -> dict[str, Any]:
    return {
        "simulated": True,
        "hours": simulation.hours,
        "requests": int(simulation.traffic.arrivals.sum()),
        "node_rate": simulation.traffic.node_rate,
        "fixed_nodes": simulation.fixed_nodes,
        "delay_seconds": asdict(simulation.delays),
        "weight": simulation.network and asdict(simulation.network.weight),
        "network": simulation.network and simulation.network.as_json(),
        "warnings": simulation.warnings,
        "policies": {
            name: {
                "unserved_share": result.performance.unserved_share,
                "latency_seconds": {
                    f"p{percent}": value for percent, value in result.latency_seconds.items()
                },
                "node_hours": result.performance.node_hours,
                "dollars": result.dollars,
                "size_changes": result.performance.size_changes,
            }
            for name, result in simulation.results.items()
        },
    }


def summary(simulation: Simulation) -> str:
    delays, network = simulation.delays, simulation.network
    simulated = (
        f"Simulated: {int(simulation.traffic.arrivals.sum()):,} requests over {simulation.hours:,.1f} hours. "
        f"A node serves {simulation.traffic.node_rate:g} a second, and starts in {delays.warm_boot} s "
        f"from the warm pool or {delays.cold_boot} s cold. "
        f"The fixed fleet has {simulation.fixed_nodes}, and the others at most {simulation.max_nodes}. "
        "Dollars are for the nodes alone."
    )
    sizes = (
        f"{network.weight} {network}"
        if network
        else "Add --page-size to see whether the network binds first."
    )
    return "\n\n".join([simulated, sizes, *simulation.warnings])


def table(simulation: Simulation) -> list[list[str]]:
    rows = [
        ["POLICY", "UNSERVED", *(f"P{percent}" for percent in PERCENTS), "NODE-HOURS", "DOLLARS", "CHANGES"]
    ]
    for name, result in simulation.results.items():
        performance, latencies = result.performance, map(format_duration, result.latency_seconds.values())
        costs = (f"{performance.node_hours:,.1f}", f"{result.dollars:,.2f}", f"{performance.size_changes:,}")
        rows.append([name, f"{performance.unserved_share:.3%}", *latencies, *costs])
    return rows


def fleet_plot(simulation: Simulation, start: int, end: int, title: str) -> str:
    unit, seconds = ("Hours", 3600) if end - start > 4 * 3600 else ("Minutes", 60)
    width = max(10, -(-(end - start) // PLOT_POINTS))

    def line(label: str, values: NDArray[Any], dashed: bool = False) -> Line:
        means = _means(values[start:end], width)
        return Line(label, [(number * width / seconds, mean) for number, mean in enumerate(means)], dashed)

    lines = [line(name, simulation.results[name].performance.serving) for name in PLOTTED]
    lines += [line("demand", simulation.traffic.arrivals / simulation.traffic.node_rate, dashed=True)]
    return line_plot(lines, title=f"{title} (simulated)", x_label=unit, y_label="Nodes serving")


def close_up(simulation: Simulation) -> str:
    traffic, lost = simulation.traffic, simulation.results["classic"].performance.unserved
    worst = 60 * int(np.argmax(_means(lost if lost.any() else traffic.arrivals, 60)))
    end = min(worst + AFTER_SECONDS, len(traffic.arrivals))
    return fleet_plot(simulation, max(0, worst - BEFORE_SECONDS), end, "Around the worst minute")


def page(simulation: Simulation, name: str) -> str:
    seconds = len(simulation.traffic.arrivals)
    width = -(-seconds // PLOT_POINTS)
    totals = {
        policy: np.cumsum(simulation.results[policy].performance.unserved)[::width] for policy in PLOTTED
    }
    losses = [
        Line(policy, [(number * width / 3600, total) for number, total in enumerate(lost.tolist())])
        for policy, lost in totals.items()
    ]
    plots = [
        fleet_plot(simulation, 0, seconds, "The whole trace"),
        close_up(simulation),
        line_plot(losses, title="Unserved requests so far (simulated)", x_label="Hours", y_label="Requests"),
    ]
    head, *rows = table(simulation)
    html = [_row("th", head), *(_row("td", row) for row in rows)]
    return Template(Path(__file__).with_name("simulation.html").read_text()).substitute(
        name=escape(name), summary=escape(summary(simulation)), rows="\n".join(html), plots="\n".join(plots)
    )


def _row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _means(values: NDArray[Any], width: int) -> list[float]:
    starts = np.arange(0, len(values), width)
    return list((np.add.reduceat(values, starts) / np.diff([*starts, len(values)])).tolist())
