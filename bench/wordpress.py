"""What an uncached WordPress page costs, and how few cached pages a change purges.

One node holds the drill's site: Twenty Twenty-Five with 5,000 posts. Four php-fpm servers run side by side
on it, with the same WordPress, database and PHP settings, and are asked directly, as the page cache would:

    tidegate   this tree
    untracked  the same, with the tracking of reads cut out
    before     Tidegate's PHP at commit 74bbf36, which had no object cache
    stock      WordPress alone, on a static pool whose OPcache never checks a file

Each reads ten posts that it has not seen, and then reads them again. They take turns in a shuffled order,
and each figure is the median of those turns. CPU is that of each server's cgroup. All must give the same
HTML. The turns are then repeated through a relay that adds 1 ms to each round trip to the database and to
memcached, as between zones.

For precision, a random 300 of the posts are cached, a change is made, and each is asked for again. The
post that a sale or a comment is for is among them, so 0.33% is the least that those can purge.

    python -m bench.wordpress
"""

import random
import re
from collections import defaultdict
from statistics import median

from bench.support.drill.site import seeded_site, story
from bench.support.report import Report, sized
from bench.support.wordpress import pools, precision

POSTS = sized(5000, 300)
NEAR_TURNS, FAR_TURNS, POSTS_A_TURN = sized(16, 1), sized(5, 1), sized(10, 2)
# Enough to have met each of the 20 categories.
WARM_UP_POSTS = sized(20, 2)
READS = ("first", "second")
COLUMNS = ("PHP", "database", "memcached", "all", "queries", "latency")


def without_versions(page):
    """Tidegate's URLs name a file's content, where the others' name its version."""
    return re.sub(r"\?(ver|h)=[\w.-]+", "", str(page))


def take_turns(running, unread, turns):
    """Returns each turn's figures, by set-up and read."""
    for path in [next(unread) for _ in range(WARM_UP_POSTS)]:
        pages = {without_versions(pool.render(path)[0]) for pool in running}
    assert len(pages) == 1, f"the set-ups differ on {path}"
    figures, shuffler = defaultdict(list), random.Random(1)
    for _ in range(turns):
        paths = [next(unread) for _ in range(POSTS_A_TURN)]
        for read in READS:
            for pool in shuffler.sample(running, len(running)):
                figures[pool.name, read].append(pool.measure(paths))
    return figures


def show(title, figures):
    print(f"{title:<32}" + "".join(f"{column:>10}" for column in COLUMNS))
    for (name, read), turns in sorted(figures.items()):
        medians = (median(turn[column] for turn in turns) for column in COLUMNS)
        print(
            f"  {f'{name}, {read} read':<30}" + "".join(f"{figure:10.1f}" for figure in medians), flush=True
        )


def percent(figures, read, column, of):
    """Tidegate's figure as a share of another's in the same turn, since the machine's speed drifts."""
    pairs = zip(figures["tidegate", read], figures[of, read], strict=True)
    return median(100 * ours[column] / theirs[column] for ours, theirs in pairs)


def measure_speed(site, report):
    pools.install(site)
    # A shallow clone has only this tree to compare with.
    others = ["before", "stock"] if pools.has_old_commit() else ["stock"]
    # Apart, since a post's page also loads its neighbours.
    unread = map(story, range(10, POSTS, 7))
    with pools.running(site, ["tidegate", "untracked", *others]) as running:
        near = take_turns(running, unread, NEAR_TURNS)
    show("CPU and latency in ms", near)
    with pools.running(site, ["tidegate", *others], is_far=True) as running:
        far = take_turns(running, unread, FAR_TURNS)
    show("With servers 1 ms away", far)

    base = others[0]
    report.at_most("Queries, second read", median(turn["queries"] for turn in near["tidegate", "second"]), 5)
    for read in READS:
        beside = f"{read} read, beside {base}"
        report.at_most(f"Database CPU, {beside}", percent(near, read, "database", base), 20, "%")
        report.at_most(f"CPU in all, {beside}", percent(near, read, "all", base), 66.7, "%")
        report.at_most(f"Latency at 1 ms, {beside}", percent(far, read, "latency", base), 100, "%")
        report.at_most(
            f"CPU added by tracking, {read} read", percent(near, read, "all", "untracked") - 100, 5, "%"
        )


def main():
    report = Report()
    with seeded_site("--nodes", 1, posts=POSTS) as site:
        measure_speed(site, report)
        precision.measure(site, report)
    report.finish()


if __name__ == "__main__":
    main()
