"""The nodes' journals, which are all that is left of a rehearsal's logs once it has stopped."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tidegate.ops.logs.groups import Line


def kept_lines(journals: Path, start: int, node: str | None, text: str) -> list[Line]:
    lines = (line for folder in journals.glob(node or "i-*") for line in _read(folder, start))
    return sorted((line for line in lines if text in line.message), key=lambda line: line.milliseconds)


def _read(folder: Path, start: int) -> Iterator[Line]:
    options = ["--quiet", "--all", "--output=json", "--priority=info", f"--since=@{max(0, start) // 1000}"]
    journal = subprocess.run(["journalctl", f"--directory={folder}", *options], capture_output=True)
    for entry in map(json.loads, journal.stdout.splitlines()):
        message = f"{_text(entry.get('SYSLOG_IDENTIFIER', 'system'))}: {_text(entry.get('MESSAGE', ''))}"
        at = int(entry["__REALTIME_TIMESTAMP"]) // 1000
        yield Line(at, f"{folder.name}/system", entry["__CURSOR"], message)


def _text(field: Any) -> str:
    """journalctl writes a field that is not printable text as a list of its bytes."""
    return bytes(field).decode(errors="replace") if isinstance(field, list) else str(field)
