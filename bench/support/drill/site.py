"""The site that every part of the drill runs on."""

import json
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from bench.support.report import sized
from tests.support.rehearsal import new_project, rehearse, wait_for

HERE = Path(__file__).parent
POSTS, LOGGED_IN_READERS = sized(5000, 40), sized(20, 2)
# So many stories have five photographs of their own. The others use the same ones in turn.
ALBUMS = sized(100, 3)
# Four such nodes leave 0.4 of two cores to the database, the balancer, moto and the generator.
CORES, MAX_NODES = 0.4, 4
CONFIG = f"""
fleet.max_nodes = {MAX_NODES}
jobs.note = {{ command = ["php", "note.php"], retries = 10, backoff_seconds = 2 }}
"""


def story(rank):
    return f"/story-{rank}/"


@contextmanager
def seeded_site(*options, config="", posts=POSTS):
    """A rehearsal, with the `editor`'s and the `readers`' logins."""
    with tempfile.TemporaryDirectory() as folder:
        root = new_project(Path(folder, "drill"), "wordpress", config=CONFIG + config)
        shutil.copytree(HERE / "site", root / "site", dirs_exist_ok=True)
        with rehearse(root, *options) as site:
            seed = (HERE / "seed.php").read_text().removeprefix("<?php")
            sizes = f"$posts = {posts}; $readers = {LOGGED_IN_READERS}; $photos = {5 * ALBUMS};"
            with uncapped(site):
                logins = json.loads(site.wordpress(sizes + seed))
            site.posts = posts
            site.editor, site.readers = logins["editor"], logins["readers"]
            site.fleet_table = site.settings().fleet_table
            site.cli("purge")
            try:
                yield site
            except Exception as error:
                # These go with the folder.
                for log in (site.state.folder / "supervisor.log", *site.state.logs.glob("*.log")):
                    error.add_note(f"{log.name} ends:\n{log.read_text(errors='replace')[-1500:]}")
                raise


@contextmanager
def uncapped(site):
    """Lifts the limit on the serving nodes' CPU, so that quiet hours pass in minutes."""
    folders = [folder for node in site.nodes for folder in site.cgroup(node["id"]).folders]
    files = [folder / name for folder in folders for name in ("cpu.max", "cpu.cfs_quota_us")]
    limits = {file: file.read_text() for file in files if file.exists()}
    for file in limits:
        file.write_text("max" if file.name == "cpu.max" else "-1")
    try:
        yield
    finally:
        for file, limit in limits.items():
            file.write_text(limit)


def warm(site, stories):
    """Reads the home page and the most popular stories, as earlier visitors would have."""

    def read(path):
        wait_for(lambda: site.get(path).ok, every=1)

    with uncapped(site), ThreadPoolExecutor(2) as threads:
        list(threads.map(read, ["/", *map(story, range(1, sized(stories, 2) + 1))]))
