import random
import tomllib
from pathlib import Path

import pytest

from tidegate.control import warming
from tidegate.control.warming import Sample, decide, fleet_ceiling, node_ceiling
from tidegate.model import prices


def simulate(ceiling, cores, seconds, visitors, page_cpu):
    """Returns when each page was built, and the mean CPU."""
    now = total = credit = 0
    sample, built = Sample(0, 0, cores, False), []
    while now < seconds:
        wait, _, credit = decide(sample, credit, ceiling)
        own = 0 if wait else page_cpu()
        built += [] if wait else [now]
        sample = Sample(wait or own, own + visitors(now) * cores * (wait or own), cores, not wait)
        now, total = now + sample.seconds, total + sample.cpu_seconds
    return built, total / now / cores


@pytest.mark.parametrize("seed", range(30))
def test_warming_uses_what_visitors_leave_under_the_ceiling_and_no_more(seed):
    dice = random.Random(seed)
    ceiling, cores = dice.choice([0.09, 0.18, 0.27]), dice.choice([1, 2])
    others, cost = dice.uniform(0, 0.8) * ceiling, dice.choice([0.05, 0.5, 5])
    _, cpu = simulate(ceiling, cores, 3600, lambda _: others, lambda: dice.uniform(0.1, 1) * cost)
    assert 0.9 * ceiling < cpu < 1.02 * ceiling


def test_warming_stops_within_a_second_of_a_spike_and_resumes_soon_after_it():
    built, _ = simulate(0.18, 2, 700, lambda now: 0.9 if 60 < now < 660 else 0.02, lambda: 0.05)
    assert not [at for at in built if 61 < at < 660]
    assert [at for at in built if 660 < at < 670]


def test_a_quiet_night_does_not_save_up_for_a_burst():
    credit = decide(Sample(36000, 0, 2, False), 0, 0.18).credit
    assert decide(Sample(0.5, 1, 2, True), credit, 0.18).reason == "keeping CPU under 18%"


def test_nothing_is_built_into_a_full_memcached():
    assert decide(Sample(1, 0, 2, False, has_room=False), 0, 0.5)[:2] == (1, "memcached is full")


def test_the_ceiling_is_just_under_each_priced_types_baseline():
    table = tomllib.loads(Path(prices.__file__).with_suffix(".toml").read_text())["burstable"]
    for name, row in table.items():
        assert node_ceiling(name, 0.5) == pytest.approx(warming.MARGIN * row["baseline"])


def test_other_types_go_faster_unless_that_would_sway_a_scaling_policy():
    assert (node_ceiling("c7g.large", fleet_ceiling(80, 20, True)), node_ceiling("trn1.2xlarge", 0.5)) == (
        0.5,
        0.5,
    )
    assert node_ceiling("c7g.large", fleet_ceiling(80, 20, False)) < 0.2
    assert node_ceiling("c7g.large", fleet_ceiling(40, 20, True)) < 0.4
