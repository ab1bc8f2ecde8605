"""What a policy's fleet did to the traffic: the requests that it lost, and how long the rest took."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tidegate.model.simulate.group import SimulatedGroup
from tidegate.model.simulate.replay import Traffic

# The gate holds about this much work before it refuses: more in a burst, less in a standing queue.
QUEUE_SECONDS = 1
OVERLOAD_WAIT_SECONDS = 0.3
CORES = 2
LOAD_BINS = 200


@dataclass(frozen=True)
class FleetPerformance:
    serving: NDArray[np.int64]
    unserved: NDArray[np.float64]
    unserved_share: float
    node_hours: float
    size_changes: int


def measure(traffic: Traffic, group: SimulatedGroup) -> FleetPerformance:
    seconds = len(traffic.arrivals)
    steps = np.zeros(seconds + 1, dtype=np.int64)
    spans = [(run.ready_at, run.left_at) for run in group.runs]
    starts, ends = np.minimum(np.ceil(spans), seconds).astype(np.int64).T
    np.add.at(steps, starts, 1)
    np.add.at(steps, ends, -1)
    serving = np.cumsum(steps[:-1])
    unserved = _overflow(
        traffic.arrivals - serving * traffic.node_rate, serving * traffic.node_rate * QUEUE_SECONDS
    )
    share = float(unserved.sum() / max(1, traffic.arrivals.sum()))
    node_hours = sum(run.stopped_at - run.started_at for run in group.runs) / 3600
    return FleetPerformance(serving, unserved, share, node_hours, len(group.changes) - 1)


def _overflow(excess: NDArray[np.float64], room: NDArray[np.float64]) -> NDArray[np.float64]:
    """Runs a bounded queue through only the seconds in which it is not empty."""
    lost, resumes_at = np.zeros(len(excess)), 0
    for second in np.flatnonzero(excess > 0).tolist():
        if second < resumes_at:
            continue
        backlog = 0.0
        while second < len(excess) and (backlog := backlog + excess.item(second)) > 0:
            if backlog > (limit := room.item(second)):
                lost[second], backlog = backlog - limit, limit
            second += 1
        resumes_at = second
    return lost


def latency_percentiles(
    traffic: Traffic, result: FleetPerformance, percents: tuple[int, ...]
) -> dict[int, float]:
    """Of the requests served, in seconds.

    Within a second, response times are taken as exponential. Their mean is M/M/c's for one node of two
    cores, service / (1 - load^2), up to what the gate lets a request wait.
    """
    load = np.minimum(traffic.arrivals / (result.serving * traffic.node_rate), 1)
    weights = np.bincount(
        (load * LOAD_BINS).astype(np.int64), traffic.arrivals - result.unserved, LOAD_BINS + 1
    )
    service = CORES / traffic.node_rate
    loads = np.arange(LOAD_BINS + 1) / (LOAD_BINS + 1)
    means = np.minimum(service / (1 - loads**CORES), service + OVERLOAD_WAIT_SECONDS)
    times = np.geomspace(service / 100, 20 * means.max(), 2000)
    below = 1 - np.exp(-times[:, None] / means) @ weights / max(1, weights.sum())
    return {percent: float(np.interp(percent / 100, below, times)) for percent in percents}
