import botocore.session
import pytest
from botocore.stub import ANY, Stubber

from tidegate.contract.names import SNAPSHOT_PREFIX
from tidegate.node.database import snapshots

MISSING = ("describe_db_snapshots", "DBSnapshotNotFound")


@pytest.fixture
def take(monkeypatch):
    """Takes a snapshot from an RDS that gives these errors and statuses in turn. moto's is ready at once."""
    monkeypatch.setattr(snapshots, "POLL_SECONDS", 0)
    rds = botocore.session.get_session().create_client(
        "rds",
        "us-east-1",
        endpoint_url="http://127.0.0.1:9",
        aws_access_key_id="x",
        aws_secret_access_key="x",
    )

    def take(*replies):
        with Stubber(rds) as stub:
            for reply in replies:
                if isinstance(reply, tuple):
                    stub.add_client_error(*reply)
                elif reply == "started":
                    asked = {"DBInstanceIdentifier": "db", "DBSnapshotIdentifier": ANY}
                    stub.add_response("create_db_snapshot", {"DBSnapshot": {"Status": "creating"}}, asked)
                else:
                    stub.add_response("describe_db_snapshots", {"DBSnapshots": [{"Status": reply}]})
            name = snapshots.take(rds, "db")
            stub.assert_no_pending_responses()
        return name

    return take


def test_it_waits_out_the_daily_backup_and_then_its_own_snapshot(take):
    busy = ("create_db_snapshot", "InvalidDBInstanceState")
    assert take(MISSING, busy, MISSING, "started", "creating", "available").startswith(SNAPSHOT_PREFIX)


def test_a_call_that_was_sent_twice_is_one_snapshot(take):
    assert take(MISSING, ("create_db_snapshot", "DBSnapshotAlreadyExists"), "available")


def test_with_no_snapshot_nothing_goes_on(take, monkeypatch):
    with pytest.raises(RuntimeError, match="is failed"):
        take(MISSING, "started", "failed")
    with pytest.raises(Exception, match="SnapshotQuotaExceeded"):
        take(MISSING, ("create_db_snapshot", "SnapshotQuotaExceeded"))
    monkeypatch.setattr(snapshots, "WAIT_MINUTES", 0)
    with pytest.raises(RuntimeError, match="is creating"):
        take(MISSING, "started")
