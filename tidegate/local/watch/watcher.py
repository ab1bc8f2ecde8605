"""Notices changes to site/, shows them at once where it can, and bakes them."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import watchfiles

from tidegate.config import Project
from tidegate.contract.errors import TidegateError
from tidegate.contract.polling import polling
from tidegate.local.balancer import Balancer
from tidegate.local.fleet import Fleet
from tidegate.local.watch.baker import Baker
from tidegate.local.watch.live_nodes import LiveNodes
from tidegate.local.watch.trees import SiteReader, Tree

log = logging.getLogger(__name__)

# The reload that follows a save gets the CPU first.
BAKE_DELAY_SECONDS = 2
# For changes that raise no event, such as one to the target of a link.
RESCAN_SECONDS = 15
MAX_NAMES, MAX_LINES = 3, 20


class Watcher:
    def __init__(
        self, project: Project, baker: Baker, fleet: Fleet, balancer: Balancer, say: Callable[[str], None]
    ) -> None:
        self._project, self._baker, self._say = project, baker, say
        self._reader = SiteReader(project.site_dir)
        self._site, self._settings = self._reader.read(), self._read_settings()
        self._nodes = LiveNodes(fleet, balancer, baker.tree_of, is_php=baker.app != "gunicorn")
        self._lock = threading.Lock()
        self._root, self._bake = baker.bake()
        self._bake_at: float | None = None
        self._problem = ""

    def start(self) -> None:
        self._nodes.show(self._bake.forecast(self._site)[0])
        for work in (self._watch, self._keep_baking):
            threading.Thread(target=work, daemon=True).start()

    def _watch(self) -> None:
        for _ in polling(1):
            with self._reporting():
                # With no inotify watches left, this alone goes on working.
                self._take(self._reader.read())
                rescan_at = 0.0
                for events in watchfiles.watch(
                    self._project.site_dir,
                    watch_filter=None,
                    debounce=500,
                    rust_timeout=500,
                    yield_on_timeout=True,
                ):
                    self._check_settings()
                    if events:
                        self._take(self._reader.read({Path(path) for _, path in events}))
                    elif time.monotonic() > rescan_at:
                        self._take(self._reader.read())
                        rescan_at = time.monotonic() + RESCAN_SECONDS

    def _check_settings(self) -> None:
        if (settings := self._read_settings()) != self._settings:
            self._say(f"{_changed(self._settings, settings)} changed. To apply that, stop and start again.")
            self._settings = settings

    def _take(self, site: Tree) -> None:
        if site == self._site:
            return
        with self._lock, self._reporting():
            names, self._site, self._problem = _changed(self._site, site), site, ""
            image, unplaced = self._bake.forecast(site)
            self._bake_at = time.monotonic() + (0 if unplaced else BAKE_DELAY_SECONDS)
            is_shown = self._nodes.show(image)
            self._say(f"Updated {names}" if is_shown and not unplaced else f"Baking, for {names}")

    def _keep_baking(self) -> None:
        for _ in polling(0.1):
            with self._lock:
                if self._bake_at is None or time.monotonic() < self._bake_at:
                    continue
                self._bake_at = None
            with self._reporting("The bake failed, so a release would too:\n"):
                root, bake = self._baker.bake()
                with self._lock, self._reporting():
                    last, self._root, self._bake = self._root, root, bake
                    if self._nodes.show(bake.forecast(self._site)[0]):
                        self._say("Updated what the bake makes of it")
                self._baker.give_up(last, keeping=root)

    def _read_settings(self) -> dict[str, bytes]:
        files = [self._project.root / name for name in ("tidegate.toml", "tidegate.lock", "app.py")]
        return {file.name: file.read_bytes() for file in files if file.is_file()}

    @contextmanager
    def _reporting(self, heading: str = "") -> Iterator[None]:
        """Says each problem once, and carries on."""
        try:
            yield
        except Exception as error:
            if str(error) != self._problem:
                if not isinstance(error, TidegateError):
                    log.exception("watching failed")
                self._problem = str(error)
                self._say(heading + "\n".join(self._problem.splitlines()[-MAX_LINES:]))


def _changed(old: Mapping[str, object], new: Mapping[str, object]) -> str:
    names = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    return ", ".join(names[:MAX_NAMES]) + (f" and {len(names) - MAX_NAMES} more" if names[MAX_NAMES:] else "")
