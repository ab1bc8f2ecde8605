"""One fault after another, while readers read and writers write."""

import itertools
import math
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from bench.support.drill import readers
from bench.support.drill.findings import tally
from bench.support.drill.mishaps import MISHAPS, Mishap, fresh_pages
from bench.support.drill.site import CORES, MAX_NODES, seeded_site, warm
from bench.support.drill.writers import KINDS, Writers
from bench.support.report import sized
from tests.support import arrivals
from tidegate.text.plots import Line

RATE, LOGGED_IN_SHARE, MIN_NODES = 12, 0.08, 2
# All are read before each fault, and nothing that the writers do purges them.
CACHED_STORIES = sized(40, 20)
WRITE_SECONDS, REST_SECONDS, MAX_RECOVERY_SECONDS, MAX_SECONDS = 2, sized(5, 1), 90, 1800
CACHED, OTHER, LOGGED_IN = GROUPS = (
    "Readers of cached pages",
    "Other anonymous readers",
    "Logged-in readers",
)
PLOT_SECONDS = 2


class Episode(NamedTuple):
    title: str
    began: float
    ended: float
    recovery_seconds: float
    mishap: Mishap


def group_of(reading):
    if reading.reader is not None:
        return LOGGED_IN
    return CACHED if 1 <= reading.rank <= CACHED_STORIES else OTHER


def was_on_dead_node(reading, killed, dropped):
    """The balancer gave it to that node, before or after its death, and so had no reply to pass on."""
    is_unanswered = reading.failure.endswith((readers.FROM_BALANCER, "closed before the reply ended"))
    return is_unanswered and reading.due < dropped and reading.due + reading.seconds > killed


def run(findings, options):
    findings.part("Faults")
    findings.say(
        f"{RATE} readers a second, {LOGGED_IN_SHARE:.0%} of them logged in, on {MIN_NODES} to "
        f"{MAX_NODES} nodes of {CORES} cores. An upload, a comment and a job are sent every "
        f"{WRITE_SECONDS} s. The cached pages are the {CACHED_STORIES} most popular stories, read again "
        "before each fault. Recovery runs from the end of a fault's cause until its damage is gone, every "
        "node renders a page, and each kind of write is accepted again."
    )
    with seeded_site("--cpu", CORES, config=f"fleet.min_nodes = {MIN_NODES}") as site:
        writers, ended = Writers(site), threading.Event()
        warm(site, CACHED_STORIES)
        times = itertools.takewhile(lambda _: not ended.is_set(), arrivals.poisson(RATE, MAX_SECONDS, 1))
        with writers.writing(WRITE_SECONDS), ThreadPoolExecutor(1) as thread:
            reading = thread.submit(readers.read, readers.visits(site, LOGGED_IN_SHARE), times)
            try:
                time.sleep(REST_SECONDS)
                episodes = [_cause(*MISHAPS[name], site, writers) for name in options.faults]
            finally:
                ended.set()
        _judge(findings, episodes, *reading.result())
        writers.report_losses(findings)


def _cause(title, cause, site, writers):
    print(f"Running: {title}", flush=True)
    began = time.perf_counter()
    mishap = cause(site, writers)
    ended, recovery = time.perf_counter(), math.inf
    while time.perf_counter() < ended + MAX_RECOVERY_SECONDS:
        takes_writes = all(writers.accepted(kind, ended) for kind in KINDS if kind != "post")
        if takes_writes and mishap.is_mended() and all(page.ok for page in fresh_pages(site)):
            recovery = time.perf_counter() - ended
            break
        time.sleep(0.5)
    # A fault may have cost the cache some pages, and the next one must find them all there.
    warm(site, CACHED_STORIES)
    time.sleep(REST_SECONDS)
    return Episode(title, began, ended, recovery, mishap)


def _judge(findings, episodes, readings, result, start):
    failed = [each for each in readings if each.failure]
    excused = []
    for window in filter(None, (episode.mishap.dead_node for episode in episodes)):
        killed, dropped = (moment - start for moment in window)
        excused = [each for each in failed if was_on_dead_node(each, killed, dropped)]
        findings.say(
            f"{len(excused)} requests were lost with the killed node, and are left out below. "
            f"{sum(each.due > killed for each in excused)} of them were sent after its death, in the "
            f"{dropped - killed:.1f} s until it had failed the template's health checks. "
            f"{sum(group_of(each) == CACHED for each in excused)} were for cached pages."
        )
    counted = [each for each in readings if each not in excused]

    def errors(group, first, last):
        among = [
            each for each in counted if group_of(each) == group and first <= each.due + each.seconds < last
        ]
        failures = Counter(each.failure for each in among if each.failure)
        return f"{failures.total()} of {len(among):,}" + (f": {tally(failures)}" if failures else "")

    edges = itertools.pairwise([0, *(episode.began - start for episode in episodes[1:]), math.inf])
    findings.table(
        ("Fault", "At", "Lasted", "Recovery", *(f"{group}: errors" for group in GROUPS), "What showed it"),
        [
            (
                episode.title,
                *(f"{seconds:.0f} s" for seconds in (episode.began - start, episode.ended - episode.began)),
                f"{episode.recovery_seconds:.0f} s" if episode.recovery_seconds < math.inf else "never",
                *(errors(group, *edge) for group in GROUPS),
                episode.mishap.evidence,
            )
            for episode, edge in zip(episodes, edges, strict=True)
        ],
    )

    def line(group):
        counts = Counter(each.due // PLOT_SECONDS for each in failed if group_of(each) == group)
        spans = range(math.ceil(result.seconds / PLOT_SECONDS))
        return Line(group, [(span * PLOT_SECONDS, counts[span] / PLOT_SECONDS) for span in spans])

    starts = Line(
        "A fault begins", [(episode.began - start, 0) for episode in episodes], dots=True, dashed=True
    )
    findings.plot([*map(line, GROUPS), starts], "Errors, with those of the killed node", "A second")

    cached_errors = sum(bool(each.failure) for each in counted if group_of(each) == CACHED)
    marked = sum(each.reader is not None and not each.failure for each in readings)
    findings.at_least(
        "faults shown to have happened", sum(it.mishap.happened for it in episodes), len(episodes)
    )
    findings.at_most("errors for readers of cached pages", cached_errors, 0)
    findings.at_least("private pages seen by their own reader", marked, 1)
    findings.at_most("private pages leaked", sum(each.leaked for each in readings), 0)
    findings.at_most(
        "the slowest recovery", max(it.recovery_seconds for it in episodes), MAX_RECOVERY_SECONDS, " s"
    )
    findings.kept_schedule("readers", result)
