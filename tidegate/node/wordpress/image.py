"""The image's WordPress: its version, and our scripts that load it."""

import re
import subprocess

from tidegate.node import paths, run_as


def version() -> tuple[str, int]:
    """Its release, and the version of the database layout that it expects."""
    code = (paths.SITE / "wp-includes/version.php").read_text()
    found = dict(re.findall(r"^\$(wp_version|wp_db_version)\s*=\s*'?([^';]+)", code, re.M))
    return found["wp_version"], int(found["wp_db_version"])


def run_script(name: str, environment: dict[str, str], timeout: int, input: str = "") -> tuple[int, str]:
    """Returns its status and output. The site's must-use plugins run in it, so it is not run as root."""
    command = ["/usr/bin/php", "-d", "error_log=", str(paths.LIB / "wordpress" / name)]
    php = run_as.app_user(environment).run(
        command, input=input.encode(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=timeout
    )
    return php.returncode, php.stdout.decode(errors="replace").strip()
