import base64
import json
import time
import uuid
from importlib import import_module

import boto3
import pytest
from moto.cloudformation.models import cloudformation_backends

from tests.support.assembly import ACCOUNT, REGION, synthesized
from tests.support.iam import Need, Role, recording
from tidegate.contract.errors import TidegateError
from tidegate.contract.heartbeat import Heartbeat
from tidegate.contract.trial_plan import TrialPlan
from tidegate.stores import heartbeats, verdicts
from tidegate.stores.verdicts import TrialStatus

handler = import_module("tidegate.lambda.trial.handler")
SETTINGS = {"app": "wordpress", "release": {"database": "db"}}


MIGRATE = [["python3", "manage.py", "migrate", "café"]]
GUNICORN = 'name = "blog"\napp = "gunicorn"\n'
MIGRATING = f'{GUNICORN}release.migrate = {json.dumps(MIGRATE)}\nrelease.check_paths = ["/shop/"]'


class LaunchingRole(Role):
    """Knows what EC2 asks of one who launches from a template."""

    def _needs(self, call):
        if call.operation == "DescribeLaunchTemplateVersions":
            return [Need("ec2:DescribeLaunchTemplateVersions", "*", {})]
        if call.operation != "RunInstances":
            return super()._needs(call)
        template = self._ec2_arn("launch-template", call.params["LaunchTemplate"]["LaunchTemplateId"])
        (tags,) = (each["Tags"] for each in call.params["TagSpecifications"])
        context = {f"aws:RequestTag/{tag['Key']}": tag["Value"] for tag in tags}
        parts = [
            self._ec2_arn(kind, "x") for kind in ("image", "subnet", "security-group", "network-interface")
        ]
        made = [self._ec2_arn(kind, "*") for kind in ("instance", "volume")]
        return [
            *(
                Need("ec2:RunInstances", arn, context | {"ec2:LaunchTemplate": template})
                for arn in (template, *parts, *made)
            ),
            *(Need("ec2:CreateTags", arn, {"ec2:CreateAction": "RunInstances"}) for arn in made),
            Need(
                "iam:PassRole",
                f"arn:aws:iam::{ACCOUNT}:role/NodeRole",
                {"iam:PassedToService": "ec2.amazonaws.com"},
            ),
        ]


class Trials:
    """Plays CloudFormation, and holds every call of the handler to its role."""

    def __init__(self, aws, assembly, table):
        self.ec2, self.table, self.dynamodb = aws.ec2, table, boto3.client("dynamodb")
        made = boto3.client("cloudformation").create_stack(StackName="web", TemplateBody='{"Resources": {}}')
        self.stack = made["StackId"]
        data = {
            "ImageId": aws.ami,
            "UserData": base64.b64encode(json.dumps(SETTINGS).encode()).decode(),
            "NetworkInterfaces": [{"DeviceIndex": 0, "AssociatePublicIpAddress": True}],
        }
        made = aws.ec2.create_launch_template(LaunchTemplateName="node", LaunchTemplateData=data)
        template = assembly.web.id_of("WebFleetNode")
        names = {
            "AWS::StackId": self.stack,
            "Database": "db",
            template: made["LaunchTemplate"]["LaunchTemplateId"],
            f"{template}.LatestVersionNumber": "1",
        }
        self.properties = assembly.resolve(assembly.web.only("Custom::TidegateTrial"), names)
        self.properties |= {"RolledBackTo": "", "ImageId": "ami-new"}
        self.properties["SubnetIds"] = [
            each["SubnetId"] for each in aws.ec2.describe_subnets()["Subnets"][:2]
        ]
        self.role = LaunchingRole(assembly, "WebTrialRole", names)

    def call(self, function, event):
        with recording() as calls:
            try:
                return function(event, None)
            finally:
                assert self.role.denied(calls) == []

    def send(self, kind="Update", stack_status="UPDATE_IN_PROGRESS", old=None, **changes):
        cloudformation_backends[ACCOUNT][REGION].get_stack(self.stack).status = stack_status
        event = {"RequestType": kind, "RequestId": str(uuid.uuid4()), "StackId": self.stack}
        event["ResourceProperties"] = self.properties | changes
        if kind == "Update":
            event["OldResourceProperties"] = self.properties | (
                {"ImageId": "ami-old"} if old is None else old
            )
        return event | self.call(handler.on_event, event)

    def is_complete(self, event, minutes_later=0):
        later = {"StartedAt": time.time() - 60 * minutes_later}
        return self.call(handler.is_complete, event | later)["IsComplete"]

    def say(self, event, outcome, reason=""):
        verdicts.write(self.dynamodb, self.table, event["NodeId"], outcome, reason)

    def plan(self, event):
        found = self.ec2.describe_instance_attribute(InstanceId=event["NodeId"], Attribute="userData")
        return TrialPlan.of(json.loads(base64.b64decode(found["UserData"]["Value"]))["release"])

    def nodes(self):
        found = self.ec2.describe_instances()["Reservations"]
        return [one for each in found for one in each["Instances"] if one["State"]["Name"] != "terminated"]


