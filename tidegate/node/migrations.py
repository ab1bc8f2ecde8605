"""Brings the database up to the image's code: under the fleet's lock, and after a snapshot."""

import logging
import math
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from tidegate.contract.names import MIGRATION_SUFFIX
from tidegate.contract.node_settings import NodeSettings
from tidegate.node import run_as
from tidegate.node.aws import Aws
from tidegate.node.database import snapshots
from tidegate.node.database.lock import site_lock
from tidegate.node.database.server import app_server
from tidegate.node.secret_values import SecretValues
from tidegate.node.wordpress import upgrade

log = logging.getLogger(__name__)

BACKOFF_SECONDS = 600
TAIL_LINES, LINE_CHARACTERS = 30, 500


class Migrations:
    """WordPress's own upgrade, if it is due, and then the commands of `release.migrate`."""

    def __init__(self, settings: NodeSettings, aws: Aws, commands: Sequence[Sequence[str]] = ()) -> None:
        self._settings, self._aws, self._commands = settings, aws, commands
        self._retry_at, self._failure = 0.0, ""

    def are_due(self) -> bool:
        return bool(self._commands) or upgrade.is_due(self._settings)

    def run_if_due(self) -> None:
        """For a node that serves. A first deploy, an import or a restore can bring an older database."""
        if not self.are_due():
            return
        if time.monotonic() < self._retry_at:
            raise RuntimeError(self._failure)
        try:
            self.run()
        except Exception as error:
            self._retry_at, self._failure = time.monotonic() + BACKOFF_SECONDS, str(error)
            raise

    def run(self, deadline: float = math.inf) -> None:
        """A command that still runs at `deadline`, on the monotonic clock, is killed."""
        with site_lock(app_server()) as confirm_lock:
            is_upgrade = upgrade.is_due(self._settings)
            snapshot = ""
            if self._commands or (is_upgrade and not upgrade.has_snapshot()):
                # WordPress's upgrades are rare, so their snapshots are never pruned.
                snapshot = self._take_snapshot("" if is_upgrade else MIGRATION_SUFFIX)
                if is_upgrade:
                    upgrade.note_snapshot()
            if is_upgrade:
                confirm_lock()
                upgrade.run(self._settings)
            for command in self._commands:
                confirm_lock()
                fault, output = run_command(run_as.site_command(self._settings), command, deadline)
                if fault:
                    raise RuntimeError(
                        f"release.migrate: `{shlex.join(command)[:200]}` {fault} What has changed in the "
                        f"database stays so. The snapshot {snapshot} is from before.\n{output}".strip()
                    )

    def _take_snapshot(self, suffix: str) -> str:
        name = snapshots.take(self._aws.client("rds", 30), self._settings.release["database"], suffix)
        log.info("took the snapshot %s, before migrating the database", name)
        return name


def run_command(runner: run_as.RunAs, command: Sequence[str], deadline: float) -> tuple[str, str]:
    """Logs its output. Returns how it failed, if it did, and its last lines."""
    log.info("migrate: %s", shlex.join(command))
    # Not a pipe, which a process that it leaves behind would hold open.
    with tempfile.TemporaryFile("w+", dir="/var/tmp", errors="replace") as output:
        try:
            process = runner.start(
                list(command), stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        except OSError as error:
            return f"cannot be run: {error.strerror}.", ""
        fault = _wait(process, deadline)
        output.seek(0)
        secrets, tail = SecretValues(runner.environment), deque[str](maxlen=TAIL_LINES)
        for line in filter(None, map(str.rstrip, output)):
            tail.append(secrets.hide(line)[:LINE_CHARACTERS])
            log.info("migrate: %s", tail[-1])
    return fault, "\n".join(tail)


def _wait(process: "subprocess.Popen[bytes]", deadline: float) -> str:
    try:
        status = process.wait(deadline - time.monotonic())
    except subprocess.TimeoutExpired:
        return (
            "was killed, since a deploy cannot wait any longer. Move the slow work to a job, or do it "
            "with `tidegate run`."
        )
    finally:
        with suppress(ProcessLookupError):  # Nothing that it started may outlast the lock.
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    if status < 0:
        return f"was ended by signal {-status}."
    return f"failed with exit status {status}." if status else ""
