from datetime import UTC, datetime

import numpy as np
import pytest

from tidegate.config import Site
from tidegate.model.prices import Burstable
from tidegate.model.simulate.credits import surplus_vcpu_hours
from tidegate.model.simulate.group import Run
from tidegate.model.simulate.simulation import simulate
from tidegate.model.traces.trace import Trace

SMALL = Burstable(vcpus=2, baseline=0.2, vcpu_hour=0.04)


@pytest.mark.parametrize(
    ("cpu", "runs", "node_hours"),
    [
        pytest.param([1] + [0] * 4, [(0, 5, "a")], 0, id="later earnings pay a debt"),
        pytest.param([1] + [0] * 4, [(0, 1, "a"), (1, 5, "a")], 0.8, id="a stop charges it"),
        pytest.param([0] * 4 + [1], [(0, 4, "a"), (4, 5, "b")], 0.8, id="another's credits are no help"),
        pytest.param([0] * 99 + [1], [(0, 2, "a"), (99, 100, "a")], 0.4, id="a stop keeps but earns none"),
        pytest.param([0] * 199 + [1], [(0, 4, "a"), (199, 200, "a")], 0.8, id="a week's stop loses them"),
        pytest.param([0] * 99 + [1] * 10, [(0, 109, "a")], 8 - 4.8, id="a day's earnings are the most"),
        pytest.param([1] * 10 + [0] * 99, [(0, 109, "a")], 8 - 4.8, id="and the most that it may owe"),
    ],
)
def test_each_instance_has_its_own_balance(cpu, runs, node_hours):
    runs = [Run(3600 * start, 3600 * start, 3600 * end, 3600 * end, name) for start, end, name in runs]
    assert surplus_vcpu_hours(runs, np.repeat(cpu, 3600), SMALL) == pytest.approx(2 * node_hours, abs=1e-6)


def test_a_quiet_day_on_one_node_does_not_pay_for_a_spike_on_the_others():
    day = Trace(datetime(2027, 1, 1, tzinfo=UTC), 3600, [1800] * 20 + [3 * 50 * 3600] + [1800])
    result = simulate(day, Site(name="blog"), policies=["tidegate"]).results["tidegate"]
    assert result.busy_node_hours < 0.2 * result.performance.node_hours
    # Four more nodes at 60% for an hour, less what they earn until they stop, nine minutes later.
    assert result.surplus_vcpu_hours == pytest.approx(4 * 2 * (0.6 - 0.2 * 1.15), rel=0.05)
