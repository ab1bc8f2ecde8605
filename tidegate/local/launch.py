"""Starts and stops the supervisor, for `tidegate up` and `tidegate down`."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from tidegate.contract.errors import TidegateError
from tidegate.contract.polling import polling
from tidegate.local import host
from tidegate.local.options import Options
from tidegate.local.state import RehearsalFiles

STOP_SECONDS = 60
UNSHARE = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "--propagation=private")


class Launch:
    """The rehearsal stops when the `with` block ends, unless it was detached."""

    def __init__(self, options: Options) -> None:
        host.require_tools()
        self._state = RehearsalFiles(Path(options.root))
        if self._state.pid():
            raise TidegateError("The rehearsal is already running. Stop it with `tidegate down`.")
        self._state.folder.mkdir(mode=0o700, exist_ok=True)
        self._log = self._state.folder / "supervisor.log"
        self._detached = False
        command = [sys.executable, "-P", "-m", "tidegate.local.supervisor", json.dumps(asdict(options))]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [*UNSHARE, *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._detached:
            assert self._process.stdin
            self._process.stdin.close()
            try:
                self._process.wait(STOP_SECONDS)
            finally:
                self._process.kill()
                self._process.wait()
            if not self._state.pid():
                self._state.sweep()

    def wait_until_ready(self, progress: Callable[[str], None]) -> dict[str, Any]:
        for message in map(json.loads, self._process.stdout or ()):
            if "error" in message:
                raise TidegateError(message["error"])
            if "ready" in message:
                return dict(message["ready"])
            progress(message["progress"])
        raise TidegateError(
            f"The rehearsal stopped before it was ready.\n{self._log.read_text()[-3000:]}".strip()
        )

    def detach(self) -> None:
        assert self._process.stdin
        self._process.stdin.write(b"\n")
        self._process.stdin.close()
        self._detached = True

    def wait(self, say: Callable[[str], None]) -> None:
        for message in map(json.loads, self._process.stdout or ()):
            say(message.get("progress") or message["error"])
        self._process.wait()


def stop(state: RehearsalFiles) -> bool:
    """Returns whether a rehearsal was running."""
    pid = state.pid()
    if pid:
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            # unshare, which ends last.
            parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]
            os.kill(pid, signal.SIGTERM)
            deadline = time.monotonic() + STOP_SECONDS
            for _ in polling(0.05):
                if not Path(f"/proc/{parent}/ns/mnt").exists():
                    break
                if time.monotonic() > deadline:
                    os.kill(pid, signal.SIGKILL)
    if state.folder.exists():
        state.sweep()
    return bool(pid)
