"""Steady traffic on one node, while its memory and disk are watched."""

import re
import subprocess
import time
from collections import Counter
from statistics import fmean
from typing import NamedTuple

from bench.support.drill import readers
from bench.support.drill.background import repeating
from bench.support.drill.findings import tally
from bench.support.drill.site import seeded_site, warm
from bench.support.drill.writers import Writers
from bench.support.report import sized
from tests.support import arrivals
from tidegate.local.node import JOURNALS
from tidegate.node.agent.log_sources import TRIM_BYTES
from tidegate.node.paths import ACCESS_LOG
from tidegate.text.plots import Line

# Few enough to be cached from the start, so that a cache which is still filling cannot hide a leak.
STORIES = sized(300, 30)
LOGGED_IN_SHARE, WRITE_SECONDS, SAMPLE_SECONDS = 0.01, 5, 5
MB = 2**20
MAX_MEMORY_PERCENT, MAX_DISK_MB = 5, 2
# SystemMaxUse on a node. The journal grows towards it in steps of 8 MB.
JOURNAL_MB = 64


class Sample(NamedTuple):
    at: float
    # In MB.
    memory: float
    disk: float
    access_log: float
    journal: float
    memcached: float


def growth(values):
    """The means of the second quarter and of the last. The first is for warming up."""
    quarter = max(1, len(values) // 4)
    return fmean(values[quarter : 2 * quarter]), fmean(values[-quarter:])


def run(findings, options):
    findings.part("The soak")
    findings.say(
        f"{options.soak_rate:g} readers a second for {options.soak_minutes:g} minutes, over {STORIES} "
        f"stories, on one node with no CPU cap. {LOGGED_IN_SHARE:.0%} are logged in, and an upload, a "
        f"comment and a job are sent every {WRITE_SECONDS} s. Growth is from the second quarter's mean to "
        "the last one's."
    )
    with seeded_site("--nodes", 1) as site:
        (node,), writers, samples = site.nodes, Writers(site), []
        warm(site, STORIES)
        times = arrivals.poisson(options.soak_rate, 60 * options.soak_minutes, 1)
        with (
            writers.writing(WRITE_SECONDS),
            repeating(lambda: samples.append(_sample(site, node)), SAMPLE_SECONDS),
        ):
            readings, result, start = readers.read(readers.visits(site, LOGGED_IN_SHARE, STORIES), times)
        writers.report_losses(findings)

    def series(name):
        return [getattr(each, name) for each in samples]

    labels = {
        "memory": "The node's memory",
        "disk": "Its disk, less the logs",
        "access_log": "The access log",
        "journal": "The journal",
        "memcached": "memcached's items",
    }
    rows = [
        (label, *(f"{mb:.1f} MB" for mb in (*growth(series(name)), max(series(name)))))
        for name, label in labels.items()
    ]
    findings.table(("", "Second quarter", "Last quarter", "Most"), rows)
    lines = [
        Line(label, [(each.at - start, getattr(each, name)) for each in samples if each.at > start])
        for name, label in labels.items()
    ]
    findings.plot(lines, "Memory and disk", "MB")
    failures = Counter(each.failure for each in readings if each.failure)
    p99 = 1000 * readers.percentile(readings, 99)
    findings.say(f"{len(readings):,} requests, with a p99 of {p99:.0f} ms. Failures: {tally(failures)}.")

    early, late = growth(series("memory"))
    findings.at_most("growth of memory", 100 * (late / early - 1), MAX_MEMORY_PERCENT, "%")
    early, late = growth(series("disk"))
    findings.at_most("growth of disk, less the logs", late - early, MAX_DISK_MB, " MB")
    findings.at_most("the access log at its largest", max(series("access_log")), TRIM_BYTES / MB + 2, " MB")
    findings.at_most("the journal at its largest", max(series("journal")), JOURNAL_MB, " MB")
    findings.at_most("failed requests", failures.total(), 0)
    findings.at_most("private pages leaked", sum(each.leaked for each in readings), 0)
    findings.kept_schedule("readers", result)


def _sample(site, node):
    stat = (site.cgroup(node["id"]).folders[-1] / "memory.stat").read_text()
    figures = {name: int(value) for name, value in map(str.split, stat.splitlines())}
    # What the kernel cannot reclaim, by cgroup v2's names or v1's. It includes /run and /tmp.
    memory = sum(
        figures[name] for name in (("anon", "shmem") if "anon" in figures else ("total_rss", "total_shmem"))
    )
    changes = site.state.scratch / node["id"] / "changes"
    # du counts each file once, so the last figure leaves out the logs. A file that goes meanwhile is no harm.
    places = (changes / ACCESS_LOG.relative_to("/"), site.state.logs / JOURNALS, changes)
    du = subprocess.run(["du", "-sB1", *places], capture_output=True, text=True)
    access_log, journal, rest = (int(line.split()[0]) for line in du.stdout.splitlines())
    items = re.search(r"STAT bytes (\d+)", site.memcached("stats"))[1]
    sizes = (memory, rest, access_log, journal, int(items))
    return Sample(time.perf_counter(), *(size / MB for size in sizes))
