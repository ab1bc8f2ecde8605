"""Plays EC2 and Auto Scaling: keeps one booted node for each instance in moto's group."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from tidegate.local import network
from tidegate.local.balancer import Balancer
from tidegate.local.cloud import Cloud
from tidegate.local.layers import Root
from tidegate.local.metadata import Metadata
from tidegate.local.node import Node, NodeConfig

SHUTDOWN_SECONDS = 40
TARGET_STATE = "meta-data/autoscaling/target-lifecycle-state"


class Outsider(NamedTuple):
    """A release's instance that is not in the group: its trial node, or one about to take another's place."""

    image: Root
    trial_settings: dict[str, str] | None


class Fleet:
    def __init__(
        self,
        cloud: Cloud,
        group: str,
        balancer: Balancer,
        config: NodeConfig,
        image: Root,
        user_data: str,
        slots: int,
    ) -> None:
        self._cloud, self._group, self._balancer, self._config = cloud, group, balancer, config
        self._user_data, self._slots = user_data, slots
        # What the group launches.
        self.image = image
        # `up --watch` first brings a node's files up to date.
        self.boot: Callable[[Node], None] = Node.boot
        self._outsiders: dict[str, Outsider] = {}
        self._metadata = Metadata()
        self.nodes: dict[str, Node] = {}
        # For each node behind the balancer, the seconds from its boot to its first passed check.
        self.serving: dict[str, float] = {}
        self._draining_until: dict[str, float] = {}
        self._stopping_until: dict[str, float] = {}
        self.wanted: dict[str, Any] = {}

    def reconcile(self, has_group: bool = True) -> None:
        """On AWS, the group is created only after a first deploy's trial."""
        reply = self._cloud.client("autoscaling").describe_auto_scaling_groups(
            AutoScalingGroupNames=[self._group]
        )
        (group,) = reply["AutoScalingGroups"]
        self.wanted = {instance["InstanceId"]: instance for instance in group["Instances"] if has_group}
        for node in list(self.nodes.values()):
            if outsider := self._outsiders.get(node.id):
                if not outsider.trial_settings:
                    self._admit(node)
            elif node.id not in self.wanted:
                self._retire(node)
            elif self._has_failed(node, group["HealthCheckGracePeriod"]):
                self._cloud.client("ec2").terminate_instances(InstanceIds=[node.id])
            else:
                self._admit(node)
        free = sorted(set(range(self._slots)) - {node.slot for node in self.nodes.values()})
        unbooted = [each for each in (*sorted(self.wanted), *self._outsiders) if each not in self.nodes]
        for instance_id, slot in zip(unbooted, free, strict=False):
            self._boot(instance_id, slot)

    @property
    def outdated(self) -> list[str]:
        return [
            node.id for node in self.nodes.values() if node.id in self.wanted and node.image != self.image
        ]

    @contextmanager
    def outsider(
        self, instance_id: str, image: Root, trial_settings: dict[str, str] | None = None
    ) -> Iterator[None]:
        self._outsiders[instance_id] = Outsider(image, trial_settings)
        try:
            yield
        finally:
            del self._outsiders[instance_id]

    def stop(self) -> None:
        for node in self.nodes.values():
            node.shut_down()
        for node in self.nodes.values():
            node.remove(wait_seconds=5)

    def _admit(self, node: Node) -> None:
        # One pass is enough for a new target.
        if node.id not in self.serving and self._balancer.passes_check(node.slot):
            self._balancer.set_state(node.slot, "ready")
            self.serving[node.id] = time.monotonic() - node.booted_at

    def _boot(self, instance_id: str, slot: int) -> None:
        image, trial_settings = self._outsiders.get(instance_id, (self.image, None))
        settings = json.loads(self._user_data) | ({"release": trial_settings} if trial_settings else {})
        self._metadata.items[network.address(slot)] = {
            "user-data": json.dumps(settings),
            "meta-data/instance-id": instance_id,
            "meta-data/instance-type": self._cloud.instance_type(instance_id),
            TARGET_STATE: "InService",
        }
        node = Node(instance_id, slot, image, self._config, self._balancer.port)
        (Node.boot if trial_settings else self.boot)(node)
        self.nodes[instance_id] = node

    def _has_failed(self, node: Node, grace_seconds: int) -> bool:
        if not node.is_running:
            return True
        past_grace = time.monotonic() - node.booted_at > grace_seconds
        return past_grace and (node.id not in self.serving or self._balancer.is_unhealthy(node.slot))

    def _retire(self, node: Node) -> None:
        now = time.monotonic()
        if node.id not in self._draining_until:
            was_serving = self.serving.pop(node.id, None) is not None
            if was_serving:  # Or a node that never served would now be checked, and counted as healthy.
                self._balancer.set_state(node.slot, "drain")
            self._metadata.items[network.address(node.slot)][TARGET_STATE] = "Terminated"
            self._draining_until[node.id] = now + self._balancer.drain_seconds
        elif not node.is_running or now > self._stopping_until.get(node.id, now):
            self._balancer.set_state(node.slot, "maint")
            node.remove()
            del self.nodes[node.id], self._draining_until[node.id]
            self._stopping_until.pop(node.id, None)
        elif node.id not in self._stopping_until and (
            now > self._draining_until[node.id] or not self._balancer.requests_in_flight(node.slot)
        ):
            node.shut_down()
            self._stopping_until[node.id] = now + SHUTDOWN_SECONDS
