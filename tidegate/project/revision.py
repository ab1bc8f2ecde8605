"""Raises image.revision in tidegate.toml."""

from pathlib import Path

import tomlkit

from tidegate.config import CONFIG_NAME, load_project
from tidegate.project.rewrite import config_document, rewrite, set_key


def raise_revision(root: Path, env: str) -> int:
    """The environment's own if it has one, or else the shared one."""
    raised = load_project(root).environments[env].image.revision + 1
    document = config_document(root)
    has_its_own = "revision" in document.get("env", {}).get(env, {}).get("image", {})
    set_key(document["env"][env] if has_its_own else document, "image", "revision", raised)
    rewrite(root / CONFIG_NAME, tomlkit.dumps(document))
    return raised


def raise_all_revisions(root: Path) -> None:
    for env, before in load_project(root).environments.items():
        # Raising a shared one has raised others' too.
        if load_project(root).environments[env].image.revision == before.image.revision:
            raise_revision(root, env)
