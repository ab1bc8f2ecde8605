"""Runs the site's own commands on the builder, as the app's user and with none of the builder's variables."""

import os
import pwd
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tidegate.node import paths, run_as

# How this machine reaches the package registries.
PASSED_ON = ("http_proxy", "https_proxy", "no_proxy", "PIP_INDEX_URL", "PIP_CERT", "COMPOSER_CAFILE")
# The failure's own line must leave room for the command's output in a report.
MAX_QUOTED = 200
RELAY_SECONDS = 5


class Commands:
    def __init__(self, user: run_as.RunAs) -> None:
        self._user = user

    def run(self, source: str, command: Sequence[str]) -> None:
        """Ends the bake if it fails. `source` is the file or key that asked for it."""
        quoted = shlex.join(command)[:MAX_QUOTED]
        print(f"$ {quoted}", flush=True)
        try:
            with _own_output() as out:
                status = self._user.run(
                    list(command), stdin=subprocess.DEVNULL, stdout=out, stderr=out
                ).returncode
        except OSError as error:
            sys.exit(
                f"{source}: cannot run `{quoted}`: {error.strerror}. "
                "Give each word separately, and add a missing program to image.packages."
            )
        if status:
            ending = f"failed with exit status {status}" if status > 0 else f"was killed by signal {-status}"
            sys.exit(f"{source}: `{quoted}` {ending}.")


@contextmanager
def _own_output() -> Iterator[int]:
    """A pipe to the log. A script may open /dev/stderr, which the app's user cannot do with root's."""
    reading, writing = os.pipe()
    os.fchown(writing, pwd.getpwnam(paths.APP_USER).pw_uid, -1)
    relay = subprocess.Popen(["cat"], stdin=reading)
    os.close(reading)
    try:
        yield writing
    finally:
        os.close(writing)
        with suppress(subprocess.TimeoutExpired):  # A process that the command left may hold the pipe.
            relay.wait(RELAY_SECONDS)
        relay.kill()


@contextmanager
def commands_in(folder: Path, variables: Mapping[str, str], *writable: Path) -> Iterator[Commands]:
    """Lends the folders to the app's user meanwhile."""
    # Not in /tmp, which Debian keeps in memory.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        passed_on = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        environment = {**passed_on, "TMPDIR": home, **variables, "HOME": home, "PYTHONUNBUFFERED": "1"}
        give(paths.APP_USER, Path(home), folder, *writable)
        yield Commands(run_as.app_user(environment, folder))
        give("root", folder, *writable)


def give(user: str, *folders: Path) -> None:
    subprocess.run(["chown", "-R", "--no-dereference", f"{user}:{user}", *folders], check=True)
