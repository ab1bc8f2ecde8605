"""The surplus CPU that burstable instances in unlimited mode are charged for.

As the EC2 user guide has it, each instance has a balance of its own, which starts at zero and holds a day's
earnings at most. It may owe as much, and is charged each hour for the rest. What it owes when it stops or is
terminated is charged then. A stopped instance earns nothing, and keeps its credits for seven days.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tidegate.model.prices import Burstable
from tidegate.model.simulate.group import Run

HOUR, DAY = 3600, 86_400
KEPT_SECONDS = 7 * DAY


def surplus_vcpu_hours(runs: Iterable[Run], cpu: NDArray[np.float64], burst: Burstable) -> float:
    """`cpu` is a serving node's use in each second. Balances are in seconds of a whole node."""
    used, limit, charged = np.concatenate([[0], np.cumsum(cpu)]), burst.baseline * DAY, 0.0
    stopped: dict[int, tuple[float, float]] = {}
    for run in sorted(runs):
        stopped_at, balance = stopped.get(run.instance, (0, 0))
        if run.started_at - stopped_at > KEPT_SECONDS:
            balance = 0
        hours = [*range(int(run.started_at), int(run.stopped_at), HOUR), int(run.stopped_at)]
        for start, end in pairwise(hours):
            first, last = (int(min(max(at, run.ready_at), run.left_at, len(cpu))) for at in (start, end))
            balance += burst.baseline * (end - start) - (used.item(last) - used.item(first))
            charged += max(0, -limit - balance)
            balance = min(max(balance, -limit), limit)
        charged += max(0, -balance)
        stopped[run.instance] = (run.stopped_at, max(0, balance))
    return charged * burst.vcpus / HOUR
