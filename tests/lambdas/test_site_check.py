import json
import time
from importlib import import_module

import boto3
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from moto.autoscaling.models import autoscaling_backends

from tests.lambdas.conftest import GROUP
from tests.support.assembly import ACCOUNT, REGION
from tests.support.iam import Role, recording
from tests.support.scripted_aws import Script
from tidegate.contract.heartbeat import Heartbeat
from tidegate.stores import heartbeats, verdicts

handler = import_module("tidegate.lambda.site_check.handler")
cloudformation = import_module("tidegate.lambda.cloudformation")


class Check:
    def __init__(self, aws, assembly, table):
        self.aws, self.table, self.elb = aws, table, boto3.client("elbv2")
        made = self.elb.create_target_group(Name="nodes", Protocol="HTTP", Port=80, VpcId=aws.vpc)
        self.targets = made["TargetGroups"][0]["TargetGroupArn"]
        names = {assembly.web.id_of("WebEdgeInternalTargets"): self.targets}
        self.properties = assembly.resolve(assembly.web.only("Custom::TidegateSiteCheck"), names)
        self.role = Role(assembly, "WebSiteCheckRole", {"AWS::StackId": "web"})

    def add_group(self, start_group, running, minimum):
        nodes = start_group(running)
        boto3.client("autoscaling").attach_load_balancer_target_groups(
            AutoScalingGroupName=GROUP, TargetGroupARNs=[self.targets]
        )
        autoscaling_backends[ACCOUNT][REGION].autoscaling_groups[GROUP].min_size = minimum
        for node in nodes:
            self.aws.ec2.create_tags(
                Resources=[node], Tags=[{"Key": "aws:cloudformation:stack-id", "Value": "web"}]
            )
        return nodes

    def add_target(self):
        (node,) = self.aws.ec2.run_instances(ImageId=self.aws.ami, MinCount=1, MaxCount=1)["Instances"]
        self.elb.register_targets(TargetGroupArn=self.targets, Targets=[{"Id": node["InstanceId"]}])
        return node["InstanceId"]

    def beat(self, node, **fields):
        heartbeats.write(boto3.client("dynamodb"), self.table, Heartbeat(node, time.time(), **fields))

    def passes(self, kind="Create", **properties):
        event = {"RequestType": kind, "ResourceProperties": self.properties | properties}
        with recording() as calls:
            try:
                return handler.is_complete(event | handler.on_event(event, None), None)["IsComplete"]
            finally:
                assert self.role.denied(calls) == []

    def failure(self):
        with pytest.raises(handler.SiteDoesNotAnswer) as failure:
            self.passes(WaitSeconds="0")
        return str(failure.value)


@pytest.fixture
def check(aws, assembly, table):
    return Check(aws, assembly, table)


def test_a_first_deploy_waits_until_a_healthy_node_says_that_the_site_answers(check):
    assert not check.passes()
    node = check.add_target()
    check.beat(node, healthy=True)
    assert not check.passes()
    check.beat(node, healthy=True, site_answers=True)
    assert check.passes()


def test_a_site_that_never_answers_fails_with_the_nodes_own_words(check):
    node = check.add_target()
    check.beat(node, healthy=True, problem="The home page gave 500: Call to undefined function oops()")
    check.beat("i-just-booted")
    assert f"Node {node} says: The home page gave 500: Call to undefined function oops()" in check.failure()


@pytest.fixture
def failed_launch(monkeypatch):
    script, client = Script(), boto3.client
    activities = [
        {"StatusCode": "InProgress"},
        {"StatusCode": "Failed", "StatusMessage": "Over the vCPU limit."},
    ]
    script.replies["DescribeScalingActivities"] = {"Activities": activities}
    monkeypatch.setattr(boto3, "client", lambda service: script.attach(client(service)))
    yield
    assert script.misfits == []


def test_a_group_that_can_launch_nothing_fails_with_its_activity(check, start_group, failed_launch):
    assert "No node was launched" in check.failure()
    check.add_group(start_group, running=0, minimum=1)
    assert "Auto Scaling says: Over the vCPU limit." in check.failure()


def test_a_group_that_stays_below_its_minimum_fails_although_the_site_answers(
    check, start_group, failed_launch
):
    (node,) = check.add_group(start_group, running=1, minimum=3)
    check.beat(node, healthy=True, site_answers=True)
    assert not check.passes()
    assert "2 short of fleet.min_nodes.\nAuto Scaling says: Over the vCPU limit." in check.failure()


def test_a_node_that_never_reports_fails_with_the_trouble_on_its_console(check, start_group, consoles):
    (node,) = check.add_group(start_group, running=1, minimum=1)
    assert f"Look at the system log of {node}" in check.failure()
    consoles[node] = (
        b"[\x1b[0;1;31mFAILED\x1b[0m] Failed to start the agent \xff\r\n" + b"[ OK ] Fine\r\n" * 500
    )
    assert "[FAILED] Failed to start the agent" in check.failure()


def test_a_site_that_the_balancer_cannot_reach_fails(check):
    node = check.add_target()
    check.beat(node, site_answers=True)
    check.aws.ec2.stop_instances(InstanceIds=[node])
    assert "no healthy target" in check.failure()


@pytest.mark.parametrize("kind", ["Update", "Delete"])
def test_a_site_that_is_down_blocks_neither_a_release_nor_its_removal(check, kind):
    assert check.passes(kind, WaitSeconds="0")
    event = {"RequestType": kind, "PhysicalResourceId": "old", "ResourceProperties": check.properties}
    assert handler.on_event(event, None)["PhysicalResourceId"] == "old"


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text(), st.integers(0, 500))
def test_a_reason_always_fits_cloudformations_response_and_keeps_the_end(text, times):
    found = cloudformation.fitted("It failed.", text * times + "the cause")
    assert len(json.dumps(found)) <= cloudformation.MAX_BYTES
    assert found.startswith("It failed.") and found.endswith("the cause")


def test_the_node_that_migrated_is_not_taken_for_one_of_the_groups(check):
    check.beat("i-migrated")
    verdicts.write(boto3.client("dynamodb"), check.table, "i-migrated", verdicts.TrialStatus.PASSED)
    assert "No node was launched" in check.failure()
