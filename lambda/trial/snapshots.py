"""Deletes old migrations' snapshots. Each is billed, and RDS allows a Region 100 by default."""

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from tidegate.contract.names import MIGRATION_SUFFIX, SNAPSHOT_PREFIX

KEEP = 5


def prune(database: str) -> None:
    """Never fails a release. The next one tries again."""
    rds = boto3.client("rds")
    try:
        pages = rds.get_paginator("describe_db_snapshots").paginate(
            DBInstanceIdentifier=database, SnapshotType="manual"
        )
        names = pages.search("DBSnapshots[?Status == 'available'].DBSnapshotIdentifier")
        start = f"{SNAPSHOT_PREFIX}{database}-"
        # The time follows, so they sort by age.
        ours = sorted(name for name in names if name.startswith(start) and name.endswith(MIGRATION_SUFFIX))
        # After a run of failed attempts, only the day's first is from before them all.
        firsts = sorted({name.removeprefix(start)[:8]: name for name in reversed(ours)}.values())
        for name in sorted(set(ours[:-KEEP]) - set(firsts[-KEEP:])):
            rds.delete_db_snapshot(DBSnapshotIdentifier=name)
    except (BotoCoreError, ClientError) as error:
        print(f"Old snapshots were not deleted: {error}")
