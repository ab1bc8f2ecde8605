"""Bakes site/ in a process of its own, so that showing a save never waits for Python's global lock."""

import multiprocessing
import os
import tempfile
import threading
import zipfile
from collections.abc import Callable
from functools import lru_cache, partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from tidegate.config import Site
from tidegate.local.cgroups import Cgroup
from tidegate.local.layers import Layers, Root, site_layers
from tidegate.local.watch.forecast import Bake
from tidegate.local.watch.trees import Tree, read_layer
from tidegate.project.archive import checksum_of
from tidegate.project.bundle import write_bundle


class Baker:
    """Not a ProcessPoolExecutor, whose named semaphores would outlive the rehearsal."""

    def __init__(self, site: Site, site_dir: Path, cgroup: Cgroup, scratch: Path) -> None:
        self.app = site.app
        self._lock = threading.Lock()
        self._pipe, far_end = multiprocessing.Pipe()
        arguments = (far_end, site, site_dir, cgroup, scratch)
        multiprocessing.get_context("spawn").Process(target=_serve, args=arguments).start()
        self.tree_of: Callable[[Root], Tree] = lru_cache(2)(partial(self._call, "tree_of"))

    def bake(self) -> tuple[Root, Bake]:
        root, checksums, tree = self._call("bake")
        return root, Bake(checksums, tree)

    def give_up(self, root: Root, keeping: Root) -> None:
        self._call("give_up", root, keeping)

    def _call(self, name: str, *arguments: object) -> Any:
        with self._lock:
            self._pipe.send((name, arguments))
            result = self._pipe.recv()
        if isinstance(result, Exception):
            raise result
        return result


def _serve(pipe: Connection, site: Site, site_dir: Path, cgroup: Cgroup, scratch: Path) -> None:
    os.nice(10)
    scratch.mkdir(parents=True, exist_ok=True)
    layers = Layers(cgroup, lambda _: None, scratch)
    calls: dict[str, Callable[..., object]] = {
        "bake": partial(_bake, layers, site, site_dir, scratch),
        "give_up": layers.give_up,
        "tree_of": _tree_of,
    }
    while True:
        name, arguments = pipe.recv()
        try:
            pipe.send(calls[name](*arguments))
        except Exception as error:
            pipe.send(error)


def _bake(layers: Layers, site: Site, site_dir: Path, scratch: Path) -> tuple[Root, dict[str, str], Tree]:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        bundle = write_bundle(site, site_dir, Path(folder))
        root = layers.image(bundle)
        with zipfile.ZipFile(bundle) as archive:
            files = [entry for entry in archive.infolist() if not entry.is_dir()]
    checksums = {entry.filename: checksum_of(entry) for entry in files if entry.filename.startswith("site/")}
    return root, checksums, _tree_of(root)


def _tree_of(root: Root) -> Tree:
    tree: Tree = {}
    for layer in reversed(site_layers(root)):
        tree |= _read_once(layer, layer.stat().st_ctime_ns)
    return tree


@lru_cache(2)
def _read_once(layer: Path, _made_at: int) -> Tree:
    return read_layer(layer)
