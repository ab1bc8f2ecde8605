"""builder.sh, with stand-ins for all that would change a machine or leave it."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tidegate.project.bundle import PACKAGE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the script is for Debian")

STAND_INS = {
    "shutdown": 'echo "$*" >>"$PLACE/shutdowns"',
    "apt-get": 'echo "apt-get ran"; exit "${APT_STATUS:-0}"',
    "ip": 'echo "$*" >>"$PLACE/rules"; exit "${IP_STATUS:-0}"',
    "aws": 'cat "$4" >"$5"',
    "unzip": f'{sys.executable} -m zipfile -e "$2" "$4"',
}


def build(place, recipe, **variables):
    # PATH holds only this folder, so the machine's real shutdown and apt-get are out of reach.
    tools = place / "bin"
    tools.mkdir()
    for name in ("bash", "cat", "mktemp", "rm"):
        (tools / name).symlink_to(shutil.which(name))
    timeout = f'shift 2; exec {shutil.which("timeout")} "${{LIMIT:-60}}" "$@"'
    for name, body in (STAND_INS | {"timeout": timeout}).items():
        (tools / name).write_text(f"#!/bin/bash\n{body}\n")
        (tools / name).chmod(0o755)
    with zipfile.ZipFile(place / "bundle.zip", "w") as bundle:
        bundle.writestr("ami/recipe.sh", recipe)
    environment = {
        "PATH": tools,
        "PLACE": place,
        "AWS_REGION": "eu-west-1",
        "BUNDLE_URL": place / "bundle.zip",
        "LOG_URL": place / "log",
        "STATUS_URL": place / "status",
        "RECIPE_MINUTES": "30",
    }
    subprocess.run([tools / "bash", PACKAGE / "lambda/bake/builder.sh"], env=environment | variables)
    assert (place / "shutdowns").read_text() == "--poweroff +35\n--poweroff now\n"


def report(place):
    return int((place / "status").read_text()), (place / "log").read_text().splitlines()


def test_it_runs_the_whole_recipe_reports_and_leaves_no_bundle_in_the_image(tmp_path):
    build(tmp_path, 'echo "$AWS_REGION $*"; pwd')
    status, (*_, arguments, folder) = report(tmp_path)
    assert (status, arguments) == (0, "eu-west-1 packages node site aws")
    assert not Path(folder).parent.exists()


def test_the_metadata_service_is_closed_to_all_but_root_before_the_recipe_runs(tmp_path):
    build(tmp_path, 'cat "$PLACE/rules"')
    rule = report(tmp_path)[1][-1]
    assert rule.startswith("rule add to 169.254.169.254 uidrange 1-4294967294 prohibit")
    assert rule.endswith(" protocol kernel"), "systemd-networkd removes any other rule"


def test_no_recipe_runs_if_it_cannot_be_closed(tmp_path):
    build(tmp_path, "echo reached", IP_STATUS="2")
    assert report(tmp_path) == (2, ["apt-get ran"] * 2)


def test_a_failed_recipe_is_reported_with_what_it_said(tmp_path):
    build(tmp_path, "echo broken >&2; exit 7")
    status, log = report(tmp_path)
    assert (status, log[-1]) == (7, "broken")


def test_a_failure_before_the_recipe_is_reported_too(tmp_path):
    build(tmp_path, "echo reached", APT_STATUS="100")
    assert report(tmp_path) == (100, ["apt-get ran"])


def test_a_recipe_that_hangs_is_cut_short(tmp_path):
    build(tmp_path, f"{shutil.which('sleep')} 20", LIMIT="1")
    assert report(tmp_path)[0] == 124


def test_it_ends_itself_even_when_it_cannot_report(tmp_path):
    build(tmp_path, "true", STATUS_URL=tmp_path / "missing" / "status")
    assert not (tmp_path / "status").exists()
