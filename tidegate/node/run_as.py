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
    """PHP's errors are in its output as well as the logs, since only the end of that is kept."""
    return _site(settings, "php-job")


def site_command(settings: NodeSettings) -> RunAs:
    """For a command whose whole output is read. PHP logs to that."""
    return _site(settings, "php-stderr")


def with_php_options(environment: Mapping[str, str], folder: str) -> dict[str, str]:
    # An empty entry stands for PHP's usual folder.
    folders = f"{environment.get('PHP_INI_SCAN_DIR', '')}:{paths.LIB / folder}"
    return {**environment, "PHP_INI_SCAN_DIR": folders}


def _site(settings: NodeSettings, php_options: str) -> RunAs:
    environment = with_php_options(basic_environment(settings.app) | app_environment(settings), php_options)
    return app_user(environment, paths.CODE, f"{_programs(settings.app)}/python3")


def _programs(app: str) -> str:
    return f"{paths.VENV}/bin" if app == "gunicorn" else "/usr/bin"
