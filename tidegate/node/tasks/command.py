"""Runs an operator's command as the app's user, at most once."""

import base64
import os
import select
import shutil
import subprocess
import tempfile
import time
from typing import IO, Any

from tidegate.contract.errors import TidegateError
from tidegate.node import metadata, run_as
from tidegate.node.tasks.task import Task

GATHER_SECONDS, GATHER_BYTES = 0.3, 4 * 2**20
NO_WP_CLI = " WP-CLI comes with tidegate.lock: run `tidegate update`, and release."


def run(task: Task, command: list[str], has_input: bool) -> dict[str, Any]:
    if task.attempt > 1:
        raise TidegateError(
            "Its node left while the command ran. It may be half done, and was not run again."
        )
    runner = run_as.site_command(task.settings)
    with tempfile.TemporaryFile(dir="/var/tmp") if has_input else _no_input() as given:
        if has_input:
            with task.streams.read("input") as stream:
                shutil.copyfileobj(stream, given)
            given.seek(0)
        try:
            process = runner.start(command, stdin=given, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        except OSError as error:
            hint = NO_WP_CLI if (command[0], task.settings.app) == ("wp", "wordpress") else ""
            raise TidegateError(f"The node cannot run {command[0]}: {error.strerror}.{hint}") from None
        _relay(task, process)
        status = process.wait()
        return {
            "node": metadata.read("meta-data/instance-id"),
            "status": status if status >= 0 else 128 - status,
            "wanted_input": not has_input and os.fstat(given.fileno()).st_atime > 0,
        }


def _no_input() -> IO[bytes]:
    """An empty file whose access time tells if anything tried to read it. A disk may be mounted noatime."""
    descriptor = os.memfd_create("input")
    os.utime(descriptor, (0, 0))
    return os.fdopen(descriptor, "rb")


def _relay(task: Task, process: "subprocess.Popen[bytes]") -> None:
    """Until the command ends, and not until its pipes do: a process that it left may hold them."""
    assert process.stdout and process.stderr
    pipes = {process.stdout: "stdout", process.stderr: "stderr"}
    while pipes:
        has_ended = process.poll() is not None
        if gathered := _gather(pipes):
            task.say(**{name: base64.b64encode(data).decode() for name, data in gathered.items()})
        if has_ended:
            return


def _gather(pipes: dict[IO[bytes], str]) -> dict[str, bytearray]:
    gathered: dict[str, bytearray] = {}
    until = time.monotonic() + GATHER_SECONDS
    while (
        pipes and (left := until - time.monotonic()) > 0 and sum(map(len, gathered.values())) < GATHER_BYTES
    ):
        for pipe in select.select(list(pipes), [], [], left)[0]:
            if data := os.read(pipe.fileno(), 2**20):
                gathered.setdefault(pipes[pipe], bytearray()).extend(data)
            else:
                del pipes[pipe]
    return gathered
