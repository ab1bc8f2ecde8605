"""What a failed migration, or an app that does not start, tells its owner."""

import json
import os
import subprocess
import sys
import time
from urllib.parse import quote

import psutil
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.rehearsal import wait_for
from tidegate.node import app_log, paths
from tidegate.node.migrations import run_command
from tidegate.node.run_as import RunAs
from tidegate.node.secret_values import SecretValues


@pytest.fixture(autouse=True)
def set_secrets(tmp_path, monkeypatch):
    for name in ("APP_SETTINGS", "APP_SECRETS", "NODE_PASSWORD"):
        monkeypatch.setattr(paths, name, tmp_path / name)
    app = {"secret_key": "the-salt", "database": {"host": "db.example", "password": "hunter22"}}
    paths.APP_SETTINGS.write_text(json.dumps(app))
    paths.APP_SECRETS.write_text("{}")
    paths.NODE_PASSWORD.write_text("0a1b2c3d")
    return lambda **secrets: paths.APP_SECRETS.write_text(json.dumps(secrets))


@pytest.fixture
def run(tmp_path):
    runner = RunAs(tmp_path, {"PATH": os.defpath, "APP_KEY": "base64:derived"})
    return lambda *command, seconds=60: run_command(runner, command, time.monotonic() + seconds)


def test_a_command_fails_with_its_last_lines_and_no_secret(run):
    secrets = "hunter22 0a1b2c3d the-salt $APP_KEY amqp://u:pw@db.example"
    script = rf"seq 100; printf '\377\n'; echo {secrets} >&2; exit 3"
    fault, output = run("sh", "-c", script)
    assert fault == "failed with exit status 3."
    assert output.endswith("100\n\ufffd\n[hidden] [hidden] [hidden] [hidden] amqp://u:[hidden]@db.example")
    assert len(output.splitlines()) == 30


def test_each_way_of_ending_is_named(run):
    assert run("echo", "$HOME; *") == ("", "$HOME; *")
    assert run("no-such-program")[0] == "cannot be run: No such file or directory."
    assert run("sh", "-c", "kill -9 $$")[0] == "was ended by signal 9."
    assert run("sh", "-c", "read answer")[0] == "failed with exit status 1."


def test_a_command_that_outlasts_the_deploy_is_killed_and_so_is_what_a_command_leaves(run):
    assert "tidegate run" in run("sleep", "600", seconds=0)[0]
    fault, child = run("sh", "-c", "sleep 600 & echo $!")
    assert not fault
    wait_for(
        lambda: (
            int(child)
            not in {each.pid for each in psutil.process_iter(["status"]) if each.info["status"] != "zombie"}
        )
    )


@settings(derandomize=True, max_examples=50, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("abcXYZ019/+=@:%'\"\\é", min_size=6))
def test_a_secret_is_hidden_however_it_is_kept_or_written(set_secrets, value):
    for kept in (value, f"-----BEGIN\n{value}\n", json.dumps({"keys": [value]})):
        set_secrets(PAYMENTS=kept)
        for written in (value, quote(value, safe=""), json.dumps(value)[1:-1], repr(value)[1:-1]):
            assert SecretValues({}).hide(f"< {written} >") == "< [hidden] >"


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("class Improper(Exception): pass\nraise Improper('no hunter22')", "app.Improper: no [hidden] ("),
        ("try: 1 / 0\nexcept Exception as error: raise KeyError('DEBUG') from error", "KeyError: 'DEBUG' ("),
        ("\nimport wagtale", "ModuleNotFoundError: No module named 'wagtale' ("),
        ("\ndef app(:", "SyntaxError: invalid syntax ("),
        ("\nraise ValueError('long ' * 500)", "ValueError: long long"),
    ],
)
def test_pythons_exception_is_quoted_with_its_place(tmp_path, code, line):
    (tmp_path / "app.py").write_text(code)
    log = subprocess.run([sys.executable, "-c", "import app"], cwd=tmp_path, capture_output=True, text=True)
    lines = log.stderr.splitlines()
    # The service has been started again, and is part of the way through the same failure.
    cause = app_log.cause([*lines, "[error] Worker failed to boot.", *lines[:2]])
    assert cause.startswith(line) and cause.endswith("app.py, line 2).")


def test_phps_exception_is_quoted_from_its_start(tmp_path):
    (tmp_path / "index.php").write_text(
        "<?php function error() { throw new Exception(str_repeat('long ', 500)); } error();"
    )
    options = ["-n", "-d", "log_errors=1", "-d", "display_errors=0"]
    log = subprocess.run(["php", *options, "index.php"], cwd=tmp_path, capture_output=True, text=True)
    assert app_log.cause(log.stderr.splitlines()).startswith(
        "PHP Fatal error:  Uncaught Exception: long long"
    )
