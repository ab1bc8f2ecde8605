"""What CloudFormation asks of a resource's provider, and what it gets back."""

import hashlib
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tidegate.contract.errors import TidegateError
from tidegate.local.cloud.account import Account
from tidegate.local.cloud.functions import Functions


@dataclass(frozen=True)
class ResourceSpec:
    """A resource of a template, with its references resolved."""

    stack_id: str
    logical_id: str
    type: str
    properties: dict[str, Any]

    @property
    def digest(self) -> str:
        stack_name = self.stack_id.split("/")[1]
        return hashlib.sha256(f"{stack_name}/{self.logical_id}".encode()).hexdigest()[:8]

    @property
    def name(self) -> str:
        """The same on every run, and within a load balancer's limit of 32 characters."""
        return f"{self.logical_id[:23]}-{self.digest}".lower()


@dataclass
class Created:
    """What moto's CloudFormation asks of a resource."""

    physical_resource_id: str
    attributes: dict[str, Any] = field(default_factory=dict)
    logical_resource_id: str = ""
    cf_resource_type: str = ""

    def is_created(self) -> bool:
        return True

    def get_cfn_attribute(self, name: str) -> Any:
        if name not in self.attributes:
            raise TidegateError(f"The rehearsal has no value for {name} of {self.cf_resource_type}.")
        return self.attributes[name]


Maker = Callable[[Account, ResourceSpec], Created]


class Request:
    """Plays CDK's provider framework: a custom resource's `on_event`, then `is_complete` until it is."""

    def __init__(self, functions: Functions, spec: ResourceSpec, kind: str = "Create", **more: Any) -> None:
        self._functions = functions
        self._handlers = functions.variables(spec.properties["ServiceToken"])
        self.event: dict[str, Any] = more | {
            "RequestType": kind,
            "RequestId": str(uuid.uuid4()),
            "StackId": spec.stack_id,
            "LogicalResourceId": spec.logical_id,
            "ResourceType": spec.type,
            "ResourceProperties": spec.properties,
        }
        self._call("USER_ON_EVENT_FUNCTION_ARN")

    def is_complete(self) -> bool:
        return bool(self._call("USER_IS_COMPLETE_FUNCTION_ARN")["IsComplete"])

    def _call(self, handler: str) -> Any:
        try:
            result = self._functions.invoke(self._handlers[handler], dict(self.event))
        except Exception as error:  # Whatever a handler raises is its reason for failing the deploy.
            raise TidegateError(str(error)) from error
        self.event |= result
        return result
