"""Plays CloudFormation's update of the web stack, for `tidegate release --local` and `rollback --local`.

The bake's and the trial's handlers are the real ones. Only the replacing of nodes is this file's own.
"""

import logging
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from tidegate.config import CONFIG_NAME, Project, Site, load_project
from tidegate.contract.errors import TidegateError
from tidegate.local.cloud.cloud import IMAGE, TRIAL, Cloud
from tidegate.local.cloud.moto_adapter import StackUpdate
from tidegate.local.cloud.provider import Request
from tidegate.local.fleet import Fleet
from tidegate.local.layers import Layers, Root
from tidegate.project.bundle import write_bundle

log = logging.getLogger(__name__)

JOIN_SECONDS = 180

# Work that is taken a step further in each of the supervisor's rounds, so that scaling goes on.
Steps = Iterator[None]
T = TypeVar("T")


def _in_background(work: Callable[[], T]) -> Generator[None, None, T]:
    with ThreadPoolExecutor(1) as background:
        future = background.submit(work)
        while not future.done():
            yield
    return future.result()


class Releases:
    def __init__(self, project: Project, env: str, cloud: Cloud, fleet: Fleet, layers: Layers) -> None:
        self._project, self._env = project, env
        self._cloud, self._fleet, self._layers = cloud, fleet, layers
        self._current = cloud.first_image
        self._roots = {self._current: fleet.image}
        self._site, self._trial = project.environments[env], cloud.first_trial_properties
        # The first is under way.
        self.updates: list[Steps] = []

    def migrate_first(self) -> Steps:
        """A first deploy's trial, which has a node only if there are migrations."""
        if "NodeId" in (request := self._cloud.first_trial()).event:
            yield from self._try(request, self._fleet.image)

    def receive(self, update: StackUpdate) -> None:
        self.updates.append(self._carry_out(update))

    def step(self) -> None:
        if self.updates:
            try:
                next(self.updates[0])
            except StopIteration:
                del self.updates[0]

    def _carry_out(self, update: StackUpdate) -> Steps:
        old = new = self._current
        try:
            # The rollback's is the only parameter that an update sets.
            earlier, site, trial = "".join(update.parameters.values()), self._site, self._trial
            update.add_event(IMAGE, "UPDATE_IN_PROGRESS")
            if earlier:
                new = self._cloud.update_image(self._current, None, Instead=earlier)
            else:
                project = load_project(self._project.root)
                if (site := project.environments[project.choose(self._env)]) != self._site:
                    trial = yield from _in_background(lambda: self._take_config(project))
                new = yield from _in_background(lambda: self._bake(site, project.site_dir))
            if new != old or trial != self._trial:
                update.add_event(TRIAL, "UPDATE_IN_PROGRESS")
                before, after = (
                    self._trial | {"ImageId": old},
                    trial | {"ImageId": new, "RolledBackTo": earlier},
                )
                yield from self._try(self._cloud.start_trial(before, after), self._roots[new])
            if new != old:
                update.add_event("AWS::AutoScaling::AutoScalingGroup", "UPDATE_IN_PROGRESS")
                yield from self._replace_nodes(self._roots[new])
            self._site, self._trial = site, trial
            self._current, unused, status = new, old, "UPDATE_COMPLETE"
        except Exception as error:
            log.exception("the update failed")
            update.add_event("AWS::CloudFormation::Stack", "UPDATE_FAILED", str(error) or repr(error))
            unused, status = new, "UPDATE_ROLLBACK_COMPLETE"
        try:
            yield from self._replace_nodes(self._roots[self._current])
            update.set_status(f"{status}_CLEANUP_IN_PROGRESS")
            if new != old:
                self._cloud.delete_image(unused)
        finally:
            update.set_status(status)

    def _take_config(self, project: Project) -> dict[str, str]:
        if (trial := self._cloud.trial_properties(project)) is None:
            site = project.environments[self._env]
            changed = [key for key, value in site if value != getattr(self._site, key)]
            raise TidegateError(
                f"{CONFIG_NAME} has changed ({', '.join(changed)}), and a running rehearsal takes only a "
                "new image and [release]. Run `tidegate down`, then `tidegate up`. The data is kept."
            )
        return trial

    def _bake(self, site: Site, site_dir: Path) -> str:
        with tempfile.TemporaryDirectory() as folder:
            key = self._cloud.upload(write_bundle(site, site_dir, Path(folder)))
        baked: list[Root] = []
        name = self._cloud.update_image(
            self._current, lambda zip: baked.append(self._layers.image(zip)), Key=key
        )
        if baked:
            self._roots[name] = baked[0]
        return name

    def _try(self, request: Request, image: Root) -> Steps:
        node = request.event["NodeId"]
        with self._fleet.outsider(node, image, trial_settings=self._cloud.settings_of(node)["release"]):
            while not request.is_complete():
                yield

    def _replace_nodes(self, image: Root) -> Steps:
        fleet = self._fleet
        fleet.image = image
        while fleet.outdated:
            deadline = time.monotonic() + JOIN_SECONDS
            with self._cloud.spare_instance() as new, fleet.outsider(new, image):
                while new not in fleet.serving:
                    if time.monotonic() > deadline:
                        raise TidegateError(f"A new node did not become healthy in {JOIN_SECONDS} s.")
                    yield
                if fleet.outdated:  # Unless a scale-in took the last meanwhile.
                    self._cloud.swap(fleet.outdated[0], new)
            yield
        while any(node.image != image for node in fleet.nodes.values()):
            yield
