"""The synthesized project, kept for as long as its inputs stay the same."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tidegate.config import Project
from tidegate.contract.names import CustomType
from tidegate.project.bundle import CLUTTER, PACKAGE
from tidegate.project.synth import synth

# moto enforces no policy, and CDK's metadata does nothing.
UPDATABLE = (CustomType.IMAGE, CustomType.TRIAL, "AWS::IAM::Policy", "AWS::CDK::Metadata")


class Assembly:
    def __init__(self, project: Project, env: str, state_dir: Path) -> None:
        self._project, self._env, self._state_dir = project, env, state_dir
        self.folder = state_dir / "cdk.out"

    def refresh(self, progress: Callable[[str], None]) -> None:
        stamp, inputs = self.folder / "inputs", self._inputs()
        if stamp.exists() and stamp.read_text() == inputs:
            return
        progress("Synthesizing the stacks")
        shutil.rmtree(self.folder, ignore_errors=True)
        synth(self._project.root, self._env, self.folder)
        stamp.write_text(inputs)

    def template(self, part: str) -> dict[str, Any]:
        name = self._project.stack_name(self._env, part)
        return dict(json.loads((self.folder / f"{name}.template.json").read_bytes()))

    def infrastructure(self) -> dict[tuple[str, str], Any]:
        """Every resource that a running rehearsal cannot update."""
        return {
            (path.name, name): resource.get("Properties")
            for path in self.folder.glob("*.template.json")
            for name, resource in json.loads(path.read_bytes())["Resources"].items()
            if resource["Type"] not in UPDATABLE
        }

    def trial_properties(self) -> dict[str, str]:
        """Those that refer to nothing, which come from [release]."""
        resources = self.template("web")["Resources"].values()
        (trial,) = (each["Properties"] for each in resources if each["Type"] == CustomType.TRIAL)
        return {key: value for key, value in trial.items() if isinstance(value, str)}

    def _inputs(self) -> str:
        root = self._project.root
        # Hidden folders at the top hold tools' state; inside site/ they are the site's own.
        outputs = [self._state_dir, root / "cdk.out", root / "node_modules", *root.glob(".*/")]
        seen = {path.resolve() for path in outputs}
        files = [*_files(self._project.site_dir, seen), *_files(root, seen), *_files(PACKAGE, seen)]
        return hashlib.sha256(repr((self._env, version("aws-cdk-lib"), files)).encode()).hexdigest()


def _files(path: Path, seen: set[Path]) -> Iterator[tuple[object, ...]]:
    if path.is_file():
        stat = path.stat()
        yield str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
    elif os.access(path, os.R_OK) and path.is_dir() and path.resolve() not in seen:
        seen.add(path.resolve())
        for child in sorted(path.iterdir()):
            if child.name not in CLUTTER:
                yield from _files(child, seen)
