"""What the rest of the rehearsal asks of its AWS."""

import base64
import hashlib
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from tidegate.config import Project
from tidegate.contract.errors import TidegateError
from tidegate.contract.polling import polling
from tidegate.local.cloud import builder, cdk_deploy, moto_adapter, server
from tidegate.local.cloud.account import Account
from tidegate.local.cloud.assembly import Assembly
from tidegate.local.cloud.builder import Bake
from tidegate.local.cloud.functions import Functions
from tidegate.local.cloud.provider import Created, Maker, Request, ResourceSpec
from tidegate.local.cloud.secrets import Secrets
from tidegate.project.cloudformation import find_stack, outputs_of
from tidegate.stores import heartbeats

# Nodes boot in seconds here, so the site check gives up sooner than it does on AWS.
SITE_WAIT_SECONDS = 180
PROBLEM_WAIT_SECONDS = 25
SITE_POLL_SECONDS = 0.25
DEFAULT_ACCOUNT = "123456789012"
IMAGE, SITE_CHECK, TRIAL = "Custom::TidegateImage", "Custom::TidegateSiteCheck", "Custom::TidegateTrial"


class Cloud:
    """A context manager. moto's state belongs to the process, so open only one at a time."""

    port: int
    # The name of the image that the deploy baked.
    first_image: str

    def __init__(self, project: Project, env: str, state_dir: Path, progress: Callable[[str], None]) -> None:
        self._project, self._env, self._progress = project, env, progress
        self._state_dir = state_dir.resolve()
        self._assembly = Assembly(project, env, self._state_dir)
        # Custom resources that are called after the deploy, by type. Nodes boot only then.
        self._deferred: dict[str, ResourceSpec] = {}
        self._open = ExitStack()

    def __enter__(self) -> Self:
        site = self._project.environments[self._env]
        number = site.account or DEFAULT_ACCOUNT
        self.port = self._open.enter_context(server.serve(number, site.region, self._invoke))
        self._account = Account(number, site.region, self.port)
        self._functions = Functions(self._account)
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def client(self, service: str) -> Any:
        return self._account.client(service)

    def template(self, part: str) -> dict[str, Any]:
        """`part` is "data" or "web"."""
        return self._assembly.template(part)

    def deploy(self, bake: Bake | None) -> dict[str, str]:
        """Deploys both stacks to an empty account, and returns the web stack's outputs.

        `bake` gets the bundle, in this thread, and raises TidegateError with the recipe's log.
        """
        self._state_dir.mkdir(parents=True, exist_ok=True)
        self._assembly.refresh(self._progress)
        moto_adapter.reset()  # moto's stack updates are unreliable.
        secrets = Secrets(self._account, self._state_dir / "secrets.json")
        makers: dict[str, Maker] = {
            "AWS::SecretsManager::Secret": lambda _, spec: secrets.create(spec),
            IMAGE: lambda _, spec: self._create_image(spec, bake),
            "Custom::TidegateCacheSize": self._create,
            SITE_CHECK: self._defer,
            TRIAL: self._defer,
        }
        cdk_deploy.deploy(self._account, self._assembly.folder, makers, self._progress)
        name = self._project.stack_name(self._env, "web")
        return outputs_of(find_stack(self.client("cloudformation"), name) or {})

    def check_site(self) -> None:
        """The deploy's last step, put off until now because nodes boot after the deploy."""
        if not (check := self._deferred.get(SITE_CHECK)):
            raise TidegateError("There is no site to check until its stacks are deployed.")
        request = Request(self._functions, check)
        for _ in polling(SITE_POLL_SECONDS):
            beats = heartbeats.read(self.client("dynamodb"), check.properties["Table"])
            wait = PROBLEM_WAIT_SECONDS if any(beat.problem for beat in beats.values()) else SITE_WAIT_SECONDS
            request.event["Deadline"] = min(request.event["Deadline"], time.time() + wait)
            if request.is_complete():
                return

    def upload(self, bundle: Path) -> str:
        """Returns its key, which is the one that CDK gives it."""
        key = f"{hashlib.sha256(bundle.stem.encode()).hexdigest()}.zip"
        with bundle.open("rb") as body:
            self.client("s3").put_object(
                Bucket=self._deferred[IMAGE].properties["Bucket"], Key=key, Body=body
            )
        return key

    def update_image(self, current: str, bake: Bake | None, **changes: str) -> str:
        """Returns the name of the image that the bake's handler makes or finds for these properties."""
        spec = replace(self._deferred[IMAGE], properties=self._deferred[IMAGE].properties | changes)
        request = Request(self._functions, spec, "Update", PhysicalResourceId=current)
        builder.finish(self._account, request, bake)
        return str(request.event["PhysicalResourceId"])

    def delete_image(self, name: str) -> None:
        Request(self._functions, self._deferred[IMAGE], "Delete", PhysicalResourceId=name).is_complete()

    def first_trial(self) -> Request:
        return Request(self._functions, self._deferred[TRIAL])

    def start_trial(self, old: dict[str, str], new: dict[str, str]) -> Request:
        """Takes the properties in which each release differs from the first deploy."""
        first = self._deferred[TRIAL]
        spec = replace(first, properties=first.properties | new)
        return Request(self._functions, spec, "Update", OldResourceProperties=first.properties | old)

    @property
    def first_trial_properties(self) -> dict[str, str]:
        return self._assembly.trial_properties()

    def trial_properties(self, changed: Project) -> dict[str, str] | None:
        """None if its templates differ from the deployed ones in more than the image and the trial."""
        with tempfile.TemporaryDirectory() as folder:
            assembly = Assembly(changed, self._env, Path(folder))
            assembly.refresh(lambda _: None)
            if assembly.infrastructure() != self._assembly.infrastructure():
                return None
            return assembly.trial_properties()

    def settings_of(self, instance: str) -> Any:
        found = self.client("ec2").describe_instance_attribute(InstanceId=instance, Attribute="userData")
        return json.loads(base64.b64decode(found["UserData"]["Value"]))

    def instance_type(self, instance: str) -> str:
        (found,) = self.client("ec2").describe_instances(InstanceIds=[instance])["Reservations"]
        return str(found["Instances"][0]["InstanceType"])

    @contextmanager
    def spare_instance(self) -> Iterator[str]:
        """One like the group's. It is terminated at the end, unless it was swapped in."""
        template = {"LaunchTemplateId": self._deferred[TRIAL].properties["LaunchTemplateId"]}
        (spare,) = self.client("ec2").run_instances(LaunchTemplate=template, MinCount=1, MaxCount=1)[
            "Instances"
        ]
        try:
            yield spare["InstanceId"]
        finally:
            ids = [spare["InstanceId"]]
            if not self.client("autoscaling").describe_auto_scaling_instances(InstanceIds=ids)[
                "AutoScalingInstances"
            ]:
                self.client("ec2").terminate_instances(InstanceIds=ids)

    def swap(self, old: str, new: str) -> None:
        moto_adapter.swap_instance(self._account, old, new)
        self.client("ec2").terminate_instances(InstanceIds=[old])

    def run_schedules(self) -> None:
        """Calls each scheduled function once."""
        events = self.client("events")
        for rule in events.list_rules()["Rules"]:
            if rule.get("ScheduleExpression") and rule["State"] == "ENABLED":
                for target in events.list_targets_by_rule(Rule=rule["Name"])["Targets"]:
                    self._functions.invoke(target["Arn"], json.loads(target.get("Input", "{}")))

    def _invoke(self, name: str) -> None:
        self._functions.invoke(name, {})

    def _create(self, _: Account, spec: ResourceSpec) -> Created:
        return Created(Request(self._functions, spec).event["PhysicalResourceId"])

    def _create_image(self, spec: ResourceSpec, bake: Bake | None) -> Created:
        debian = self.client("ec2").register_image(Name="debian")["ImageId"]
        moto_adapter.put_public_parameter(self._account, spec.properties["ParentParameter"], debian)
        request = Request(self._functions, spec)
        builder.finish(self._account, request, bake)
        self._deferred[IMAGE], self.first_image = spec, request.event["PhysicalResourceId"]
        return Created(self.first_image, request.event["Data"])

    def _defer(self, _: Account, spec: ResourceSpec) -> Created:
        self._deferred[spec.type] = spec
        return Created(spec.name)
