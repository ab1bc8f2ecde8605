"""Installs a site's dependencies and runs its image.build. Run as `python -m ... BUNDLE FOLDER`."""

import json
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from tidegate.node import app_settings, paths, run_as
from tidegate.node.app_environment import PLACES
from tidegate.node.bake import dependencies, folders
from tidegate.node.bake.commands import commands_in
from tidegate.node.frameworks import default_variables, detect

# An app's settings read these as they load, so they must be there, but they lead nowhere.
PLACEHOLDER, URL = "placeholder", "https://site.invalid"
DATABASE = app_settings.Database("database.invalid", PLACEHOLDER, PLACEHOLDER)


def main(bundle: Path, folder: Path) -> None:
    app, build = (bundle / "app").read_text(), json.loads((bundle / "build").read_text())
    own = build["variables"] | dict.fromkeys(build["secrets"], PLACEHOLDER)
    folders.before_build(detect(app, folder), folder)
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        settings = Path(file.name)
        settings.write_text(app_settings.as_json(URL, False, PLACEHOLDER, DATABASE))
        settings.chmod(0o644)
        variables = run_as.with_php_options(_environment(app, folder, own, settings), "php-stderr")
        _install_dependencies(app, folder, variables)
        if build["commands"]:
            # WordPress's folder has links into the web root.
            with commands_in(folder, variables, paths.SITE) as commands:
                for command in build["commands"]:
                    commands.run("image.build", command)


def _environment(app: str, folder: Path, own: Mapping[str, str], settings: Path) -> dict[str, str]:
    return {
        **run_as.basic_environment(app, folder),
        **default_variables(app, folder, URL, PLACEHOLDER, DATABASE, own),
        **own,
        **{name: str(path) for name, path in PLACES.items()},
        "SITE_SETTINGS": str(settings),
        "SITE_URL": URL,
        "SITE_IS_PRODUCTION": "0",
    }


def _install_dependencies(app: str, folder: Path, variables: Mapping[str, str]) -> None:
    if app == "gunicorn":
        dependencies.install_requirements(folder)
    elif (folder / "composer.lock").is_file():
        dependencies.install_composer_lock(folder, variables, "--optimize-autoloader")
        # It holds the passwords of private repositories.
        (folder / "auth.json").unlink(missing_ok=True)
    shutil.rmtree(dependencies.COMPOSER_CACHE, ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
