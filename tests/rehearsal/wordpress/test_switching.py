"""What an import or a restore does to the site's writes, its secrets and its fleet."""

import gzip
import itertools
import json
import os
import re
import secrets
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from botocore.exceptions import EndpointConnectionError
from click.testing import CliRunner

from tests.rehearsal.wordpress.test_moving import try_on_node
from tests.support.database import Clients
from tests.support.rehearsal import TIDEGATE, wait_for
from tidegate.cli.main import main
from tidegate.jobs.definitions import DAILY_BACKUP, FINISH_SWITCH
from tidegate.jobs.table import Table
from tidegate.node.jobs.schedules import last_tick
from tidegate.node.paths import WEB_ROOT
from tidegate.node.tasks.backup_reader import Backup
from tidegate.node.tasks.packs import read_index
from tidegate.ops.deployment import Deployment
from tidegate.project.environ import offline_environment
from tidegate.stores import heartbeats, retry
from tidegate.stores.s3_streams import S3Streams

pytestmark = pytest.mark.rehearsal

WRITER = """<?php
require 'wp-load.php';
$has_row = $wpdb->insert('notes', ['name' => $_POST['name']]);
$has_file = @file_put_contents("/srv/uploads/notes/$_POST[name]", 'note');
echo json_encode([(bool) $has_row, (bool) $has_file]);
"""
SALTS = "echo json_encode([AUTH_KEY, wp_salt('logged_in')]);"


@pytest.fixture(scope="module")
def clients(site):
    return Clients(site)


@pytest.fixture(scope="module")
def root(site):
    return S3Streams(site.aws("s3"), site.settings().bucket, "backups/")


@pytest.fixture(scope="module")
def start(site, clients, root):
    """The ID of a backup with a table and a folder for notes. The shared site comes back afterwards."""
    clients.sql("CREATE TABLE notes (name VARCHAR(40) PRIMARY KEY)")
    site.wordpress("mkdir('/srv/uploads/notes');")
    id = run(site, "backup")["id"]
    yield id
    site.cli("restore", id, "--replace", "--no-safety-backup")
    clients.sql("DROP TABLE notes")
    site.inside(site.nodes[0], "rm -r /srv/uploads/notes")
    root.remove_all()


def run(site, *arguments):
    return json.loads(site.cli(*arguments, "--json").stdout)


def on_node(site, code):
    return site.inside(site.nodes[0], "set -a; . /etc/tidegate/environment; JOB_ATTEMPT=1 python3 -", code)


def finish_at_once(site):
    on_node(site, "from tidegate.node.tasks import finish_switch as f; f.STALE_SECONDS = 0; f.as_a_job(None)")


def dump_of(root, id):
    with Backup(root, id).dump() as dump:
        return dump.read()


def test_every_write_during_a_restore_is_in_the_site_or_the_safety_backup(site, clients, root, start):
    files = site.state.data("dev") / "uploads/notes"
    for node in site.nodes:
        site.inside(node, f"cat > {WEB_ROOT}/write.php", stdin=WRITER)
    # As another node's NFS client does, for a minute after the folder has been renamed.
    stale_folder = os.open(files, os.O_DIRECTORY)
    with ThreadPoolExecutor() as threads:
        restore = threads.submit(run, site, "restore", start, "--replace")

        def write(node):
            replies = {}
            while not restore.done():
                name = secrets.token_hex(8)
                replies[name] = requests.post(f"{node['url']}/write.php", {"name": name}, timeout=60).json()
                time.sleep(0.02)
            return replies

        replies = {name: reply for each in threads.map(write, site.nodes) for name, reply in each.items()}
    os.close(os.open("late", os.O_CREAT, dir_fd=stale_folder))
    os.chown("late", os.fstat(stale_folder).st_uid, -1, dir_fd=stale_folder)
    os.close(stale_folder)
    assert FINISH_SWITCH in {job.name for job in Deployment(site.root, None, local=True).jobs.newest(50)}
    finish_at_once(site)

    safety = restore.result()["safety_backup"]
    live_rows = {name for (name,) in clients.sql("SELECT name FROM notes")}
    kept_rows = set(re.findall(r"\('([0-9a-f]{16})'\)", dump_of(root, safety).decode()))
    assert live_rows and kept_rows, "the writes must span the switch"
    assert {name for name, (has_row, _) in replies.items() if has_row} - live_rows - kept_rows == set()
    kept_files = {file["name"].removeprefix("notes/") for file in read_index(root, safety)}
    written = {name for name, (_, has_file) in replies.items() if has_file} | {"late"}
    assert written - kept_files - {file.name for file in files.iterdir()} == set()


