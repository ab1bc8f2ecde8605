"""When a node may build a page that nobody has asked for.

The node earns CPU time at its ceiling, and everything that runs on it spends that. Warming gets only what is
left, so it stops as visitors come, and never takes the node's mean over the ceiling.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

# Shares of the whole CPU, from the EC2 user guide's table of credits. Any larger size has 40%.
BASELINES = {"nano": 0.05, "micro": 0.1, "small": 0.2, "medium": 0.2, "large": 0.3}
T2_BASELINES = {"xlarge": 0.225, "2xlarge": 0.17}
# Well under the decider's target.
MAX_CPU = 0.5
MARGIN = 0.9
# How much unused time may be saved up, and for how long others' past use holds warming back.
SAVED_SECONDS, OWED_SECONDS = 1, 5
MIN_WAIT_SECONDS, MAX_WAIT_SECONDS = 0.05, 1


@dataclass(frozen=True)
class Sample:
    """What has happened since the last step."""

    seconds: float
    cpu_seconds: float
    cores: float
    has_warmed: bool
    # Whether memcached can take a page without evicting one that is in use.
    has_room: bool = True


class Decision(NamedTuple):
    # 0 to go ahead.
    wait_seconds: float
    reason: str
    # In CPU seconds.
    credit: float


def fleet_ceiling(up_percent: float, down_percent: float, has_decider: bool) -> float:
    """UP1 and DOWN1 cannot tell warming from visitors. Without the decider, only DOWN1 removes nodes."""
    return min(MAX_CPU, MARGIN * (up_percent if has_decider else down_percent) / 100)


def node_ceiling(instance_type: str, fleets: float) -> float:
    family, _, size = instance_type.partition(".")
    baselines = BASELINES | (T2_BASELINES if family == "t2" else {})
    return min(fleets, MARGIN * baselines.get(size, 0.4)) if re.match(r"t\d", family) else fleets


def decide(sample: Sample, credit: float, ceiling: float) -> Decision:
    rate = ceiling * sample.cores
    left = min(credit + rate * sample.seconds - sample.cpu_seconds, rate * SAVED_SECONDS)
    if not sample.has_warmed:
        # What warming itself has spent is always paid back in full.
        left = max(left, min(credit, -rate * OWED_SECONDS))
    if not sample.has_room:
        return Decision(MAX_WAIT_SECONDS, "memcached is full", left)
    if left < 0:
        wait = min(max(-left / rate, MIN_WAIT_SECONDS), MAX_WAIT_SECONDS)
        return Decision(wait, f"keeping CPU under {ceiling:.0%}", left)
    return Decision(0, "building", left)
