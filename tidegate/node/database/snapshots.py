"""The RDS snapshot before a migration."""

import time
from typing import Any

from tidegate.contract.names import SNAPSHOT_PREFIX
from tidegate.contract.polling import polling

WAIT_MINUTES = 20
POLL_SECONDS = 10


def take(rds: Any, database: str, suffix: str = "") -> str:
    """Returns its name once it is available. RDS does not say which earlier moment would be safe."""
    name = f"{SNAPSHOT_PREFIX}{database}-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}{suffix}"
    for _ in polling(POLL_SECONDS, WAIT_MINUTES * 60):
        if (status := _status(rds, database, name)) == "available":
            return name
        if status == "failed":
            break
    raise RuntimeError(f"the database was not migrated, because the snapshot {name} is {status}.")


def _status(rds: Any, database: str, name: str) -> str:
    """Starts the snapshot, if RDS does not have it yet."""
    try:
        try:
            (snapshot,) = rds.describe_db_snapshots(DBSnapshotIdentifier=name)["DBSnapshots"]
        except rds.exceptions.DBSnapshotNotFoundFault:
            made = rds.create_db_snapshot(DBInstanceIdentifier=database, DBSnapshotIdentifier=name)
            snapshot = made["DBSnapshot"]
    except rds.exceptions.DBSnapshotAlreadyExistsFault:  # botocore sent the call twice.
        return "creating"
    except rds.exceptions.InvalidDBInstanceStateFault:  # As during the daily backup.
        return "still waiting for the database to be available"
    return str(snapshot["Status"])