def test_the_fleet_backs_up_the_replaced_site_if_the_node_dies_after_the_switch(site, clients, root, start):
    clients.sql("INSERT INTO notes VALUES ('before the death')")
    death = "replace._conclude = lambda *_: os._exit(0)"
    assert try_on_node(site, [(dump_of(root, start), {"safety_note": "orphaned"})], death) == []
    assert clients.sql("SELECT * FROM notes") == []
    wait_for(lambda: finish_at_once(site) or not clients.sql("SHOW DATABASES LIKE 'tidegate_outgoing'"))
    (safety,) = (each for each in run(site, "backup", "--list")["backups"] if each["note"] == "orphaned")
    assert safety["kind"] == "safety" and b"before the death" in dump_of(root, safety["id"])


def restore_with_outages(site, monkeypatch, start, is_cut_off):
    """`is_cut_off` is asked before each of the command's calls, from when its work is on the node."""
    usual_client, keys = Deployment.client, [""]

    def call(params, **_):
        keys.append(params.get("Key", ""))
        if any("/events/" in str(key) for key in keys) and is_cut_off(str(keys[-1])):
            raise EndpointConnectionError(endpoint_url="https://aws")

    def client(self, service):
        made = usual_client(self, service)
        made.meta.events.register("provide-client-params", call)
        return made

    monkeypatch.chdir(site.root)
    monkeypatch.setattr(Deployment, "client", client)
    return CliRunner().invoke(main, ["restore", start, "--local", "--replace"])


@pytest.fixture
def end_tasks(site, monkeypatch):
    """A task left waiting would hold the site's lock against every later test."""
    yield
    monkeypatch.undo()
    jobs = Deployment(site.root, None, local=True).jobs
    jobs.cancel([job.id for job in jobs.newest(50, ["running"]) if job.name == "tidegate:errand"])
    wait_for(lambda: not protected(site), seconds=60)


def test_a_command_that_has_lost_its_network_switches_nothing_and_says_so(
    site, clients, start, end_tasks, monkeypatch
):
    clients.sql("INSERT INTO notes VALUES ('still here')")
    monkeypatch.setattr(retry, "OUTAGE_SECONDS", 1)
    result = restore_with_outages(site, monkeypatch, start, lambda _: True)
    assert result.exit_code == 1 and "The site is as it was, and stays so" in result.stderr
    events = S3Streams(site.aws("s3"), site.settings().bucket, "errands/")
    wait_for(lambda: any(b"question" in events.get(name) for name in events.names()), seconds=60)
    time.sleep(1)
    assert ["still here"] in clients.sql("SELECT * FROM notes")

    # While the node waits, it is the fleet's last choice to remove, and what it moves is not demand.
    (busy,) = protected(site)
    node = next(each for each in site.nodes if each["id"] == busy)
    # The figure covers a minute, so it still holds earlier tests' traffic. These bytes would add 0.1.
    began, before = time.time(), heartbeat(site, busy).network
    on_that_node = "set -a; . /etc/tidegate/environment; python3 -"
    site.inside(node, on_that_node, MOVE_BYTES)
    beat = wait_for(lambda: (beat := heartbeat(site, busy)).sent_at > began + 3 and beat)
    assert beat.network < before + 0.05 and beat.jobs_busy < 0.5


