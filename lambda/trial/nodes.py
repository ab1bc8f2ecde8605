"""A stack's trial nodes."""

import base64
import json
from dataclasses import asdict
from functools import partial
from typing import Any

from tidegate.contract.names import TRIAL, TRIAL_TAG
from tidegate.contract.trial_plan import TrialPlan

from ..cloudformation import Event
from ..console import console_tail
from ..instances import Instances
from ..zones import launch


class Nodes(Instances):
    def __init__(self, event: Event) -> None:
        super().__init__(event, TRIAL_TAG)

    def start(self, plan: TrialPlan) -> str:
        return launch(self._request, self._properties["SubnetIds"], partial(self._options, plan))

    def console(self, node: str) -> str:
        return console_tail(self._ec2, node)

    def _options(self, plan: TrialPlan, subnet: str) -> dict[str, Any]:
        template, version = self._properties["LaunchTemplateId"], str(self._properties["Version"])
        (found,) = self._ec2.describe_launch_template_versions(LaunchTemplateId=template, Versions=[version])[
            "LaunchTemplateVersions"
        ]
        data = found["LaunchTemplateData"]
        settings = json.loads(base64.b64decode(data["UserData"]))
        settings["release"] |= {TRIAL: self._request} | asdict(plan)
        # EC2 refuses a subnet beside a template's own network interface.
        interfaces = [each | {"SubnetId": subnet} for each in data.get("NetworkInterfaces", [])]
        return {
            "LaunchTemplate": {"LaunchTemplateId": template, "Version": version},
            "UserData": json.dumps(settings),
            "InstanceInitiatedShutdownBehavior": "terminate",
            "TagSpecifications": self._tags("Tidegate release trial"),
            **({"NetworkInterfaces": interfaces} if interfaces else {"SubnetId": subnet}),
        }
