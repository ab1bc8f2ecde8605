"""The bad day: a spike of page views beside a peer, faults under load, the stated limits, and a soak.

Needs root and an otherwise idle machine. bench/README.md gives the method.
Example: python -m bench.drill --parts faults limits --html drill.html
"""

import argparse
import os
import sys
import traceback
from pathlib import Path

from bench.support.drill import faults, limits, soak, spike
from bench.support.drill.findings import Findings
from bench.support.drill.mishaps import MISHAPS
from bench.support.drill.site import POSTS
from bench.support.drill.writers import PUBLISH_SECONDS
from bench.support.report import sized

PARTS = {"spike": spike, "faults": faults, "limits": limits, "soak": soak}


def parse():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )

    def option(name, default, text, **more):
        parser.add_argument(name, default=default, help=text, **more)

    def some_of(name, choices, text, smoke=None):
        option(
            name,
            sized(list(choices), smoke or list(choices)),
            f"{text} (default: all)",
            nargs="+",
            choices=choices,
        )

    def value(name, default, text, **more):
        option(name, default, f"{text} (default: {default})", type=type(default), **more)

    some_of("--parts", PARTS, "the parts to run")
    value("--html", sized(Path("drill.html"), Path(os.devnull)), "where the report goes")
    option(
        "--scenarios",
        [spike.scenario(name) for name in sized(spike.SHAPES, ["rising"])],
        f"the spikes, with a step's seconds if given, as in cold:8 (default: {' '.join(spike.SHAPES)})",
        nargs="+",
        type=spike.scenario,
    )
    value("--posts", POSTS, "the stories on the spike's site")
    value("--new-share", 0.3, "the share of the spike's readers whose browsers hold no file")
    value("--publish-seconds", PUBLISH_SECONDS, "between the editor's posts in a spike, or 0 for none")
    value("--warm-seconds", sized(600, 20), "the longest that each side may warm its cache before a spike")
    value("--peer-story-seconds", 3600, "how long the peer takes a story to be fresh")
    value("--quiet-rate", sized(4.0, 2.0), "views a second before the spike")
    value("--step-seconds", sized(15, 1), "the length of each of the spike's steps")
    value(
        "--boot-delay",
        sized(30, 0),
        "seconds for which the spike's new nodes are held back, as EC2 takes to start one",
    )
    some_of("--faults", MISHAPS, "the faults to cause", smoke=["memcached"])
    value("--soak-minutes", sized(20.0, 0.1), "the soak's length")
    value("--soak-rate", sized(250.0, 20.0), "requests a second in the soak")
    return parser.parse_args()


def main():
    options, findings, broken = parse(), Findings(), []
    findings.write(options.html)  # A path that cannot be written fails now, not in half an hour.
    for name in options.parts:
        try:
            PARTS[name].run(findings, options)
        except Exception:
            traceback.print_exc()
            findings.at_most("errors that stopped this part", 1, 0)
            broken.append(name)
        findings.write(options.html)
    print(f"\nThe report is in {options.html}")
    if broken:
        sys.exit(f"These parts did not finish: {', '.join(broken)}")
    findings.finish()


if __name__ == "__main__":
    main()
