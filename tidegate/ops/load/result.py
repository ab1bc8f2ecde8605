"""What a run measured."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from tidegate.ops.load.histogram import Histogram
from tidegate.text.units import format_duration

# Late sends matter once they are beyond timer jitter and a real part of the latency reported.
LAG_SECONDS = 0.01
LAG_SHARE = 0.25
FULL_CORE = 0.9


def is_ok(status: int) -> bool:
    return 200 <= status < 400


@dataclass
class Result:
    # From the start to the last reply.
    seconds: float = 0
    statuses: Counter[int] = field(default_factory=Counter)
    # Requests with no whole reply, by cause.
    errors: Counter[str] = field(default_factory=Counter)
    latency: Histogram = field(default_factory=Histogram)
    # 2xx and 3xx replies only.
    ok_latency: Histogram = field(default_factory=Histogram)
    # As they arrived, with their headers.
    ok_bytes: int = 0
    # How long after its intended time each request was started.
    send_lag: Histogram = field(default_factory=Histogram)
    # Errors that were this machine's fault.
    unsent: int = 0
    resent: int = 0
    connections: int = 0
    cpu_seconds: float = 0
    interrupted: bool = False
    # Still waiting when the run was interrupted, and in no other figure.
    unfinished: int = 0

    @property
    def requests(self) -> int:
        return self.latency.count

    @property
    def ok(self) -> int:
        return self.ok_latency.count

    @property
    def failed(self) -> int:
        return self.requests - self.ok

    @property
    def generator_limit(self) -> str | None:
        """Why the figures describe the generator more than the server, if they do."""
        if self.unsent:
            return f"{self.unsent:,} requests could not be sent"
        if self.seconds >= 1 and self.cpu_seconds > FULL_CORE * self.seconds:
            return "it filled its one core"
        lag = self.send_lag.percentile(99)
        if self.requests and lag > max(LAG_SECONDS, LAG_SHARE * self.latency.percentile(99)):
            return f"1% of requests left {format_duration(lag)} or more late"
        return None

    def as_json(self, planned_seconds: float = 0) -> dict[str, Any]:
        """`planned_seconds` is the schedule's length, which can end before the last reply or after it."""
        sending = self.seconds if self.interrupted else planned_seconds or self.seconds
        seconds = max(sending, self.seconds)
        return {
            "seconds": seconds,
            "requests": self.requests,
            "ok": self.ok,
            "failed": self.failed,
            "offered_rate": (self.requests + self.unfinished) / sending if sending else 0,
            "ok_rate": self.ok / seconds if seconds else 0,
            "bytes_each": self.ok_bytes / self.ok if self.ok else None,
            "statuses": {str(status): count for status, count in sorted(self.statuses.items())},
            "errors": dict(self.errors),
            "latency_seconds": self.latency.summary(),
            "ok_latency_seconds": self.ok_latency.summary(),
            "send_lag_seconds": self.send_lag.summary(),
            "generator_limit": self.generator_limit,
            "connections": self.connections,
            "resent": self.resent,
            "interrupted": self.interrupted,
            "unfinished": self.unfinished,
        }