@pytest.fixture
def trials(aws, assembly, table):
    return Trials(aws, assembly, table)


@pytest.mark.parametrize("config", ['name = "blog"', 'name = "blog"\nfleet.scaling = "classic"'])
def test_the_group_gets_only_the_version_that_was_tried(config):
    web = synthesized(config).web
    group, trial = web["Resources"]["Group"], web.only("Custom::TidegateTrial")
    assert web.of_type("Custom::TidegateTrial").keys() <= set(group["DependsOn"])
    assert group["Properties"]["LaunchTemplate"] == {
        key: trial[key] for key in ("LaunchTemplateId", "Version")
    }
    assert group["Properties"]["VPCZoneIdentifier"] == trial["SubnetIds"]


@pytest.mark.parametrize("kind", ["Update", "Create"])  # Create, in a stack from before there were trials.
def test_a_release_waits_for_its_own_nodes_verdict_and_then_ends_the_node(trials, kind):
    event = trials.send(kind)
    found = trials.ec2.describe_instance_attribute(InstanceId=event["NodeId"], Attribute="userData")
    settings = json.loads(base64.b64decode(found["UserData"]["Value"]))
    release = settings.pop("release")
    assert release["trial"] and release["database"] == "db" and settings == {"app": "wordpress"}
    trials.say({"NodeId": "i-of-an-earlier-release"}, TrialStatus.PASSED)
    assert not trials.is_complete(event)
    trials.say(event, TrialStatus.PASSED)
    assert trials.is_complete(event)
    assert not trials.nodes()


def test_a_failure_is_given_at_once_in_the_nodes_words(trials):
    event = trials.send()
    trials.say(event, TrialStatus.FAILED, "the home page answers 500. Call to undefined function shop()")
    with pytest.raises(handler.ReleaseRefused, match=r"undefined function shop\(\)"):
        trials.is_complete(event)
    assert not trials.nodes()


def test_a_node_that_cannot_configure_itself_fails_within_minutes(trials):
    event = trials.send()
    heartbeats.write(
        trials.dynamodb, trials.table, Heartbeat(event["NodeId"], time.time(), problem="no secret")
    )
    assert not trials.is_complete(event, minutes_later=5)
    with pytest.raises(handler.ReleaseRefused, match=r"6 minutes\. no secret"):
        trials.is_complete(event, minutes_later=7)
    assert not trials.nodes()


def test_a_database_upgrade_gets_longer(trials):
    event = trials.send()
    trials.say(event, TrialStatus.UPGRADING, "It was upgrading.")
    assert not trials.is_complete(event, minutes_later=45)
    with pytest.raises(handler.ReleaseRefused, match="It was upgrading"):
        trials.is_complete(event, minutes_later=51)


@pytest.mark.parametrize(
    ("kind", "status"),
    [
        ("Create", "CREATE_IN_PROGRESS"),
        ("Update", "UPDATE_ROLLBACK_IN_PROGRESS"),
        ("Delete", "DELETE_IN_PROGRESS"),
    ],
)
def test_nothing_else_is_tried_and_a_cancelled_trials_node_is_ended(trials, kind, status):
    trials.send()
    assert trials.is_complete(trials.send(kind, status))
    assert not trials.nodes()


def test_a_full_zone_does_not_fail_a_release(trials, refuse_launches):
    full, other = trials.properties["SubnetIds"]
    refuse_launches({full: "InsufficientInstanceCapacity"})
    trials.send()
    assert [node["SubnetId"] for node in trials.nodes()] == [other]


def test_a_node_that_never_reports_fails_with_its_console(trials, consoles):
    event = trials.send()
    consoles[event["NodeId"]] = b"Kernel panic - not syncing"
    with pytest.raises(handler.ReleaseRefused, match="Kernel panic"):
        trials.is_complete(event, minutes_later=7)


