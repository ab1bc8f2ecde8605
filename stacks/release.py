"""How a new image replaces the old."""

from functools import partial

import aws_cdk as cdk
from aws_cdk import aws_autoscaling as autoscaling
from aws_cdk import aws_iam as iam

from tidegate.config import Site
from tidegate.config.connections import RELEASE_PERCENT
from tidegate.contract.names import MIGRATION_SUFFIX, SNAPSHOT_PREFIX
from tidegate.stacks.grants import allow
from tidegate.stacks.nag import accept_wildcards
from tidegate.stacks.state import State


def update_policy() -> autoscaling.UpdatePolicy:
    return autoscaling.UpdatePolicy.instance_refresh(
        strategy=autoscaling.InstanceRefreshStrategy.ROLLING,
        min_healthy_percentage=100,
        max_healthy_percentage=RELEASE_PERCENT,
        instance_warmup=cdk.Duration.minutes(1),
        # By default, a long backup would fail the release. Its job starts again on a new node.
        scale_in_protected_instances=autoscaling.ScaleInProtectedInstances.REFRESH,
    )


def allow_snapshots(role: iam.Role, site: Site, state: State) -> None:
    if site.app == "wordpress" or site.release.migrate:
        ours = cdk.Stack.of(role).format_arn(service="rds", resource=f"snapshot:{SNAPSHOT_PREFIX}*")
        allow(role, ["rds:CreateDBSnapshot", "rds:DescribeDBSnapshots"], [state.database.instance_arn, ours])
        # RDS copies the database's tags to a snapshot in its maker's name.
        allow(role, ["rds:AddTagsToResource"], [ours])
        accept_wildcards(role, "Each snapshot's name ends with its time.", ours)


def allow_pruning(role: iam.Role, state: State) -> None:
    arn = partial(cdk.Stack.of(role).format_arn, service="rds")
    listed = arn(resource="snapshot:*")
    # cdk-nag names another stack's value by its export, which CDK would make only at the end.
    database, owner = state.database.instance_identifier, cdk.Stack.of(state.database)
    if owner is not cdk.Stack.of(role):
        database = owner.export_value(database)
    ours = arn(resource=f"snapshot:{SNAPSHOT_PREFIX}{database}-*{MIGRATION_SUFFIX}")
    allow(role, ["rds:DescribeDBSnapshots"], [state.database.instance_arn, listed])
    allow(role, ["rds:DeleteDBSnapshot"], [ours])
    accept_wildcards(role, "It can delete only the snapshots of this database's migrations.", listed, ours)
