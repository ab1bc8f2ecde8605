"""An Auto Scaling group in simulated time, which counts in seconds from the trace's start."""

import math
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from tidegate.config.fleet import Fleet
from tidegate.contract.timeouts import DEFAULT_REQUEST_SECONDS, Timeouts
from tidegate.model.simulate.aws_policies import Group


@dataclass(frozen=True)
class Delays:
    """In seconds, and the same for every policy."""

    # From the call that grows the group until the node takes requests.
    cold_boot: int = 100
    warm_boot: int = 40
    # From the end of a metric's period until an alarm sees it.
    minute_metric_lag: int = 60
    fast_metric_lag: int = 10
    # From an overloaded node's sample until the decider's call.
    decider: int = 1
    drain: int = Timeouts(DEFAULT_REQUEST_SECONDS).balancer
    stop: int = 30


class Run(NamedTuple):
    """One instance's time from a start to a stop, and within it, in service."""

    started_at: float
    ready_at: float
    left_at: float
    stopped_at: float
    instance: int


class SimulatedGroup:
    def __init__(self, config: Fleet, delays: Delays, nodes: int, prepared: int, warmup: int) -> None:
        self._config, self._delays, self._warmup = config, delays, warmup
        # For each node that is wanted: when it was asked for, when it serves, and its instance.
        self._instances = count()
        self._nodes = [(0.0, -math.inf, next(self._instances)) for _ in range(nodes)]
        # When each node of the warm pool has stopped, and its instance.
        self._pool = [(-math.inf, next(self._instances)) for _ in range(prepared - nodes)]
        self.prepared, self._terminating_until = prepared, -math.inf
        self.last_ready_at = -math.inf
        # Of the nodes that have left.
        self.runs: list[Run] = []
        self.changes: list[tuple[float, int]] = [(0, nodes)]

    @property
    def desired(self) -> int:
        return len(self._nodes)

    def serving(self, now: float) -> int:
        return (
            len(self._nodes)
            if now >= self.last_ready_at
            else sum(ready <= now for _, ready, _ in self._nodes)
        )

    def view(self, now: float) -> Group:
        return Group(self.desired, self.serving(now - self._warmup), now < self._terminating_until)

    def resize(self, now: float, desired: int) -> None:
        desired = min(max(desired, self._config.min_nodes), self._config.max_nodes)
        if desired == self.desired:
            return
        while self.desired < desired:
            is_warm = bool(self._pool) and self._pool[0][0] <= now
            instance = self._pool[0][1] if is_warm else next(self._instances)
            del self._pool[:1]
            boot = self._delays.warm_boot if is_warm else self._delays.cold_boot
            self._nodes.append((now, now + boot, instance))
        while self.desired > desired:
            self._terminating_until = now + self._delays.drain
            self._remove(now, self._terminating_until)
            if self.desired + len(self._pool) < self.prepared:
                self._pool.append((self._terminating_until + self._delays.stop, self.runs[-1].instance))
        self.last_ready_at = max(ready for _, ready, _ in self._nodes)
        self.changes.append((now, desired))

    def close(self, end: float) -> None:
        while self._nodes:
            self._remove(end, end)

    def _remove(self, now: float, billed_until: float) -> None:
        asked_at, ready_at, instance = self._nodes.pop()
        self.runs.append(Run(asked_at, max(0, min(ready_at, now)), now, billed_until, instance))