@pytest.fixture
def migrating(aws, table):
    return Trials(aws, synthesized(MIGRATING), table)


def test_only_a_new_image_or_new_commands_are_migrated(migrating):
    def plan(*event, **changes):
        return migrating.plan(migrating.send(*event, **changes))

    assert plan() == TrialPlan(MIGRATE, ["/shop/"], is_new_code=True)
    assert plan(old={"Migrate": "[]"}) == TrialPlan(MIGRATE, ["/shop/"])
    assert plan(old={"Version": "0"}) == TrialPlan([], ["/shop/"])
    assert plan(RolledBackTo="an-earlier-image") == TrialPlan([], [])
    assert plan("Create", "CREATE_IN_PROGRESS") == TrialPlan(MIGRATE, [], is_first_deploy=True)
    assert "NodeId" not in migrating.send("Update", "UPDATE_ROLLBACK_IN_PROGRESS")


def test_the_groups_nodes_are_never_told_the_commands():
    web, plain = synthesized(MIGRATING).web, synthesized(GUNICORN).web
    assert web.only("EC2::LaunchTemplate") == plain.only("EC2::LaunchTemplate")
    trial = web.only("Custom::TidegateTrial")
    assert trial["RolledBackTo"] == web.only("Custom::TidegateImage")["Instead"]
    assert trial["ImageId"] == web.only("EC2::LaunchTemplate")["LaunchTemplateData"]["ImageId"]


def test_commands_that_would_overflow_the_trial_nodes_user_data_are_refused_at_synth():
    with pytest.raises(TidegateError, match=r"16 KB .* longest, release"):
        synthesized(f'{GUNICORN}release.migrate = [["echo", "{"é" * 2500}"]]')


def test_a_long_output_loses_its_start_and_never_the_command(migrating):
    event = migrating.send("Create", "CREATE_IN_PROGRESS")
    output = "".join(f"Applying shop.{number:04}{'.' * 200}\n" for number in range(30))
    migrating.say(event, TrialStatus.FAILED, f"`manage.py migrate` failed.\n{output}KeyError: 'price'")
    with pytest.raises(
        handler.ReleaseRefused, match=r"(?s)deploy failed.*migrate` failed.*'price'$"
    ) as failure:
        migrating.is_complete(event)
    assert len(json.dumps(str(failure.value))) <= 2000


def test_any_app_that_migrates_may_take_its_snapshot_and_no_other_app_may(aws):
    name = {"DBSnapshotIdentifier": "tidegate-before-upgrade-db-20270101-000000-migrate"}
    calls = [
        ("rds", "CreateDBSnapshot", name | {"DBInstanceIdentifier": "db"}),
        ("rds", "DescribeDBSnapshots", name),
    ]
    assert Role(synthesized(MIGRATING), "NodeRole", {"Database": "db"}).denied(calls) == []
    assert "rds:CreateDBSnapshot" not in Role(synthesized(GUNICORN), "NodeRole").actions


def test_a_release_that_passes_deletes_only_older_migrations_snapshots(migrating):
    rds = boto3.client("rds")
    rds.create_db_instance(
        DBInstanceIdentifier="db", DBInstanceClass="db.t4g.micro", Engine="mariadb", EngineVersion="11.8"
    )
    ours = [f"tidegate-before-upgrade-db-2027010{day}-000000-migrate" for day in range(1, 8)]
    # Failed attempts, each of which may have changed the database further.
    attempts = [f"tidegate-before-upgrade-db-20270107-0{hour}0000-migrate" for hour in range(1, 7)]
    others = {"tidegate-before-upgrade-db-20260101-000000", "before-we-migrate"}
    for name in (*reversed(ours), *attempts, *others):
        rds.create_db_snapshot(DBInstanceIdentifier="db", DBSnapshotIdentifier=name)

    def left():
        found = rds.describe_db_snapshots(SnapshotType="manual")["DBSnapshots"]
        return {each["DBSnapshotIdentifier"] for each in found}

    migrating.say(event := migrating.send(), TrialStatus.FAILED)
    with pytest.raises(handler.ReleaseRefused):
        migrating.is_complete(event)
    assert left() == {*ours, *attempts, *others}
    migrating.say(event := migrating.send(), TrialStatus.PASSED)
    assert migrating.is_complete(event)
    assert left() == {*ours[2:], *attempts[1:], *others}
    for name in others:
        assert migrating.role.denied([("rds", "DeleteDBSnapshot", {"DBSnapshotIdentifier": name})])
