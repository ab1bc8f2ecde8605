"""How long a one-line change to the theme takes to show, on a WordPress site with eight large plugins.

The plugins are generated to match WooCommerce, Elementor, Yoast and five more: 25,000 files of 320 MB, which
compress to about 95 MB. PLUGINS may name a folder of real ones instead. They are installed, but not active.
Each figure is the median of three changes, timed until the home page shows the change.
"""

import os
import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from bench.support.report import Report, sized
from tests.support.rehearsal import new_project, rehearse, wait_for

FILES, MEDIAN_BYTES, SIGMA = sized(25_000, 80), 3000, 1.7
# Half of what it takes to compress and unpack every file again.
RELEASE_SECONDS, WATCH_SECONDS = 19.5, 2
THEME = {"themes/mine/style.css": "/* Theme Name: Mine */", "themes/mine/index.php": "first"}


def generate_plugins(folder):
    chance = random.Random(1)
    words = [chance.randbytes(chance.randint(2, 6)).hex() for _ in range(600)]
    text = " ".join(chance.choices(words, k=1_000_000)).encode()
    for number in range(FILES):
        path = folder / f"plugin-{number % 8}/part-{number // 400}/folder-{number // 40}/{number}.php"
        path.parent.mkdir(parents=True, exist_ok=True)
        start = chance.randrange(len(text) // 2)
        path.write_bytes(text[start : start + int(MEDIAN_BYTES * chance.lognormvariate(0, SIGMA))])


def median_seconds(site, apply, pause=0):
    seconds = []
    for _ in range(sized(3, 1)):
        time.sleep(pause)
        text, started = f"changed at {time.time()}", time.monotonic()
        (site.root / "site/themes/mine/index.php").write_text(f"<?php wp_head(); echo '{text}';")
        apply()
        wait_for(lambda text=text: text in site.get("/").text, every=0.05)
        seconds.append(time.monotonic() - started)
    return statistics.median(seconds)


def main():
    report = Report()
    with tempfile.TemporaryDirectory() as folder:
        root = new_project(Path(folder, "site"), "wordpress", THEME)
        if real := os.environ.get("PLUGINS"):
            shutil.copytree(real, root / "site/plugins", dirs_exist_ok=True)
        else:
            generate_plugins(root / "site/plugins")
        with rehearse(root, "--nodes", 1) as site:
            site.wordpress("switch_theme('mine');")
            seconds = median_seconds(site, lambda: site.cli("release"))
            report.at_most("release --local", seconds, RELEASE_SECONDS, " s")
        with rehearse(root, "--nodes", 1, "--watch") as site:
            # The pause lets later saves fall in the bake that follows an earlier one.
            report.at_most("up --watch", median_seconds(site, lambda: None, pause=3), WATCH_SECONDS, " s")
    report.finish()


if __name__ == "__main__":
    main()
