import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.wordpress_org import serving
from tidegate.project.lock.web import MIRROR_VARIABLE

REPOSITORY = Path(__file__).parents[2]
WORKFLOW = ".github/workflows/tidegate.yml"


@pytest.fixture(params=["a new project's", "this repository's"])
def workflow(request, tidegate, tmp_path):
    if request.param == "this repository's":
        return (REPOSITORY / WORKFLOW).read_text()
    tidegate(tmp_path, "init", "blog")
    return (tmp_path / "blog" / WORKFLOW).read_text()


def actionlint(text):
    command = [Path(sys.executable).with_name("actionlint"), "-no-color", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True)


def test_actionlint_accepts_the_workflow(workflow):
    result = actionlint(workflow)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("inputs.environment", "inputs.enviroment", 'property "enviroment" is not defined'),
        ("role-to-assume", "role-to-asume", 'input "role-to-asume" is not defined'),
        ('"$BASE"', "$BASE", "SC2086"),
    ],
)
def test_actionlint_finds_a_mistake_in_it(workflow, right, wrong, said):
    result = actionlint(workflow.replace(right, wrong))
    assert result.returncode == 1
    assert said in result.stdout


def test_only_a_deploy_gets_credentials_and_none_is_stored(workflow):
    parsed = yaml.safe_load(workflow)
    assert parsed["permissions"] == {"contents": "read"}
    raised = {name: job["permissions"] for name, job in parsed["jobs"].items() if "permissions" in job}
    assert "id-token" not in raised.pop("update", {})
    assert list(raised) == ["deploy"]
    assert "secrets." not in workflow


def test_a_deploy_follows_the_check_and_is_never_cancelled(workflow):
    deploy = yaml.safe_load(workflow)["jobs"]["deploy"]
    assert "check" in deploy["needs"]
    assert deploy["concurrency"] == {"group": f"deploy-{deploy['environment']}", "cancel-in-progress": False}


@pytest.mark.parametrize(("open_number", "verb"), [("", "create --head tidegate-update"), ("12", "edit 12")])
def test_the_weekly_job_pushes_the_updates_and_keeps_one_pull_request(
    tidegate, git, commit, tmp_path, open_number, verb
):
    tidegate(tmp_path, "init", "blog")
    root = tmp_path / "blog"
    commit(root)
    git(tmp_path, "init", "--quiet", "--bare", "origin")
    git(root, "remote", "add", "origin", str(tmp_path / "origin"))
    (tmp_path / "gh").write_text(
        f'#!/bin/sh\necho "$@" >> ../calls\n[ "$2" != list ] || echo {open_number}\n'
    )
    (tmp_path / "gh").chmod(0o755)
    steps = yaml.safe_load((root / WORKFLOW).read_text())["jobs"]["update"]["steps"]
    with serving() as org:
        org.add_wordpress("7.1")
        org.add_wp_cli("2.12.0")
        variables = {
            "PATH": f"{tmp_path}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "RUNNER_TEMP": str(tmp_path),
            "XDG_CACHE_HOME": str(tmp_path),
            MIRROR_VARIABLE: org.url,
        }
        for step in (step for step in steps if "name" in step):
            environment = os.environ | variables | step["env"]
            subprocess.run(["bash", "-ec", step["run"]], cwd=root, env=environment, check=True)

    pushed = git(tmp_path / "origin", "show", "tidegate-update")
    assert "+revision = 1" in pushed and '+version = "7.1"' in pushed
    assert f"pr {verb} " in (tmp_path / "calls").read_text()
    assert "Added WordPress 7.1." in (tmp_path / "changes").read_text()
