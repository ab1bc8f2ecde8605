import json
import random
import signal
import subprocess

import pytest

from tests.support.rehearsal import INTERRUPTIBLE, wait_for

pytestmark = pytest.mark.rehearsal


def start(site, *arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*INTERRUPTIBLE, "run", "--local", *arguments], cwd=site.root, **pipes)


def jobs(site, state):
    listed = json.loads(site.cli("jobs", "list", "--state", state, "--json").stdout)
    return [job for job in listed if job["name"] == "tidegate:errand"]


def test_a_command_runs_as_the_app_and_its_bytes_and_status_come_back(site):
    data = random.Random(1).randbytes(9_000_000)
    script = 'cat; echo "$(id -un) $1 $OTHER" >&2; sleep 600 & exit 7'
    process = start(site, "--stdin", "--", "sh", "-c", script, "-", "$(id) --env")
    out, err = process.communicate(data, timeout=60)
    assert (out == data, err, process.returncode) == (True, b"site $(id) --env rehearsal\n", 7)
    bucket = site.settings().bucket
    assert site.aws("s3").list_objects_v2(Bucket=bucket, Prefix="errands/")["KeyCount"] == 0


def test_a_missing_program_is_named_and_raises_no_alarm(site):
    _, err = start(site, "wp", "plugin", "list").communicate(timeout=60)
    assert b"cannot run wp: No such file" in err and b"tidegate update" not in err
    assert jobs(site, "dead") == []


@pytest.mark.parametrize(
    ("script", "is_told"),
    [("read -p 'Sure? '", True), ("test -t 0 || echo Skipped: not running in a TTY.", True), ("ls", False)],
)
def test_a_command_that_wants_a_terminal_is_told_what_to_do(site, script, is_told):
    _, err = start(site, "bash", "-c", script).communicate(timeout=60)
    assert (b"has no terminal" in err) == is_told


def test_ctrl_c_cancels_the_command(site):
    process = start(site, "sh", "-c", "echo started; sleep 600")
    assert process.stdout.readline() == b"started\n"
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 1
    wait_for(lambda: jobs(site, "cancelled"))


def test_the_app_cannot_send_an_task(site):
    curl = "curl -s --unix-socket /run/tidegate-jobs.sock localhost/jobs -d @-"
    assert "no job named" in site.inside(site.nodes[0], curl, stdin='{"name": "tidegate:errand"}')
