"""Counts the lines of access logs by time. Memory grows with the span, not with the lines."""

from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from pathlib import Path

from tidegate.contract.errors import TidegateError
from tidegate.model.traces.files import blocks
from tidegate.model.traces.log_formats import LogFormat
from tidegate.model.traces.replies import ReplyFormat, ReplyTally
from tidegate.model.traces.trace import Trace

MAX_DAYS = 400
STEP_SECONDS = 10
STEPS_A_DAY = 86_400 // STEP_SECONDS
# With fewer requests than this in the busiest step, the peak is largely chance, so steps grow to a minute.
CLEAR_PEAK = 100
MAX_PENDING_STAMPS = 300_000

# A time without its last digit, which makes the steps, and its offset.
Stamp = tuple[str, str]
MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTHS = {name: f"{number:02}" for number, name in enumerate(MONTH_NAMES, 1)}
SECONDS_INTO_HOUR = {f"{at // 60:02}:{at % 60 // 10}": at for at in range(0, 3600, STEP_SECONDS)}


def read_logs(logs: Sequence[tuple[Path, LogFormat, ReplyFormat | None]], zone: tzinfo) -> Trace:
    tally, replies = _Tally(zone), ReplyTally()
    for path, form, reply_form in logs:
        pending = Counter[Stamp]()
        for block in blocks(path):
            stamps = form.request.findall(block)
            # A last line with no end may still be being written.
            whole = block[: block.rfind("\n") + 1]
            lines = block.count("\n") + bool(form.request.match(block, len(whole)))
            if len(stamps) != lines and any(_is_foreign(line, form) for line in whole.split("\n")):
                raise _foreign_line(path, form)
            pending.update(stamps)
            if reply_form:
                replies.add(block, reply_form)
            if len(pending) > MAX_PENDING_STAMPS:
                tally.add(pending, path, form)
                pending.clear()
        tally.add(pending, path, form)
    return replace(tally.trace(), weight=replies.weight())


class _Tally:
    def __init__(self, zone: tzinfo) -> None:
        self._zone, self._hour_start = zone, cache(_hour_start)
        self._days: dict[int, array[int]] = {}
        # Where each day was first seen, for an error to point at.
        self._sources: dict[int, tuple[Path, LogFormat, Stamp]] = {}

    def add(self, counts: Counter[Stamp], path: Path, form: LogFormat) -> None:
        for stamp, count in counts.items():
            try:
                seconds = self._seconds(*stamp, UTC if form.is_utc else self._zone)
            except (KeyError, ValueError, OverflowError):
                raise TidegateError(
                    f"{_place(path, form, stamp)}: there is no such time. Correct the line or remove it."
                ) from None
            day, step = divmod(seconds // STEP_SECONDS, STEPS_A_DAY)
            if day not in self._days:
                self._sources[day] = (path, form, stamp)
                self._check_span()
                self._days[day] = array("I", [0]) * STEPS_A_DAY
            self._days[day][step] += count

    def trace(self) -> Trace:
        days, quiet = range(min(self._days), max(self._days) + 1), array("I", [0]) * STEPS_A_DAY
        counts = array("I")
        for day in days:
            counts += self._days.get(day, quiet)
        merged = 1 if max(counts) >= CLEAR_PEAK else 60 // STEP_SECONDS
        first = next(step for step, count in enumerate(counts) if count) // merged * merged
        end = len(counts) - next(step for step, count in enumerate(reversed(counts)) if count)
        return Trace(
            datetime.fromtimestamp(0, UTC) + timedelta(days[0], first * STEP_SECONDS),
            float(merged * STEP_SECONDS),
            [float(sum(counts[step : step + merged])) for step in range(first, end, merged)],
        )

    def _seconds(self, time: str, offset: str, zone: tzinfo) -> int:
        if time.isdigit():
            return int(time) * 10
        return self._hour_start(zone, time[:-5], offset) + SECONDS_INTO_HOUR[time[-4:]]

    def _check_span(self) -> None:
        first, last = min(self._sources), max(self._sources)
        if last - first > MAX_DAYS:
            raise TidegateError(
                f"{_place(*self._sources[last])}: this time is {last - first:,} days after the one at "
                f"{_place(*self._sources[first])}, and a trace spans at most {MAX_DAYS}. "
                "Correct one of them, or name fewer files."
            )


def _hour_start(zone: tzinfo, hour: str, offset: str) -> int:
    if hour[2] == "/":
        hour = f"{hour[7:11]}-{MONTHS[hour[3:6].lower()]}-{hour[:2]}T{hour[12:]}"
    time = datetime.fromisoformat(f"{hour[:10].replace('/', '-')}T{hour[-2:]}:00{offset}")
    return int((time if offset else time.replace(tzinfo=zone)).astimezone(UTC).timestamp())


def _is_foreign(line: str, form: LogFormat) -> bool:
    return line.strip()[:1] not in ("", "#") and not (form.request.match(line) or form.other.match(line))


def _foreign_line(path: Path, form: LogFormat) -> TidegateError:
    number, line = _first_line(path, lambda line: _is_foreign(line, form))
    return TidegateError(
        f"{path}:{number}: {line[:60]!r} is not an access log line like the file's others. Remove it."
    )


def _place(path: Path, form: LogFormat, stamp: Stamp) -> str:
    return f"{path}:{_first_line(path, lambda line: stamp in form.request.findall(line))[0]}"


def _first_line(path: Path, wanted: Callable[[str], bool]) -> tuple[int, str]:
    """Reads the file again, so that only an error pays for line numbers."""
    lines = (line for block in blocks(path) for line in block.removesuffix("\n").split("\n"))
    for number, line in enumerate(lines, 1):
        if wanted(line):
            return number, line
    raise TidegateError(f"{path}: changed while it was read. Use a copy.")
