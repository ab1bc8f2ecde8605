import math

import pytest

from bench.support.drill.faults import was_on_dead_node
from bench.support.drill.readers import Reading, fault_in, has_leaked, percentile
from bench.support.drill.spike import highest_rate, new_view_bytes

PUBLIC = b"<title>Story 7 &#8211; Site</title></html>"
THIRD_READERS = b'<div id="wpadminbar">private-3-marker</div>' + PUBLIC


def reading(seconds=0.1, failure="", due=0):
    return Reading(due, seconds, 7, None, failure, False, 0)


@pytest.mark.parametrize(
    ("page", "reader", "leaked", "fault"),
    [
        (PUBLIC, None, False, ""),
        (THIRD_READERS, 3, False, ""),
        (THIRD_READERS, None, True, ""),
        (THIRD_READERS, 0, True, "shown as logged out"),
        (b'<div id="wpadminbar">admin</div>' + PUBLIC, None, True, ""),
        (PUBLIC, 0, False, "shown as logged out"),
        (PUBLIC.replace(b"7", b"70"), None, False, "wrong page"),
        (PUBLIC.removesuffix(b"</html>"), None, False, "wrong page"),
    ],
)
def test_a_page_is_judged_by_whose_it_is_and_what_it_shows(page, reader, leaked, fault):
    assert (has_leaked(page, reader), fault_in(page, 7, reader)) == (leaked, fault)


def test_a_quick_refusal_does_not_count_as_a_quick_reply():
    def step(refused):
        return [reading()] * (100 - refused) + [reading(0.001, "503")] * refused

    assert [percentile(step(refused), 99) for refused in (1, 2)] == [0.1, math.inf]
    assert highest_rate([10, 20, 30, 40], [step(0), step(1), step(2), [reading(0.5)]]) == 20


def test_new_readers_are_charged_all_that_nodes_sent_but_the_pages_of_returning_ones():
    new = reading()._replace(is_new=True, bytes=1000, page_bytes=10)
    failed, returning = (
        new._replace(failure="timed out", bytes=50),
        reading()._replace(bytes=15, page_bytes=10),
    )
    assert new_view_bytes([new, new, failed, returning], node_bytes=70) == (1000, 30)


@pytest.mark.parametrize(
    ("due", "failure", "excused"),
    [
        (9.95, "502 from the balancer", True),
        (10.5, "503 from the balancer", True),
        (10.5, "503", False),
        (9, "502 from the balancer", False),
        (11.1, "503 from the balancer", False),
    ],
)
def test_a_killed_node_excuses_only_what_the_balancer_gave_it(due, failure, excused):
    assert was_on_dead_node(reading(failure=failure, due=due), killed=10, dropped=11) == excused
