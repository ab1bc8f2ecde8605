"""The way out of the failures that new accounts meet, known by AWS's words for them."""

import re

from tidegate.ops.doctor.attempts import Failure
from tidegate.ops.doctor.checks.free_plan import UPGRADE, database_settings
from tidegate.ops.doctor.facts import POLICY_DENIAL, Facts

SUPPORT = (
    "Only AWS Support can lift this hold on the account. Open a case under Account and billing, quote the "
    "message, and ask them to"
)
NO_CAPACITY = (
    r"Insufficient\w*Capacity|sufficient (\S+ )?capacity"
    r"|not (currently )?supported in (the|your requested) availability zone"
)
SIZE_KEYS = {"AWS::RDS::DBInstance": "database.size", "AWS::ElastiCache::CacheCluster": "cache.size"}


def remedy(facts: Facts, failure: Failure) -> str | None:
    def says(pattern: str) -> bool:
        return bool(re.search(pattern, failure.reason, re.IGNORECASE))

    if says("does not support creating load balancers"):
        return f"{SUPPORT} allow load balancers in {facts.site.region}."
    if says("must be verified before you can add new CloudFront resources"):
        return (
            f"{SUPPORT} verify it for CloudFront. To do without CloudFront, give the site a [domain] with "
            "domain.cloudfront = false."
        )
    if failure.resource_type == "AWS::CloudFront::CachePolicy" and says("TooMany|limit|maximum"):
        return (
            "Each environment takes one of the account's 20 cache policies. Delete an unused one in "
            "CloudFront's console, or ask for more in Service Quotas."
        )
    if says("FreeTierRestriction|free tier|free plan"):
        settings = database_settings(facts.site) if "RDS" in failure.resource_type else {}
        fit = facts.set_these(settings) if settings else "The findings under Free plan say what fits it."
        return f"The Free plan refuses this. {UPGRADE} {fit}"
    if says(NO_CAPACITY):
        key = SIZE_KEYS.get(failure.resource_type, "fleet.instance_type")
        network = facts.site.network
        zone = ", or set network.zones = 3" * (network.zones < 3)
        zone += " and add one to network.zone_names" * bool(zone and network.zone_names)
        return (
            "AWS has no capacity for that type in the site's zones, which often passes within hours. "
            f"If it does not, choose another family in {key}, such as t3 for t4g{zone}."
        )
    if says(POLICY_DENIAL):
        return (
            "A policy of the account's organization denies this, as for another region or past a spend "
            "limit. See the findings under Account policy, and AWS Settings or the organization's admin."
        )
    return None
