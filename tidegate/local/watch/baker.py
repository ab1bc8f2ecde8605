"""Bakes site/ in a process of its own, so that showing a save never waits for Python's global lock."""

import multiprocessing
import os
import tempfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from pathlib import Path

from tidegate.config import Site
from tidegate.local.cgroups import Cgroup
from tidegate.local.layers import Layers, Root, site_layers
from tidegate.local.watch.forecast import Bake
from tidegate.local.watch.trees import Tree, read_layer
from tidegate.project.archive import checksum_of
from tidegate.project.bundle import write_bundle

# That process's.
_layers: Layers


class Baker:
    def __init__(self, site: Site, site_dir: Path, cgroup: Cgroup, scratch: Path) -> None:
        self._site, self._site_dir = site, site_dir
        self._process = ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _start, (cgroup, scratch)
        )
        self.tree_of = lru_cache(2)(lambda root: self._process.submit(_tree_of, root).result())

    def bake(self) -> tuple[Root, Bake]:
        root, checksums, tree = self._process.submit(_bake, self._site, self._site_dir).result()
        return root, Bake(checksums, tree)

    def give_up(self, root: Root, keeping: Root) -> None:
        self._process.submit(_give_up, root, keeping).result()


def _start(cgroup: Cgroup, scratch: Path) -> None:
    global _layers
    os.nice(10)
    _layers = Layers(cgroup, lambda _: None, scratch)


def _bake(site: Site, site_dir: Path) -> tuple[Root, dict[str, str], Tree]:
    with tempfile.TemporaryDirectory() as folder:
        bundle = write_bundle(site, site_dir, Path(folder))
        root = _layers.image(bundle)
        with zipfile.ZipFile(bundle) as archive:
            files = [entry for entry in archive.infolist() if not entry.is_dir()]
    checksums = {entry.filename: checksum_of(entry) for entry in files if entry.filename.startswith("site/")}
    return root, checksums, _tree_of(root)


def _give_up(root: Root, keeping: Root) -> None:
    _layers.give_up(root, keeping)


def _tree_of(root: Root) -> Tree:
    tree: Tree = {}
    for layer in reversed(site_layers(root)):
        tree |= _read_once(layer, layer.stat().st_ctime_ns)
    return tree


@lru_cache(2)
def _read_once(layer: Path, _made_at: int) -> Tree:
    return read_layer(layer)
