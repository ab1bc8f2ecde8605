"""Finds in a service's log why it failed."""

import re
import subprocess

from tidegate.node.secret_values import SecretValues

LINES, MAX_CHARACTERS = 500, 700
PHP_FATAL = re.compile(r"PHP (?:Fatal|Parse) error")
PYTHON_FRAME = re.compile(r'\s*File "(.+)", line (\d+)')
# All that gunicorn's master knows of a worker's exception.
HALT = "gunicorn.errors.HaltServer"


def read(name: str, since: float = 0) -> list[str]:
    options = ["--boot", "--quiet", "--output=cat", f"--lines={LINES}", f"--identifier={name}"]
    command = ["journalctl", *options, *([f"--since=@{since:.6f}"] if since else [])]
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout.splitlines()


def excerpt(name: str) -> str:
    return f"Its log says: {cause(lines)}" if (lines := read(name)) else ""


def cause(lines: list[str]) -> str:
    """The last exception's own line, or else the last lines that speak of an error."""
    lines = list(map(SecretValues({}).hide, lines))
    errors = [line for line in lines if "error" in line.lower()] or lines
    last = list(dict.fromkeys(errors))[-4:]
    return _last_exception(lines) or " | ".join(line[: MAX_CHARACTERS // len(last)] for line in last)


def _last_exception(lines: list[str]) -> str:
    found, place = "", ""
    for line in lines:
        if fatal := PHP_FATAL.search(line):
            found = line[fatal.start() :][:MAX_CHARACTERS]
        elif frame := PYTHON_FRAME.match(line):
            # Python's own import machinery is never the place to look.
            place = place if place and frame[1].startswith("<") else f"{frame[1]}, line {frame[2]}"
        elif place and line[:1].strip():  # A traceback's first line that is not indented.
            if not line.startswith(HALT):
                found = f"{line[:MAX_CHARACTERS]} ({place})."
            place = ""
    return found
