"""Reads one trace from whatever files hold it."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from tidegate.contract.errors import TidegateError
from tidegate.model.traces.access_logs import MAX_DAYS, read_logs
from tidegate.model.traces.csv_file import MAX_STEPS, read_csv
from tidegate.model.traces.files import blocks, files_in
from tidegate.model.traces.log_formats import format_of
from tidegate.model.traces.replies import reply_format
from tidegate.model.traces.trace import Trace
from tidegate.text.times import zone_named

OPENING_CHARACTERS = 1 << 18


def read_trace(paths: Sequence[Path], time_zone: str | None = None) -> Trace:
    """CSVs or access logs, as files or folders, added up. `time_zone` is for times with no offset."""
    zone = zone_named(time_zone)
    logs, tables = [], []
    for path in files_in(paths):
        opening = next(blocks(path, OPENING_CHARACTERS), "")
        if form := format_of(path, opening):
            logs.append((path, form, reply_format(opening, form.request)))
        elif opening.strip():  # A log that was just rotated is empty.
            tables.append(path)
    if logs and tables:
        raise TidegateError(
            f"{tables[0]}:1: this is not an access log, and {logs[0][0]} is. Name only logs, or only CSVs."
        )
    if logs:
        return read_logs(logs, zone)
    if not tables:
        named = ", ".join(map(str, paths)) or "The trace"
        raise TidegateError(f"{named}: is empty. Name an access log, or a CSV of time and count.")
    # A file of one day cannot tell 2/3 from 3/2, but its neighbours can.
    orders = (False, True) if len(tables) > 1 else (False,)
    return _added(
        min(({path: read_csv(path, zone, order) for path in tables} for order in orders), key=_spread)
    )


def _spread(traces: dict[Path, Trace]) -> timedelta:
    starts = [trace.start for trace in traces.values()]
    return max(starts) - min(starts)


def _added(traces: dict[Path, Trace]) -> Trace:
    earliest = min(traces, key=lambda path: traces[path].start)
    start, step = traces[earliest].start, traces[earliest].step_seconds
    counts: list[float] = []
    for path, trace in traces.items():
        if trace.step_seconds != step:
            raise TidegateError(
                f"{path}: its steps are {trace.step_seconds:g} s, and those of {earliest} are {step:g} s. "
                "Export both with one period."
            )
        first = round((trace.start - start).total_seconds() / step)
        end = first + len(trace.counts)
        if (end - 1) * step > MAX_DAYS * 86_400 or end > MAX_STEPS:
            raise TidegateError(
                f"{path}: it ends {end * step / 86_400:,.0f} days after {start:%Y-%m-%d}, and a trace spans "
                f"at most {MAX_DAYS} days and {MAX_STEPS:,} steps. Look for a wrong year, or use less."
            )
        counts += [0.0] * (end - len(counts))
        for index, count in enumerate(trace.counts, first):
            counts[index] += count
    return Trace(start, step, counts)
