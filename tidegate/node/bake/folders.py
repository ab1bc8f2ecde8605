"""The folders that frameworks write in, though the rest of the site's code is read-only."""

import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from tidegate.node import paths
from tidegate.node.bake.commands import give
from tidegate.node.frameworks import Framework, detect
from tidegate.node.site_data.upload_moves import SESSIONS, STORED_CACHE, STORED_FILES

# mount-uploads.sh makes those that this file lists.
SHARED_LIST = Path("/etc/tidegate/shared-folders")


class Folders(NamedTuple):
    # Each node has its own.
    writable: tuple[str, ...] = ()
    # What a developer's machine left in these is of no use here, and may name its paths.
    emptied: tuple[str, ...] = ()
    shared: tuple[tuple[str, Path], ...] = ()


FOLDERS: dict[Framework | None, Folders] = {
    "laravel": Folders(
        writable=("storage", "bootstrap/cache"),
        emptied=("bootstrap/cache", "storage/framework/cache", "storage/framework/views", "storage/logs"),
        shared=(
            ("storage/app", paths.UPLOADS / STORED_FILES),
            ("public/storage", paths.UPLOADS / STORED_FILES / "public"),
            # It holds locks and rate limits too.
            ("storage/framework/cache/data", paths.UPLOADS / STORED_CACHE),
            ("storage/framework/sessions", paths.UPLOADS / SESSIONS),
        ),
    ),
    "symfony": Folders(writable=("var",), emptied=("var/cache", "var/log")),
}


def before_build(framework: Framework | None, code: Path) -> None:
    folders = FOLDERS.get(framework, Folders())
    for name in folders.emptied:
        _remove(code / name)
        (code / name).mkdir(parents=True)
    if framework == "symfony":
        (code / ".env").touch()  # It does not start without one, and no bundle has one.


def after_build(framework: Framework | None, code: Path) -> None:
    folders = FOLDERS.get(framework, Folders())
    if framework == "laravel":
        # `artisan optimize` makes it, from the build's placeholders.
        (code / "bootstrap/cache/config.php").unlink(missing_ok=True)
        # While Vite's development server runs, this sends every page's scripts to localhost.
        (code / "public/hot").unlink(missing_ok=True)
    for name, target in folders.shared:
        _remove(code / name)
        (code / name).parent.mkdir(parents=True, exist_ok=True)
        (code / name).symlink_to(target)
    SHARED_LIST.write_text("".join(f"{target}\n" for _, target in folders.shared))
    for name in folders.writable:
        give(paths.APP_USER, code / name)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


if __name__ == "__main__":
    after_build(detect(sys.argv[1], paths.CODE), paths.CODE)
