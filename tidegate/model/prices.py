"""The price file, and what a node costs by it."""

import datetime
import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tidegate.config.instance_types import is_burstable
from tidegate.contract.errors import TidegateError
from tidegate.text.files import read_text

BUILT_IN = Path(__file__).with_name("prices.toml")
HOURS_A_MONTH = 730
OWN_FILE = "Save `tidegate cost --print-prices` to a file, add it there, and pass the file with --prices."

Dollars = Annotated[float, Field(ge=0, le=1e6, strict=True)]
Amount = Annotated[float, Field(ge=0, le=1e15, strict=True)]
# The GB in a month from which each price of a GB holds.
Steps = Annotated[list[tuple[Amount, Dollars]], Field(min_length=1)]


class UnknownPrice(TidegateError):
    pass


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Rates(_Table):
    address_hour: Dollars
    alarm_metric_month: Dollars
    balancer_hour: Dollars
    balancer_unit_hour: Dollars
    cloudfront_ten_thousand_requests: Dollars
    custom_metric_month: Dollars
    dashboard_month: Dollars
    database_gb_month: Dollars
    detailed_monitoring_month: Dollars
    disk_gb_month: Dollars
    fast_alarm_metric_month: Dollars
    lambda_gb_second: Dollars
    lambda_million_calls: Dollars
    log_gb: Dollars
    metric_thousand_calls: Dollars
    secret_month: Dollars
    secret_ten_thousand_calls: Dollars
    snapshot_gb_month: Dollars
    table_million_reads: Dollars
    table_million_writes: Dollars
    # With defaults, so that a price file saved before these were charged still loads.
    bucket_gb_month: Dollars = 0.023
    cloudfront_free_gb: Amount = 1024
    cloudfront_free_requests: Amount = 10_000_000
    data_out_free_gb: Amount = 100
    efs_read_gb: Dollars = 0.03
    nat_gb: Dollars = 0.045
    nat_hour: Dollars = 0.045
    queue_million_requests: Dollars = 0.40
    spot_share: Dollars = 1.0
    waf_acl_month: Dollars = 5.00
    waf_million_requests: Dollars = 0.60
    waf_rule_month: Dollars = 1.00


class Tiers(_Table):
    cloudfront_gb: Steps = [(0, 0.085), (10_240, 0.08), (51_200, 0.06), (153_600, 0.04), (512_000, 0.03)]
    data_out_gb: Steps = [(0, 0.09), (10_240, 0.085), (51_200, 0.07), (153_600, 0.05)]


def tiered(gb: float, steps: Steps) -> float:
    """Dollars for this much."""
    dollars = 0.0
    for start, price in sorted(steps, reverse=True):
        dollars, gb = dollars + max(0, gb - start) * price, min(gb, start)
    return dollars


class Burstable(_Table):
    vcpus: Annotated[int, Field(ge=1)]
    baseline: Annotated[float, Field(ge=0, le=1)]
    vcpu_hour: Dollars


class Prices(_Table):
    date: datetime.date
    region: str
    rates: Rates
    tiers: Tiers = Tiers()
    instances: dict[str, Dollars]
    burstable: dict[str, Burstable] = {}

    def instance_hour(self, instance_type: str) -> float:
        if instance_type not in self.instances:
            raise UnknownPrice(f"The price file has no {instance_type} under [instances]. {OWN_FILE}")
        return self.instances[instance_type]

    def node_hour(self, instance_type: str, disk_gb: float) -> float:
        """A running node: instance, address, disk and detailed monitoring."""
        return (
            self.instance_hour(instance_type)
            + self.rates.address_hour
            + self.stopped_node_hour(disk_gb)
            + self.rates.detailed_monitoring_month / HOURS_A_MONTH
        )

    def stopped_node_hour(self, disk_gb: float) -> float:
        return disk_gb * self.rates.disk_gb_month / HOURS_A_MONTH

    def burst(self, instance_type: str) -> Burstable | None:
        """None for a type whose whole CPU is in its price."""
        self.instance_hour(instance_type)
        if is_burstable(instance_type) and instance_type not in self.burstable:
            raise UnknownPrice(f"The price file has no {instance_type} under [burstable]. {OWN_FILE}")
        return self.burstable.get(instance_type)


def load_prices(path: Path | None = None) -> Prices:
    path = path or BUILT_IN
    try:
        return Prices.model_validate(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        problems = [f"{path}: {error}."]
    except ValidationError as error:
        problems = [f"{path}: {'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors()]
    way_out = "`tidegate cost --print-prices` shows the form. An instance type goes in quotes."
    raise TidegateError("\n".join([*problems[:10], way_out]))
