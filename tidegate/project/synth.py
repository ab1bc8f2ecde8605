"""Synthesizes a project with no AWS account."""

import fcntl
import json
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from tidegate.contract.errors import TidegateError
from tidegate.project.context import project_context, read_json
from tidegate.project.environ import cache_dir, cdk_environment, offline_environment
from tidegate.project.lock.selection import COMPARE_ONLY_VARIABLE

# What the CDK CLI tells every app.
CLI_CONTEXT = {"aws:cdk:enable-path-metadata": True, "aws:cdk:enable-asset-metadata": True}


def synth(
    root: Path, env: str, outdir: Path, nag: bool = False, library: Path | None = None, download: bool = True
) -> None:
    """Runs the project's own CDK app, without the CLI's start-up, and leaves its assembly in `outdir`.

    `nag` turns on cdk-nag and CDK's own validator. `library` is a folder whose `tidegate` package
    is used in place of the installed one. Without `download`, the result can be compared but not deployed.
    """
    settings = read_json(root / "cdk.json")
    if not isinstance(settings.get("app"), str):
        raise TidegateError(f'{root / "cdk.json"} names no app. It needs {{"app": "python app.py"}}.')
    context = CLI_CONTEXT | project_context(root)
    context |= {"env": env} | ({"nag": "true"} if nag else {})
    environment = offline_environment() | {
        "CDK_OUTDIR": str(outdir.resolve()),
        "CDK_CONTEXT_JSON": json.dumps(context),
    }
    if not nag:
        environment["CDK_VALIDATION"] = "false"
    if library:
        environment["PYTHONPATH"] = str(library)
    if not download:
        environment[COMPARE_ONLY_VARIABLE] = "1"
    unpack_cdk_library()
    # cdk.json's app is a shell command, as it is for the CLI.
    app = subprocess.run(
        settings["app"], shell=True, cwd=root, env=environment, capture_output=True, text=True
    )
    if app.returncode:
        said = f"{app.stdout}\n{app.stderr}".strip()
        raise TidegateError(said or f"`{settings['app']}` failed with status {app.returncode}.")


def unpack_cdk_library() -> None:
    """Two first runs at once can leave jsii's cache broken for good, despite its own lock."""
    unpacked = cache_dir() / "jsii/aws-cdk-lib" / version("aws-cdk-lib")
    with suppress(OSError):  # With no cache, jsii unpacks a copy for each run.
        cache_dir().mkdir(parents=True, exist_ok=True)
        with (cache_dir() / "jsii.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not any(unpacked.glob("*/.jsii-runtime-package-cache")):
                subprocess.run([sys.executable, "-c", "import aws_cdk"], env=cdk_environment())
