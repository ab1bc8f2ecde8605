"""What a bundle tells the builder about image.build."""

import json
from pathlib import Path

from tidegate.config import Site
from tidegate.contract.errors import TidegateError


def build_text(site: Site, site_dir: Path) -> str:
    """Variables are left out where nothing would read them, so that a new value needs no new image."""
    _refuse_storage(site, site_dir)
    runs_code = site.image.build or (site_dir / "composer.lock").is_file()
    return json.dumps(
        {
            "commands": site.image.build,
            "variables": site.variables if runs_code else {},
            "secrets": sorted(site.secrets) if runs_code else [],
        },
        sort_keys=True,
    )


def _refuse_storage(site: Site, site_dir: Path) -> None:
    if site.app in ("php", "httpd") and (site_dir / "artisan").is_file():
        for path in [*site_dir.glob("storage/app/**/*"), *site_dir.glob("public/storage/**/*")]:
            if path.is_file() and not path.name.startswith("."):
                raise TidegateError(
                    f"site/{path.relative_to(site_dir)} would be hidden by the storage that instances share. "
                    "Move it out of site/, or to resources/ if the app only reads it. To bring files in, put "
                    "them in FOLDER/.storage/app/ and run `tidegate import --uploads FOLDER`."
                )
