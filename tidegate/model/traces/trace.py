from dataclasses import dataclass, field, replace
from datetime import datetime

from tidegate.model.weight import Weight


@dataclass(frozen=True)
class Trace:
    # In UTC.
    start: datetime
    step_seconds: float
    counts: list[float]
    # From a log that has sizes.
    weight: Weight | None = field(default=None, compare=False)

    @property
    def seconds(self) -> float:
        return self.step_seconds * len(self.counts)

    @property
    def peak_rate(self) -> float:
        return max(self.counts) / self.step_seconds

    def page_views(self) -> "Trace":
        """Without the requests for files, which are taken to be an even share throughout."""
        each = 1 + self.weight.files if self.weight else 1
        return replace(self, counts=[count / each for count in self.counts])