MOVE_BYTES = """from tidegate.node import metadata
from tidegate.node.aws import Aws
settings = metadata.settings()
s3 = Aws(settings.region).client("s3", 60)
for _ in range(10):
    s3.put_object(Bucket=settings.bucket, Key="errands/0", Body=bytes(10**7))
"""


def protected(site):
    instances = site.aws("autoscaling").describe_auto_scaling_instances()["AutoScalingInstances"]
    return [each["InstanceId"] for each in instances if each["ProtectedFromScaleIn"]]


def heartbeat(site, node):
    return heartbeats.read(site.aws("dynamodb"), site.settings().fleet_table)[node]


def test_a_restore_waits_out_a_blip(site, clients, start, monkeypatch):
    clients.sql("INSERT INTO notes VALUES ('to be replaced')")
    calls, answers = itertools.count(), itertools.count()
    result = restore_with_outages(
        site, monkeypatch, start, lambda key: next(answers if "/answers/" in key else calls) < 4
    )
    assert result.exit_code == 0, result.output
    assert clients.sql("SELECT * FROM notes") == []


def test_a_connection_lost_in_the_switch_ends_in_plain_words_that_are_true(site, clients, root, start):
    clients.sql("INSERT INTO notes VALUES ('older')")
    loss = """from tidegate.node.database.sql import Session
usual = Session.run
def run(self, statement, *values):
    is_due = str(statement).startswith("RENAME TABLE `") and "outgoing" in str(statement)
    if is_due and %s:
        usual(self, statement)
    if is_due:
        self._connection._sock.shutdown(2)
    return usual(self, statement, *values)
Session.run = run"""
    (before,) = try_on_node(site, [(dump_of(root, start), {})], loss % False)
    assert before == "The node lost its connection to the database.\nThe site is as it was."
    assert clients.sql("SELECT * FROM notes") == [["older"]]
    (after,) = try_on_node(site, [(dump_of(root, start), {})], loss % True)
    assert after["url"] == site.url and clients.sql("SELECT * FROM notes") == []


def test_a_load_never_fills_the_databases_disk(site, clients, start):
    with_room = """from tidegate.node.site_data import disk_space as d
from tidegate.node.database.server import admin_server
with d.session(admin_server((e := Task.of_this_job()).settings, e.aws)) as database:
    d.RESERVED_BYTES = int(d.USABLE_SHARE * 20 * d.GB) - d._used(database) - %d"""
    large = b"CREATE TABLE a (a TEXT);" + b"INSERT INTO a VALUES ('%s');" % (b"x" * 60_000) * 20
    growing = b"CREATE TABLE a (a TEXT); INSERT INTO a SELECT REPEAT('x', 60000) FROM seq_1_to_500;"
    growing += b"INSERT INTO a SELECT SLEEP(50);"
    (refused,) = try_on_node(site, [(large, {})], with_room % 1e6)
    (stopped,) = try_on_node(site, [(growing, {})], with_room % 10e6)
    way_out = r"Set database.storage_gb to 25 or more, deploy, and try again.\nThe site is as it was.$"
    assert re.match(f"The dump holds .* {way_out}", refused)
    assert re.match(f"The load was stopped, .* {way_out}", stopped)
    assert clients.sql("SHOW DATABASES LIKE 'tidegate_incoming'") == []


