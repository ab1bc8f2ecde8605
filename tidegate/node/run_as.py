"""Runs programs as the app's user, with none of root's rights or variables."""

import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tidegate.contract.node_settings import NodeSettings
from tidegate.node import paths
from tidegate.node.app_environment import app_environment


@dataclass(frozen=True)
class RunAs:
    folder: Path
    environment: Mapping[str, str]
    python: str = sys.executable
    user: str | None = None

    def start(self, command: list[str], **options: Any) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(command, **self._options(), **options)

    def run(self, command: list[str], **options: Any) -> "subprocess.CompletedProcess[Any]":
        return subprocess.run(command, **self._options(), **options)

    def _options(self) -> dict[str, Any]:
        identity = {"user": self.user, "group": self.user, "extra_groups": []} if self.user else {}
        return {"cwd": self.folder, "env": self.environment, **identity}


def app_user(environment: Mapping[str, str], folder: Path = Path("/"), python: str = sys.executable) -> RunAs:
    return RunAs(folder, environment, python, paths.APP_USER)


def basic_environment(app: str, code: Path = paths.CODE) -> dict[str, str]:
    basics = {
        "PATH": f"{_programs(app)}:/usr/local/bin:/usr/bin:{code}/bin",
        "HOME": "/var/lib/site",
        "LANG": "C.UTF-8",
    }
    if app == "wordpress":
        basics["WP_CLI_CONFIG_PATH"] = str(paths.LIB / "wordpress/wp-cli.yml")
    return basics


def site_job(settings: NodeSettings) -> RunAs:
    """As the site's own jobs and an operator's commands run."""
    environment = basic_environment(settings.app) | app_environment(settings)
    return app_user(environment, paths.CODE, f"{_programs(settings.app)}/python3")


def _programs(app: str) -> str:
    return f"{paths.VENV}/bin" if app == "gunicorn" else "/usr/bin"
