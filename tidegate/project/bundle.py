"""The bundle: all that a builder needs to bake an image, as one zip named by its content.

ami/        the recipe; `bash ami/recipe.sh` runs it
python/     the part of Tidegate that runs on a node
site/       the site's code
wordpress/  the downloads that tidegate.lock pins
app         the app profile's name
packages    more Debian packages, one a line
build       image.build's commands and variables, as JSON
revision    the config's image.revision
php.ini     the config's PHP options
writable    the folders that WordPress's plugins write in, one a line
"""

import fnmatch
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from tidegate.config import Site
from tidegate.config.php import php_ini
from tidegate.contract.errors import TidegateError
from tidegate.project.archive import write_zip
from tidegate.project.build import build_text
from tidegate.project.environ import cache_dir
from tidegate.project.layout import check_layout
from tidegate.project.lock.selection import locked_files
from tidegate.project.writable import writable_text

PACKAGE = Path(__file__).parents[1]
# These go whole to nodes and to Lambda functions.
SHARED_CODE = ("__init__.py", "contract", "control", "stores", "jobs")
CLUTTER = ("__pycache__", ".git", ".svn", ".hg", ".venv", ".DS_Store", "Thumbs.db")
# What editors keep beside an open file. Emacs's lock is a broken link.
EDITORS_FILES = (".*.sw[a-p]", ".#*", "#*#", "*~", "*___jb_*___")
# Where people keep secrets. None may enter an image.
SECRETS = (".env", ".env.*", "*wp-config*", ".aws", ".ssh", "id_rsa", "id_ed25519")
LEFT_OUT = re.compile("|".join(map(fnmatch.translate, CLUTTER + EDITORS_FILES + SECRETS)), re.IGNORECASE)
# Plugins have code by such names as class-wp-config-transformer.php.
CODE = re.compile(r"(class|interface|trait)-.*\.php")
# So has Composer: Bedrock needs vendor/roots/wp-config.
PACKAGE_FOLDER = re.compile(r"/vendor/[^/]+/[\w-]*wp-config[\w-]*$")


def write_bundle(site: Site, site_dir: Path, folder: Path) -> Path:
    """Writes FOLDER/DIGEST.zip. Equal content gives an equal name."""
    if not site_dir.is_dir():
        raise TidegateError(f"{site_dir} is missing. It holds the site's code; make it, even if empty.")
    texts = {
        "app": site.app,
        "packages": "".join(f"{package}\n" for package in sorted(site.image.packages)),
        "build": build_text(site, site_dir),
        "revision": str(site.image.revision),
        "php.ini": php_ini(site.php),
        "writable": writable_text(site),
    }
    files = dict(_walk(PACKAGE / "ami", "ami"))
    files |= {f"python/{name}": path for name, path in package_files(*SHARED_CODE, "node").items()}
    files |= site_files(site_dir)
    check_layout(site, site_dir, files)
    if site.app == "wordpress":
        files |= locked_files(site, site_dir)

    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f"{os.getpid()}.partial"
    digest = write_zip(_contents(texts, files), partial, last=cache_dir() / "bundles" / f"{site.name}.zip")
    return partial.replace(folder / f"{digest[:32]}.zip")


def site_files(site_dir: Path, part: Path = Path()) -> dict[str, Path]:
    """By their names in a bundle. `part` narrows them to one file or folder, which need not exist."""
    name = "site" / part
    is_left_out = any(_is_left_out(each.as_posix()) for each in (name, *name.parents))
    if is_left_out or not os.path.lexists(site_dir / part):
        return {}
    return dict(_walk(site_dir / part, name.as_posix()))


def package_files(*parts: str) -> dict[str, Path]:
    return {name: path for part in parts for name, path in _walk(PACKAGE / part, f"tidegate/{part}")}


def _is_left_out(path: str) -> bool:
    name = path.rpartition("/")[2]
    return bool(LEFT_OUT.match(name)) and not CODE.fullmatch(name) and not PACKAGE_FOLDER.search(path)


def _walk(path: Path, name: str, parents: tuple[tuple[int, int], ...] = ()) -> Iterator[tuple[str, Path]]:
    if path.is_file():
        yield name, path
    elif not path.is_dir():
        raise TidegateError(f"{name} is a broken link or a special file. Remove it.")
    elif (identity := ((status := path.stat()).st_dev, status.st_ino)) in parents:
        raise TidegateError(f"{name} links to a folder that holds it. Remove the link.")
    else:
        for child in sorted(os.scandir(path), key=lambda child: child.name):
            if _is_left_out(f"{name}/{child.name}"):
                continue
            if child.is_file(follow_symlinks=False):  # Known with no system call.
                yield f"{name}/{child.name}", path / child.name
            else:
                yield from _walk(path / child.name, f"{name}/{child.name}", (*parents, identity))


def _contents(texts: dict[str, str], files: dict[str, Path]) -> Iterator[tuple[str, int, bytes]]:
    yield "site/", stat.S_IFDIR | 0o755, b""
    for name, text in texts.items():
        yield name, stat.S_IFREG | 0o644, text.encode()
    for name, path in files.items():
        with path.open("rb", buffering=0) as file:
            is_executable = os.fstat(file.fileno()).st_mode & stat.S_IXUSR
            yield name, stat.S_IFREG | (0o755 if is_executable else 0o644), file.read()
