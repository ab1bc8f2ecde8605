"""Tries each new launch template on one node, before the group is given it. See lambda/trial."""

import json
from functools import partial

import aws_cdk as cdk
from aws_cdk import aws_autoscaling as autoscaling
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_logs as logs
from constructs import Construct

from tidegate.config import Site
from tidegate.contract.names import TRIAL_TAG, CustomType
from tidegate.stacks.fleet import Fleet
from tidegate.stacks.functions import function_role, polling_resource
from tidegate.stacks.grants import allow, allow_unscoped, ec2_arn
from tidegate.stacks.image import Image
from tidegate.stacks.nag import accept_wildcards
from tidegate.stacks.release import allow_pruning
from tidegate.stacks.state import State


class Trial(Construct):
    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        site: Site,
        state: State,
        image: Image,
        fleet: Fleet,
        table: dynamodb.ITable,
        log_group: logs.ILogGroup,
    ) -> None:
        super().__init__(scope, id)
        group = fleet.group.node.default_child
        assert isinstance(group, autoscaling.CfnAutoScalingGroup)
        role = function_role(self, log_group)
        allow(role, ["dynamodb:Query"], [table.table_arn])
        self._allow_launching(role, fleet)
        if site.release.migrate:
            allow_pruning(role, state)
        properties = {
            "LaunchTemplateId": fleet.template.launch_template_id,
            "Version": fleet.template.version_number,
            "SubnetIds": group.vpc_zone_identifier,
            "Table": table.table_name,
            "Database": state.database.instance_identifier,
            "ImageId": image.image_id,
            "RolledBackTo": image.rolled_back_to,
            # Not in the launch template, so that changing these replaces no node.
            "Migrate": json.dumps(site.release.migrate),
            "CheckPaths": json.dumps(site.release.check_paths),
        }
        self.resource = polling_resource(self, "Trial", CustomType.TRIAL, role, log_group, **properties)
        self.resource.node.add_dependency(fleet.role, role)
        group.node.add_dependency(self.resource)

    def _allow_launching(self, role: iam.Role, fleet: Fleet) -> None:
        stack = cdk.Stack.of(self)
        arn = partial(ec2_arn, stack)
        template = arn("launch-template", fleet.template.launch_template_id)
        instances, volumes = arn("instance"), arn("volume")
        parts = [arn("image", account=""), *map(arn, ("subnet", "security-group", "network-interface"))]
        allow(role, ["ec2:RunInstances"], [template, volumes, *parts])
        as_a_trial = {f"aws:RequestTag/{TRIAL_TAG}": stack.stack_id, "ec2:LaunchTemplate": template}
        allow(role, ["ec2:RunInstances"], [instances], as_a_trial)
        # The template tags volumes too.
        allow(role, ["ec2:CreateTags"], [instances, volumes], {"ec2:CreateAction": "RunInstances"})
        its_own = {f"aws:ResourceTag/{TRIAL_TAG}": stack.stack_id}
        allow(role, ["ec2:GetConsoleOutput", "ec2:TerminateInstances"], [instances], its_own)
        accept_wildcards(
            role, "It can launch only the nodes' template, and end only its own.", instances, volumes, *parts
        )
        allow_unscoped(role, ["ec2:DescribeInstances", "ec2:DescribeLaunchTemplateVersions"])
        allow(role, ["iam:PassRole"], [fleet.role.role_arn], {"iam:PassedToService": "ec2.amazonaws.com"})
        allow(role, ["cloudformation:DescribeStacks"], [stack.stack_id])
