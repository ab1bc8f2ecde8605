"""Changes the files of running nodes, and has them forget what they made from the old ones."""

import io
import stat
import tarfile
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from tidegate.contract.errors import TidegateError
from tidegate.local import host
from tidegate.local.balancer import Balancer
from tidegate.local.fleet import Fleet
from tidegate.local.layers import Root
from tidegate.local.node import Node
from tidegate.local.watch import opcache
from tidegate.local.watch.trees import Tree

RESTART = ("timeout", "30", "systemctl", "restart", "tidegate-app")
PURGE = ("curl", "-s", "-m", "5", "--unix-socket", "/run/tidegate-nginx/purge.sock", "-d", "*", "localhost")
APP_LOG = ("journalctl", "--quiet", "--output=cat", "--lines=8", "--identifier=app")
TYPES = {stat.S_IFREG: tarfile.REGTYPE, stat.S_IFDIR: tarfile.DIRTYPE, stat.S_IFLNK: tarfile.SYMTYPE}


class LiveNodes:
    def __init__(
        self, fleet: Fleet, balancer: Balancer, tree_of: Callable[[Root], Tree], is_php: bool
    ) -> None:
        self._is_php = is_php
        self._balancer, self._tree_of = balancer, tree_of
        self._lock = threading.Lock()
        self._wanted = tree_of(fleet.image)
        self._held = {node: tree_of(node.image) for node in fleet.nodes.values()}
        self._saved_at = int(time.time())
        fleet.boot = self._boot

    def show(self, tree: Tree) -> bool:
        """Returns whether any node had other files."""
        with self._lock:
            self._wanted = tree
            self._held = {node: held for node, held in self._held.items() if node.is_running}
            if not (behind := [node for node, held in self._held.items() if held != tree]):
                return False
            # An ETag is a file's size and its time in seconds, so no two versions may have the same time.
            self._saved_at = max(self._saved_at + 1, int(time.time()))
            with self._balancer.holding_requests(), ThreadPoolExecutor(len(behind)) as threads:
                problems = list(threads.map(self._update, behind))
                list(threads.map(_purge, behind))
        if problem := next(filter(None, problems), None):
            raise TidegateError(problem)
        return True

    def _boot(self, node: Node) -> None:
        with self._lock:
            self._held[node] = self._tree_of(node.image)
            with suppress(FileNotFoundError):  # It was removed just now, so another change is on its way.
                self._copy(node)
            node.boot()

    def _update(self, node: Node) -> str | None:
        try:
            paths = self._copy(node)
        except (OSError, TidegateError) as error:
            return f"Cannot update {node.id}: {error}" if node.is_running else None
        try:
            # PHP reads its settings only once.
            can_forget = self._is_php and not any(path.endswith(".ini") for path in paths)
            if not (can_forget and opcache.forget(node.live_root, paths)):
                node.run(*RESTART)
        except TidegateError:
            with suppress(TidegateError):  # A node that is booting or stopping has no app to restart.
                return f"The app does not start:\n{node.run(*APP_LOG).strip()}"
        return None

    def _copy(self, node: Node) -> list[str]:
        """Returns the paths that it wrote or removed."""
        held, wanted = self._held[node], self._wanted
        changed = [path for path, entry in wanted.items() if held.get(path) != entry]
        gone = [path for path in held if path not in wanted]
        gone += [p for p in changed if p in held and stat.S_IFMT(held[p].mode) != stat.S_IFMT(wanted[p].mode)]
        with tempfile.TemporaryFile() as names, tempfile.TemporaryFile() as files:
            names.write("".join(f"/{path}\0" for path in gone).encode(errors="surrogateescape"))
            with tarfile.open(fileobj=files, mode="w") as archive:
                for path in sorted(changed):
                    self._add(archive, path)
            # Within the node's root, where no link can lead out of it.
            for stdin, command in ((names, "xargs -0 rm -rf"), (files, "tar -xf - -C / --numeric-owner")):
                stdin.seek(0)
                host.run("chroot", node.root, *command.split(), stdin=stdin)
        self._held[node] = wanted
        return changed + gone

    def _add(self, archive: tarfile.TarFile, path: str) -> None:
        entry, member = self._wanted[path], tarfile.TarInfo(path)
        content = Path(entry.source).read_bytes() if entry.source else b""
        member.type, member.mode = TYPES[stat.S_IFMT(entry.mode)], stat.S_IMODE(entry.mode)
        member.uid, member.gid = entry.owner
        member.size, member.mtime = len(content), self._saved_at
        member.linkname = entry.content if member.issym() else ""
        archive.addfile(member, io.BytesIO(content))


def _purge(node: Node) -> None:
    with suppress(TidegateError):  # With no nginx, it hears of the others' purges when it starts.
        node.run(*PURGE)