def test_salts_move_with_a_site_and_its_logins_do_not(site, clients, root, start, tmp_path):
    own, editor = json.loads(site.wordpress(SALTS)), site.log_in()
    dump = clients.dump("site").replace(site.url.encode(), b"https://old.example")
    (tmp_path / "old.sql.gz").write_bytes(gzip.compress(dump))
    config = "<?php define('AUTH_KEY', 'an old key'); const LOGGED_IN_KEY = 'a'; const LOGGED_IN_SALT = 'b';"
    (tmp_path / "config.php").write_text(config)

    without = run(site, "import", tmp_path / "old.sql.gz", "--replace")
    assert any("No salts" in note for note in without["notes"]) and json.loads(site.wordpress(SALTS)) == own
    assert editor.get(f"{site.url}/wp-admin/", allow_redirects=False).status_code == 302

    run(site, "import", tmp_path / "old.sql.gz", "--replace", "--wp-config", tmp_path / "config.php")
    assert json.loads(site.wordpress(SALTS)) == ["an old key", "ab"]
    assert b"an old key" not in clients.dump("site")
    site.cli("export", tmp_path / "copy")
    moved = run(site, "restore", start, "--replace")["safety_backup"]
    assert json.loads(site.wordpress(SALTS)) == own

    # Another environment, or this one made anew, has another secret.
    usual = site.inside(site.nodes[0], "cat /run/tidegate/app.json")
    try:
        for node in site.nodes:
            site.inside(
                node, "cat > /run/tidegate/app.json", json.dumps(json.loads(usual) | {"secret_key": "new"})
            )
        for command, salts in [
            (("import", tmp_path / "copy"), ["an old key", "ab"]),
            (("restore", start), own),
            (("restore", moved), ["an old key", "ab"]),
        ]:
            site.cli(*command, "--replace", "--no-safety-backup")
            assert json.loads(site.wordpress(SALTS)) == salts
    finally:
        for node in site.nodes:
            site.inside(node, "cat > /run/tidegate/app.json", usual)


def test_an_export_has_the_salts_that_the_site_defines_itself(site, tmp_path):
    constants = "/usr/local/lib/tidegate/wordpress/constants.php"
    for node in site.nodes:
        site.inside(node, f"cat > {constants}", "<?php define('AUTH_KEY', 'mine');")
    try:
        site.cli("export", tmp_path / "copy")
    finally:
        for node in site.nodes:
            site.inside(node, f"rm {constants}")
    assert "define('AUTH_KEY', 'mine');" in (tmp_path / "copy/wp-config.php").read_text()


def test_a_command_that_is_terminated_calls_its_work_off_and_says_so(site, start):
    command = [TIDEGATE, "restore", start, "--replace", "--local"]
    with subprocess.Popen(
        command, cwd=site.root, env=offline_environment(), stderr=subprocess.PIPE, text=True
    ) as restore:
        next(line for line in restore.stderr if "Checking the dump" in line)
        restore.terminate()
        assert "Interrupted.\nThe site is as it was" in restore.stderr.read()
    jobs = Deployment(site.root, None, local=True).jobs
    assert "tidegate:errand" not in {job.name for job in jobs.newest(50, ["running"])}


def test_an_import_that_breaks_the_home_page_says_why_and_how_to_go_back(site, clients, start, tmp_path):
    breaking = b"UPDATE wp_options SET option_value = 'Mars/Olympus' WHERE option_name = 'timezone_string';\n"
    (tmp_path / "a.sql").write_bytes(clients.dump("--compact site") + breaking)
    said = site.cli("import", tmp_path / "a.sql", "--replace").stdout
    assert re.search(r"showed a home page, but now the home page answers 500.*Mars/Olympus", said)
    command = re.search(r"To undo it: tidegate (.*)", said)[1].split()
    subprocess.run([TIDEGATE, *command, "--replace"], cwd=site.root, env=offline_environment(), check=True)
    assert site.get("/").status_code == 200


def test_the_fleet_makes_one_daily_backup(site, start):
    settings = site.settings()
    yesterday = last_tick(settings.backup_cron, "UTC", time.time() - 24 * 3600)
    table = Table(site.aws("dynamodb"), settings.job_table)
    assert table.note_firing(
        DAILY_BACKUP, f"{settings.backup_cron} UTC", table.last_firing(DAILY_BACKUP)[0], yesterday
    )
    for node in site.nodes:
        site.inside(node, "systemctl restart tidegate-jobs")

    def dailies():
        return [each for each in run(site, "backup", "--list")["backups"] if each.get("kind") == "daily"]

    assert len(wait_for(dailies, seconds=60)) == 1
