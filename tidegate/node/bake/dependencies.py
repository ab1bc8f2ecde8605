"""Installs requirements.txt with pip, and composer.lock with Composer."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tidegate.node import paths, run_as
from tidegate.node.bake.commands import commands_in

COMPOSER_CACHE = Path("/var/cache/composer")
COMPOSER = ("composer", "install", "--no-dev", "--no-interaction", "--no-progress", "--no-ansi")
PIP = ("python3", "-m", "pip", "install", "--no-cache-dir", "--no-input", "--disable-pip-version-check")
# A name, with any extras, versions, markers and hashes. Any other line may need the site's files.
FROM_INDEX = re.compile(r"(\w[\w.-]*(?<!\.whl)(?<!\.zip)(?<!\.gz)\s*([\[(<>=!~;][^/$]*)?|--hash[^/$]*)?")


def install_requirements(folder: Path) -> None:
    if paths.VENV.exists():
        return
    has_requirements = (folder / "requirements.txt").is_file()
    options = ["--system-site-packages", *([] if has_requirements else ["--without-pip"])]
    subprocess.run([sys.executable, "-m", "venv", *options, paths.VENV], check=True)
    if has_requirements:
        with commands_in(folder, run_as.basic_environment("gunicorn"), paths.VENV) as commands:
            commands.run("requirements.txt", [*PIP, "--requirement", "requirements.txt"])
            # Our server is built on the insides of Debian's gunicorn, which the site's would hide.
            if any(paths.VENV.glob("lib/*/site-packages/gunicorn")):
                commands.run("requirements.txt", ["python3", "-m", "pip", "uninstall", "--yes", "gunicorn"])


def install_composer_lock(folder: Path, variables: Mapping[str, str], *options: str) -> None:
    COMPOSER_CACHE.mkdir(exist_ok=True)
    variables = {**variables, "COMPOSER_CACHE_DIR": str(COMPOSER_CACHE)}
    with commands_in(folder, variables, COMPOSER_CACHE) as commands:
        commands.run("composer.lock", [*COMPOSER, *options])


def needs_only_an_index(requirements: str) -> bool:
    lines = (re.sub(r"(^|\s)#.*", "", line).strip(" \t\\") for line in requirements.splitlines())
    return all(FROM_INDEX.fullmatch(line) for line in lines)


def needs_only_downloads(site: Path) -> bool:
    """As opposed to folders and archives within the site."""
    try:
        packages = json.loads((site / "composer.lock").read_bytes())["packages"]
        return all(re.match("https?://", package["dist"]["url"]) for package in packages if "dist" in package)
    except (KeyError, OSError, TypeError, ValueError):
        return False


def main(bundle: Path) -> None:
    site, app = bundle / "site", (bundle / "app").read_text()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        for file in ("requirements.txt", "composer.json", "composer.lock"):
            if (site / file).is_file():
                shutil.copy(site / file, folder)
        requirements = folder / "requirements.txt"
        if app == "gunicorn":
            if not requirements.exists() or needs_only_an_index(requirements.read_text(errors="replace")):
                install_requirements(folder)
        elif needs_only_downloads(folder):
            options = ("--download-only", "--no-plugins", "--no-scripts")
            # The real install, which has auth.json and any vendor/, decides whether the bake fails.
            with suppress(SystemExit):
                install_composer_lock(folder, run_as.basic_environment(app), *options)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
