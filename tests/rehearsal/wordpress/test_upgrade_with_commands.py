import json
import time

import pytest

from tests.rehearsal.wordpress.test_upgrade import db_version, set_version, snapshots, sql
from tests.support.rehearsal import wait_for
from tidegate.contract.names import MIGRATION_SUFFIX
from tidegate.stores import heartbeats

pytestmark = pytest.mark.rehearsal

NOTE_VERSION = "require '/srv/site/wp-load.php'; update_option('version_seen', get_option('db_version'));"


def start_agents(site):
    """Returns once each has seen the home page, as later tests expect."""
    nodes, began = site.nodes, time.time()
    for node in nodes:
        site.inside(node, "systemctl start tidegate-agent")

    def have_seen_it():
        beats = heartbeats.read(site.aws("dynamodb"), site.settings().fleet_table)
        return all(beats[node["id"]].sent_at > began and beats[node["id"]].site_answers for node in nodes)

    wait_for(have_seen_it, seconds=60, every=1)


def test_one_snapshot_that_is_kept_comes_before_the_upgrade_and_then_the_commands(site):
    current, before, config = db_version(site), snapshots(site), site.root / "tidegate.toml"
    original = config.read_text()
    for node in site.nodes:  # Or they would upgrade the database themselves.
        site.inside(node, "systemctl stop tidegate-agent")
    try:
        sql(site, set_version(current - 1))
        config.write_text(f"release.migrate = {json.dumps([['php', '-r', NOTE_VERSION]])}\n{original}")
        site.cli("release")
    finally:
        config.write_text(original)
        start_agents(site)
    assert sql(site, "SELECT option_value FROM wp_options WHERE option_name = 'version_seen'") == str(current)
    (snapshot,) = snapshots(site) - before
    assert not snapshot.endswith(MIGRATION_SUFFIX)
