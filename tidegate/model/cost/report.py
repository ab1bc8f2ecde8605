"""Bills as JSON and as text."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from tidegate.model.cost.bill import Bill
from tidegate.model.cost.charges import Line
from tidegate.model.prices import HOURS_A_MONTH, Prices
from tidegate.text.table import aligned


@dataclass(frozen=True)
class Report:
    env: str
    region: str
    prices: Prices
    idle: Bill
    trace: Bill | None

    def warnings(self) -> list[str]:
        found = [f"Left out of the total: {resource}" for resource in self._fullest.unpriced_resources]
        if self.region != self.prices.region:
            found.append(
                f"The site is in {self.region}, and these prices are for {self.prices.region}. "
                "Save `tidegate cost --print-prices` to a file, edit it, and pass it with --prices."
            )
        return [*found, *self._fullest.usage.warnings]

    def as_json(self) -> dict[str, Any]:
        return {
            "env": self.env,
            "region": self.region,
            "prices": {"date": self.prices.date.isoformat(), "region": self.prices.region},
            "idle": _as_json(self.idle),
            "trace": _as_json(self.trace) if self.trace else None,
            "unpriced_resources": self._fullest.unpriced_resources,
            "unpriced_usage": self._fullest.unpriced_usage,
            "warnings": self.warnings(),
        }

    def as_text(self) -> str:
        bills = {"Idle": self.idle} | ({"Trace": self.trace} if self.trace else {})
        columns = [{line.name: line.dollars for line in bill.lines} for bill in bills.values()]
        rows = [["", "Use under the trace" if self.trace else "Use", *bills]]
        for line in self._fullest.lines + self._only_idle:
            use = f"{line.quantity:,.{0 if line.quantity >= 100 else 2}f}".removesuffix(".00")
            unit = line.unit.removesuffix("s") if use == "1" else line.unit
            dollars = (f"{column.get(line.name, 0):,.2f}" for column in columns)
            rows.append([line.name + " *" * line.tidegate, f"{use} {unit}", *dollars])
        rows.append(["Total", "", *(f"{bill.dollars:,.2f}" for bill in bills.values())])
        ours = (f"{bill.tidegate_dollars:,.2f}" for bill in bills.values())
        rows.append(["* Tidegate's metrics, Lambdas, heartbeats", "", *ours])
        lines = [
            f"{self.env}: US dollars a month, at {self.prices.region}'s prices of {self.prices.date}, "
            "with no free tier but for traffic.",
            "",
            *aligned(rows, right=len(bills)),
        ]
        if self.trace:
            usage = self.trace.usage
            lines += [
                "",
                f"The trace is simulated, and repeated to fill a month: {usage.requests:,.0f} page views, "
                f"{usage.node_hours / HOURS_A_MONTH:.2f} nodes on average, "
                f"{usage.unserved_share:.2%} unserved.",
                *([str(usage.weight)] if usage.weight else []),
            ]
        lines += ["", "Not priced:", *(f"  {usage}" for usage in self._fullest.unpriced_usage)]
        return "\n".join(lines + [f"\n{warning}" for warning in self.warnings()])

    @property
    def _fullest(self) -> Bill:
        return self.trace or self.idle

    @property
    def _only_idle(self) -> list[Line]:
        """A fleet that is always at its largest has no warm pool."""
        names = {line.name for line in self._fullest.lines}
        return [replace(line, quantity=0) for line in self.idle.lines if line.name not in names]


def _as_json(bill: Bill) -> dict[str, Any]:
    lines = [asdict(line) | {"dollars": line.dollars} for line in bill.lines]
    return {
        "dollars": bill.dollars,
        "tidegate_dollars": bill.tidegate_dollars,
        **asdict(bill.usage),
        "lines": lines,
    }
