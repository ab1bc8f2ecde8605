"""One update. Nothing is written until all of it has succeeded."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tidegate.config import load_project
from tidegate.ops.update.changes import changes
from tidegate.ops.update.pinning import Pinner
from tidegate.ops.update.resolve import Resolver
from tidegate.project.lock.file import LOCK_NAME, lock_text, read_lock
from tidegate.project.rewrite import rewrite


@dataclass
class Outcome:
    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def update_lock(root: Path, accept_changed: bool, progress: Callable[[str], None]) -> Outcome:
    project, old = load_project(root), read_lock(root)
    progress("Downloading WordPress and what the config names")
    resolver = Resolver(project, old, Pinner(), accept_changed)
    new = resolver.resolve()
    if new != old:
        rewrite(root / LOCK_NAME, lock_text(new))
    return Outcome(list(changes(old, new)), sorted(resolver.warnings))
