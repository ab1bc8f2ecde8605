"""Shows a plan as JSON, as text, and as a page of plots."""

import html
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tidegate.model.network import Network
from tidegate.model.plan.cascade import Cascade
from tidegate.model.plan.queues import Queue
from tidegate.model.plan.sizing import out_of_reach, queue_bound
from tidegate.text.plots import Line, line_plot
from tidegate.text.table import aligned
from tidegate.text.units import Sla, format_duration, format_rate

COMPARED_LOAD = 0.8
TIGHT_LOAD = 0.9
MIN_SHARE = 1e-6
REMEDIES = {
    "gate": "Raise --queue, or add workers.",
    "pool": "Add workers.",
    "cpu": "Add nodes, or use larger ones.",
    "nodes": "Add nodes: each would get more than was measured.",
    "database": "More nodes will not help: use a larger database, or cache more.",
}


@dataclass(frozen=True)
class Plan:
    cascade: Cascade
    sla: Sla | None
    network: Network | None = None
    # Page views a second, with those that the cache answers.
    views: float = 0

    @property
    def missed(self) -> bool:
        return self.sla is not None and not self.cascade.meets(self.sla)

    @cached_property
    def needed_bound(self) -> int | None:
        return queue_bound(self.cascade, self.sla)

    def as_json(self) -> dict[str, Any]:
        """A figure that grows without end is null."""
        cascade, pool, sla = self.cascade, self.cascade.pool, self.sla
        return {
            "model": pool.kendall,
            "rate": pool.rate,
            "service_seconds": cascade.work.service_seconds,
            "spread": pool.spread,
            "workers": cascade.workers,
            "nodes": cascade.nodes,
            "queue": cascade.bound,
            "queue_bound": self.needed_bound,
            "overloaded": cascade.overloaded,
            "bottleneck": cascade.bottleneck,
            "network": self.network and self.network.as_json(),
            "utilization": pool.load,
            "capacity": cascade.capacity,
            "throughput": pool.throughput,
            "wait_probability": pool.wait_probability,
            "refused_share": pool.refused_share,
            "mean_wait_seconds": _finite(pool.mean_wait),
            "latency_seconds": {name: _finite(seconds) for name, seconds in self._latencies().items()},
            "mean_waiting": _finite(pool.throughput * pool.mean_wait),
            "mean_in_system": _finite(pool.throughput * cascade.mean_latency),
            "sla": sla and {"percentile": sla.percentile, "seconds": sla.seconds, "met": not self.missed},
            "stages": [
                {"name": name, "servers": servers, "utilization": load, "mean_wait_seconds": _finite(wait)}
                for name, servers, load, wait in self._stages()
            ],
        }

    def lines(self) -> list[str]:
        cascade, pool = self.cascade, self.cascade.pool
        service = format_duration(cascade.work.service_seconds)
        rows = [
            ("Model:", f"{pool.kendall}, at {format_rate(pool.rate)} and {service} a request"),
            ("Workers:", f"{cascade.workers:,}, which can serve up to {format_rate(cascade.capacity)}"),
            ("Nodes:", f"{cascade.nodes:,}"),
        ]
        if self.needed_bound is not None:
            rows.append(("Queue bound:", f"{self.needed_bound:,} places are enough"))
        if cascade.bound is not None:
            rows.append(("Refused:", f"{_percent(pool.refused_share)}, with {cascade.bound:,} places"))
        if not pool.endless:
            times = ", ".join(f"{name} {format_duration(each)}" for name, each in self._latencies().items())
            law = f"{format_rate(pool.throughput)} x {format_duration(cascade.mean_latency)}"
            rows += [
                ("Must wait:", f"{_percent(pool.wait_probability)} of requests served"),
                ("Latency:", times),
                ("In flight:", f"{pool.throughput * cascade.mean_latency:,.1f} = {law} (Little's law)"),
            ]
        if self.sla:
            rows.append(("SLA:", f"{self.sla} is {'missed' if self.missed else 'met'}"))
        stages = [
            (
                name,
                "-" if servers is None else f"{servers:,}",
                "-" if load is None else _percent(load),
                "endless" if math.isinf(wait) else format_duration(wait) if wait >= 1e-6 else "-",
            )
            for name, servers, load, wait in self._stages()
        ]
        verdict = f"Bottleneck: {cascade.bottleneck}."
        if cascade.overloaded:
            fate = "the queue grows without end" if pool.endless else "the excess is refused"
            verdict = f"This system is overloaded: {fate}. {verdict}"
        if self.sla and (reason := out_of_reach(cascade.work, self.sla)):
            verdict += f" {reason}"
        elif cascade.overloaded or self.missed:
            verdict += f" {REMEDIES[cascade.bottleneck]}"
        elif pool.rate > TIGHT_LOAD * cascade.capacity:
            spare = _percent(cascade.capacity / pool.rate - 1)
            verdict += f" {spare} more traffic would overload it: for a margin, plan for a higher --rate."
        return [
            *aligned([*rows]),
            "",
            *aligned([("STAGE", "SERVERS", "LOAD", "MEAN WAIT"), *stages]),
            "",
            verdict,
            *self._network_lines(),
        ]

    def _network_lines(self) -> list[str]:
        if not (network := self.network):
            return []
        behind, direct = (
            math.ceil(self.views / network.views(has_cloudfront)) for has_cloudfront in (True, False)
        )
        nodes = f"Nodes that the bytes fill: {behind:,} with CloudFront, and {direct:,} without."
        return ["", str(network), nodes]

    def page(self) -> str:
        plots = "".join(f"<p>{svg}</p>" for svg in (self._saturation(), self._refusals(), self._sharing()))
        text = html.escape("\n".join(self.lines()))
        return (
            '<!doctype html><html lang="en"><meta charset="utf-8"><title>Capacity plan</title>'
            "<style>body{font-family:sans-serif;max-width:760px;margin:2em auto}svg{max-width:100%}"
            f"pre{{white-space:pre-wrap}}</style><h1>Capacity plan</h1><pre>{text}</pre>{plots}</html>\n"
        )

    def _latencies(self) -> dict[str, float]:
        percents = sorted({50, 95, 99, self.sla.percentile if self.sla else 99})
        latency = self.cascade.latency
        return {"mean": self.cascade.mean_latency} | {f"p{p:g}": latency.percentile(p) for p in percents}

    def _stages(self) -> list[tuple[str, int | None, float | None, float]]:
        cascade = self.cascade
        servers = {"pool": cascade.workers} | {name: queue.servers for name, queue in cascade.inner.items()}
        servers |= {"nodes": cascade.nodes} if cascade.work.node_rate else {}
        stages = [
            (name, n, cascade.loads[name], cascade.inner_waits.get(name, 0)) for name, n in servers.items()
        ]
        return [("gate", None, None, cascade.pool.mean_wait), *stages]

    def _saturation(self) -> str:
        cascade, percent = self.cascade, self.sla.percentile if self.sla else 99
        # Closer together near the capacity, where the curve bends.
        rates = cascade.capacity * (1 - np.geomspace(0.98, 0.05 / math.sqrt(cascade.workers), 30))
        tried = {rate: replace(cascade, work=replace(cascade.work, rate=rate)) for rate in rates.tolist()}
        tail = [(rate, 1000 * each.latency.percentile(percent)) for rate, each in tried.items()]
        mean = [(rate, 1000 * each.mean_latency) for rate, each in tried.items()]
        lines = [
            Line(f"p{percent:g}", tail),
            Line("mean", mean),
            Line("your rate", [(cascade.work.rate, ms) for _, ms in (mean[0], tail[-1])], dashed=True),
        ]
        if self.sla:
            limit = 1000 * self.sla.seconds
            lines.append(Line(f"SLA: {self.sla}", [(0, limit), (cascade.capacity, limit)], dashed=True))
        title = f"Saturation curve of {cascade.pool.kendall}"
        return line_plot(lines, title=title, x_label="Requests a second", y_label="Latency, ms", log_y=True)

    def _refusals(self) -> str:
        pool = self.cascade.pool
        max_bound = max(20, 2 * (self.needed_bound or pool.servers), pool.bound or 0)
        bounds = np.unique(np.linspace(0, max_bound, 41).astype(int)).tolist()
        lines = []
        for label, rate in (("at your rate", pool.rate), ("at 25% more", 1.25 * pool.rate)):
            at_rate = replace(self.cascade, work=replace(self.cascade.work, rate=rate)).pool
            shares = [(bound, replace(at_rate, bound=bound).refused_share) for bound in bounds]
            lines.append(Line(label, [(n, 100 * share) for n, share in shares if share >= MIN_SHARE]))
        title = "Queue bound against dropped share"
        return line_plot(lines, title=title, x_label="Places in the queue", y_label="Refused, %", log_y=True)

    def _sharing(self) -> str:
        seconds, spread = self.cascade.work.service_seconds, self.cascade.work.spread

        def mean_ms(servers: int) -> float:
            queue = Queue(COMPARED_LOAD * servers / seconds, seconds, servers, spread=spread)
            return 1000 * (queue.mean_wait + seconds)

        sizes = np.unique(np.geomspace(1, max(10, self.cascade.workers), 30).round().astype(int)).tolist()
        lines = [
            Line("one shared queue", [(n, mean_ms(n)) for n in sizes]),
            Line("random assignment, a queue each", [(n, mean_ms(1)) for n in sizes]),
        ]
        title = f"One shared queue against random assignment, at {COMPARED_LOAD:.0%} load"
        return line_plot(lines, title=title, x_label="Workers", y_label="Mean latency, ms", log_x=True)


def _finite(figure: float) -> float | None:
    return figure if math.isfinite(figure) else None


def _percent(share: float) -> str:
    return f"{share:,.1%}" if share >= 0.01 else f"{share:.4%}"
