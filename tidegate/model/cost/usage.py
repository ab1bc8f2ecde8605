"""What the fleet does in a month: idle, or under a trace."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import fmean

from tidegate.config import Site
from tidegate.control.floors import floor_at
from tidegate.model.prices import HOURS_A_MONTH, Prices
from tidegate.model.simulate.simulation import DEFAULT_NODE_RATE, simulate
from tidegate.model.traces.trace import Trace
from tidegate.model.weight import Weight

MINUTES_A_WEEK = 7 * 24 * 60


@dataclass(frozen=True)
class Usage:
    node_hours: float
    busy_node_hours: float = 0.0
    requests: float = 0.0
    unserved_share: float = 0.0
    # Those of node_hours that are above the on-demand base.
    spot_node_hours: float = 0.0
    # The site's data, for its backups. The database's is as a compressed dump.
    database_gb: float = 0.1
    uploads_gb: float = 5.0
    surplus_vcpu_hours: float = 0.0
    # Of each of the requests, which are for pages. None if unknown.
    weight: Weight | None = None
    warnings: tuple[str, ...] = ()


def idle(site: Site) -> Usage:
    """No visitors: the fewest nodes, and the floors that come every week."""
    policy = site.fleet.decider_policy() or {}
    floors = [floor for floor in policy.get("floors", []) if not floor["date"]]
    any_week = (datetime(2027, 1, 4) + timedelta(minutes=minute) for minute in range(MINUTES_A_WEEK))
    nodes = [max(site.fleet.min_nodes, floor_at(now, floors)) for now in any_week]
    return Usage(HOURS_A_MONTH * fmean(nodes), spot_node_hours=_spot_hours(site, nodes))


def under(
    trace: Trace,
    site: Site,
    prices: Prices,
    node_rate: float | None = None,
    peak_nodes: float | None = None,
    weight: Weight | None = None,
) -> Usage:
    """The trace simulated under the site's own scaling, and repeated to fill a month."""
    policy = "tidegate" if site.fleet.is_fast else "classic"
    simulation = simulate(
        trace,
        site,
        node_rate=node_rate or DEFAULT_NODE_RATE,
        peak_nodes=peak_nodes,
        policies=[policy],
        prices=prices,
        weight=weight,
    )
    result, repeats = simulation.results[policy], HOURS_A_MONTH / simulation.hours
    return Usage(
        node_hours=result.performance.node_hours * repeats,
        busy_node_hours=result.busy_node_hours * repeats,
        requests=float(simulation.traffic.arrivals.sum()) * repeats,
        unserved_share=result.performance.unserved_share,
        spot_node_hours=_spot_hours(site, result.performance.serving.tolist()),
        surplus_vcpu_hours=result.surplus_vcpu_hours * repeats,
        weight=weight or trace.weight,
        warnings=tuple(simulation.warnings),
    )


def _spot_hours(site: Site, nodes: list[int]) -> float:
    """In a month, from the nodes in service at even steps of time."""
    return HOURS_A_MONTH * fmean(max(0, count - site.fleet.on_demand_nodes) for count in nodes)
