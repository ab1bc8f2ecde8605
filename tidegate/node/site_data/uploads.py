"""The uploads tree. It is the app's, who may have put links in it, so all work is done as that user."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, cast

from tidegate.contract.errors import TidegateError
from tidegate.node import paths, run_as
from tidegate.node.site_data import upload_work
from tidegate.node.site_data.file_tree import Entry
from tidegate.node.site_data.upload_moves import RELEASES, SESSIONS, WORK

CHUNK_BYTES = 2**20
ENVIRONMENT = {"PATH": "/usr/bin", "LANG": "C.UTF-8", "MALLOC_ARENA_MAX": "2"}


@contextmanager
def packed(wanted: Callable[[Entry], bool] = bool, of_replaced_site: bool = False) -> Iterator[IO[bytes]]:
    """Gives a tar of the uploads. It is whole only if the block ends with no error."""
    with tempfile.TemporaryFile(dir="/var/tmp") as chosen:
        with _as_app(*_program("list_files", of_replaced_site)) as listing:
            chosen.writelines(line for line in listing if wanted(Entry(*json.loads(line))))
        chosen.seek(0)
        with _as_app(*_program("pack"), stdin=chosen) as archive:
            yield archive


def pack_uploads(out: IO[bytes]) -> None:
    with packed() as archive:
        shutil.copyfileobj(archive, out, CHUNK_BYTES)


def stage(archive: IO[bytes]) -> None:
    move("prepare")
    with _as_app(*_program("unpack"), stdin=subprocess.PIPE) as unpacker, suppress(BrokenPipeError):
        shutil.copyfileobj(archive, unpacker, CHUNK_BYTES)


def has_files() -> bool:
    left_out = [
        word for name in (SESSIONS, WORK, RELEASES) for word in ("-path", f"./{name}", "-prune", "-o")
    ]
    with _as_app("find", ".", *left_out, "-type", "f", "-print", "-quit") as found:
        return bool(found.read())


def move(action: str, *arguments: object) -> Any:
    """Runs that function of upload_moves, and returns what it does."""
    with _as_app(*_program(action, *arguments)) as output:
        said = output.read()
    return json.loads(said or "null")


def _program(action: str, *arguments: object) -> list[str]:
    return [sys.executable, "-I", "-m", upload_work.__name__, action, *map(json.dumps, arguments)]


@contextmanager
def _as_app(*command: str, stdin: IO[bytes] | int = subprocess.DEVNULL) -> Iterator[IO[bytes]]:
    """Gives the command's input if that is a pipe, and else its output."""
    if not paths.has_uploads():
        raise TidegateError("This node has not mounted the uploads. See `tidegate status`, and try again.")
    with tempfile.TemporaryFile() as errors:
        process = run_as.app_user(ENVIRONMENT, paths.UPLOADS).start(
            list(command),
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=errors,
            umask=0o022,
            pipesize=CHUNK_BYTES,
        )
        try:
            yield cast(IO[bytes], process.stdin or process.stdout)
        except BaseException:
            # If it has failed by itself, that is the cause.
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            process.kill()
            process.communicate()
            if process.returncode <= 0:
                raise
        else:
            process.communicate()
        if process.returncode:
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise TidegateError(f"Work on the uploads failed: {said or 'it was killed'}.")
