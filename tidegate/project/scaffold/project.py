"""Writes a new project from the templates, in which `dot-x` stands for `.x` and `@KEY@` for a value."""

import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tidegate.config import CONFIG_NAME, Site
from tidegate.config.explain import explain
from tidegate.contract.errors import TidegateError
from tidegate.project.scaffold.region import OPTION, WAY_OUT, Region

TEMPLATES = Path(__file__).parent / "templates"
# The project would not work with someone else's file under one of these names.
ESSENTIAL = (CONFIG_NAME, "app.py", "cdk.json", "requirements.txt")
LAYOUTS = {
    "wordpress": (
        "Put your own code in `site/themes`, `site/plugins` and `site/mu-plugins`. List plugins from "
        "wordpress.org in\n`wordpress.plugins`. Run `tidegate update` first, to pin them and today's "
        "WordPress in `tidegate.lock`, and commit that."
    ),
    "php": "PHP serves `site/public` if it exists, else `site/`, with `index.php` as the front controller.",
    "gunicorn": "gunicorn runs `app:app` from `site/`, with `site/requirements.txt` installed if it exists.",
    "httpd": "Apache httpd serves `site/`, with mod_php and `.htaccess`.",
}


@dataclass(frozen=True)
class Written:
    made: list[str]
    kept: list[str]


def describe_site(folder: Path, app: str, name: str | None, region: Region) -> Site:
    try:
        return Site.model_validate(
            {"name": _name_from(folder) if name is None else name, "app": app, "region": region.name}
        )
    except ValidationError as error:
        raise TidegateError("\n".join(_explain(detail, region) for detail in error.errors())) from None


def _explain(detail: ErrorDetails, region: Region) -> str:
    text = explain(detail, "", {})
    if detail["loc"] == ("region",) and region.source != OPTION:
        return f"Cannot take the region from {region.source}{text.removeprefix('region')} {WAY_OUT}"
    return f"--{text}"


def write_project(folder: Path, site: Site, requirement: str | None) -> Written:
    """Never overwrites a file, and adds no starter page to a site/ that has something in it."""
    values = {
        "NAME": site.name,
        "APP": site.app,
        "REGION": site.region,
        "LAYOUT": LAYOUTS[site.app],
        "REQUIREMENT": requirement or "# tidegate @ git+URL@COMMIT",
    }
    if taken := [name for name in ESSENTIAL if os.path.lexists(folder / name)]:
        raise TidegateError(
            f"{folder} already has {', '.join(taken)}, so nothing was written. "
            "Choose another folder, or move your app's own files into site/ first."
        )
    files = _render(TEMPLATES / "project", "", values)
    has_code = any((folder / "site").glob("*"))
    if not has_code:
        files |= _render(TEMPLATES / site.app, "site/", values)
    kept = [name for name in files if os.path.lexists(folder / name)]
    made = [name for name in files if name not in kept]
    try:
        # Folders first: if one cannot be made, no file is left to block a second try.
        for name in made:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name in made:
            with (folder / name).open("x", encoding="utf-8") as file:
                file.write(files[name])
    except OSError as error:
        raise TidegateError(
            f"Cannot write {error.filename or folder}: {error.strerror}. Choose another folder."
        ) from None
    return Written(made, [*kept, "site/"] if has_code else kept)


def _name_from(folder: Path) -> str:
    plain = unicodedata.normalize("NFKD", folder.resolve().name).encode("ascii", "ignore").decode()
    name = re.sub(r"[^a-z0-9]+", "-", plain.lower()).lstrip("0123456789-")[:24].rstrip("-")
    if not name:
        raise TidegateError(f"The site cannot be named after {folder}. Give it a name, as in --name blog.")
    return name


def _render(source: Path, prefix: str, values: dict[str, str]) -> dict[str, str]:
    return {
        prefix + path.relative_to(source).as_posix().replace("dot-", "."): re.sub(
            r"@([A-Z]+)@", lambda key: values[key[1]], path.read_text(encoding="utf-8")
        )
        for path in sorted(source.rglob("*"))
        if path.is_file() and path.suffix != ".pyc"
    }
