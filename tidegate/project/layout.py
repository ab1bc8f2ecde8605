"""The layouts of a WordPress site/, as wordpress/site.sh builds them, and what each would leave unused."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from tidegate.config import Site
from tidegate.contract.errors import TidegateError
from tidegate.project.lock.own_code import from_composer, is_bedrock
from tidegate.project.writable import writable_folders

Files = Mapping[str, Path]

LAYOUTS = """These layouts work:
  site/themes/NAME/, plugins/, mu-plugins/ and languages/, or the same in site/wp-content/, with public/
  a whole WordPress, with site/wp-settings.php and site/wp-content/
  Bedrock, with site/composer.lock, site/config/application.php and site/web/"""
FOLDERS = ("themes", "plugins", "mu-plugins", "languages")
FOR_VISITORS = ("robots.txt", "ads.txt", "app-ads.txt", "favicon.ico", ".well-known", ".user.ini")
# WordPress looks for a header in this much of a file.
HEADER_BYTES = 8192
THEME, PLUGIN = (
    re.compile(rb"(?:^|\r|<\?php)[ \t/*#@]*%s Name:" % kind, re.I | re.M) for kind in (b"Theme", b"Plugin")
)
# A theme or plugin that lies deeper than this is taken for part of something else.
MAX_DEPTH = 4


def check_layout(site: Site, site_dir: Path, bundled: Files) -> None:
    """`bundled` has the bundle's files, by their names in it."""
    if site.app != "wordpress":
        return
    files = {
        name.removeprefix("site/"): path
        for name, path in bundled.items()
        if name.startswith("site/") and not name.endswith(("/.gitkeep", "/.gitignore", "/.keep"))
    }
    core: str | None
    if is_bedrock(site_dir):
        core, contents = "web/wp/", ["web/app/"]
    elif "wp-settings.php" in files:
        core, contents = "", ["wp-content/"]
    else:
        core, contents = None, ["", "wp-content/"]
    for problem in _hidden(site, files, contents):
        raise TidegateError(problem)
    # A build may move anything into place.
    is_built = "composer.lock" in files or site.image.build
    for problems in (
        _misplaced_wordpress(site_dir, files, core),
        _misplaced_at_top(files, core),
        _unloadable(files, contents),
        () if is_built else _misplaced_code(files, contents),
    ):
        for problem in problems:
            raise TidegateError(f"{problem}\n{LAYOUTS}")


def _holds(files: Files, folder: str) -> bool:
    return any(name.startswith(folder) for name in files)


def _hidden(site: Site, files: Files, contents: list[str]) -> Iterator[str]:
    for content in contents:
        if _holds(files, f"{content}uploads/"):
            yield (
                f"site/{content}uploads/ would be hidden by the shared uploads folder. Move it out of site/: "
                "the image holds only code, and `tidegate import --uploads` brings uploads in."
            )
    for folder in writable_folders(site):
        place = f"{contents[-1]}{folder.path}/"
        inside = (name.rpartition("/")[2] for name in files if name.startswith(place))
        if any(not name.startswith((".", "index.")) for name in inside) and (
            folder.owner == "." or any(_holds(files, f"{content}{folder.owner}/") for content in contents)
        ):
            cure = f"Import its files as the uploads' folder {folder.path}/, and remove it."
            yield (
                f"site/{place} would be hidden by a writable folder. "
                + (cure if folder.kind == "public" else "Move it out of site/.")
            )


def _is_library(name: str) -> bool:
    return bool(re.search(r"(^|/)(vendor|node_modules|tests?|plugins|themes)/", name))


def _misplaced_wordpress(site_dir: Path, files: Files, core: str | None) -> Iterator[str]:
    is_installed = {"vendor/autoload.php", "web/wp/wp-settings.php"} <= files.keys()
    if core == "web/wp/" and "composer.lock" not in files and not is_installed:
        yield "site/ is Bedrock with no composer.lock. Run `composer update` in it, and commit that file."
    for name in files:
        if name.endswith(("config/application.php", "bedrock/application.php")) and not _is_library(name):
            is_expected = core == "web/wp/" and name == "config/application.php"
            if not is_expected and b"WP_HOME" in files[name].read_bytes():
                yield f"site/{name} would not be used, since its Bedrock is not laid out as usual."
    for name in files:
        if name.endswith(("wp-settings.php", "wp-includes/version.php")) and not _is_library(name):
            folder = re.sub(r"(wp-settings|wp-includes/version)\.php$", "", name)
            if folder != core and (not folder or f"{folder}wp-includes/version.php" in files):
                yield f"site/{folder} holds a WordPress, or part of one, that would not be used."
    if core is None and from_composer(site_dir, "core"):
        yield "site/composer.lock installs a WordPress that would not be used, since site/ is not Bedrock."


def _misplaced_at_top(files: Files, core: str | None) -> Iterator[str]:
    used = (*FOLDERS, "wp-content", "public", "constants.php")
    for name in sorted({name.partition("/")[0] for name in files}):
        usual = name.lower().replace("_", "-")
        if usual in used and name not in used:
            yield f"site/{name} would not be used. Rename it to {usual}."
        elif core is None and name in FOR_VISITORS:
            yield f"site/{name} would not be used. Move it to site/public/."
        elif core is None and name in ("wp-admin", "wp-includes"):
            yield f"site/{name} would not be used, since site/wp-settings.php is missing."
        elif core == "" and name in FOLDERS:
            yield f"site/{name} would not be used beside a whole WordPress. Move it to site/wp-content/."
        elif core == "web/wp/" and name in (*FOLDERS, "wp-content", "public"):
            yield f"site/{name} would not be used by Bedrock. Move what it holds into site/web/."
        elif name == "php.ini":
            yield "site/php.ini would not be used. Move its options to the [php] section of tidegate.toml."


def _kind(name: str, path: Path) -> str | None:
    """Whether this is the main file of a theme or a plugin."""
    is_style = name.rpartition("/")[2] == "style.css"
    if not is_style and not name.endswith(".php"):
        return None
    with path.open("rb") as file:
        if (THEME if is_style else PLUGIN).search(file.read(HEADER_BYTES)):
            return "theme" if is_style else "plugin"
    return None


def _unloadable(files: Files, contents: list[str]) -> Iterator[str]:
    """What is in the right folder, but where WordPress does not look."""
    pattern = re.compile(f"({'|'.join(contents)})((?:themes|plugins)/[^/]+)(/.*)?")
    items: dict[tuple[str, str], list[str]] = {}
    for name in files:
        if found := pattern.fullmatch(name):
            items.setdefault((found[1], found[2]), []).append(name)
    for (content, item), names in items.items():
        place = content + item
        if content and ("", item) in items and not item.endswith("/index.php"):
            yield f"site/{item} would not be used, since site/{place} replaces it. Remove one."
        if names == [place] and item.lower().endswith(".zip"):
            yield f"site/{place} would not be used, and anyone could download it. Unpack it there."
        if item == "themes/style.css":
            yield f"site/{place} would not be used. Give the theme a folder of its own."
        if item.startswith("plugins/"):
            top = (name for name in names if name.count("/") <= place.count("/") + 1)
            below = (name for name in names if name.count("/") == place.count("/") + 2)
            if not any(_kind(name, files[name]) == "plugin" for name in top):
                for name in below:
                    if _kind(name, files[name]) == "plugin":
                        yield f"site/{name} is one folder too deep for WordPress to find. Move its plugin up."


def _misplaced_code(files: Files, contents: list[str]) -> Iterator[str]:
    # Drop-ins have a plugin's header too.
    used = tuple(f"{content}{folder}/" for content in contents for folder in FOLDERS)
    used += (
        contents[-1],
        "wp-admin/",
        "wp-includes/",
        "web/wp/",
        "advanced-cache.php",
        "db.php",
        "object-cache.php",
    )
    for name, path in files.items():
        if (
            name.startswith(used)
            or name.count("/") >= MAX_DEPTH
            or re.search(r"(^|/)(vendor|node_modules|tests?)/", name)
        ):
            continue
        if kind := _kind(name, path):
            twins = (files[other] for other in files if other.startswith(used) and other.endswith(path.name))
            if not any(path.samefile(twin) for twin in twins):  # It may be linked into place.
                right = f"site/{contents[0]}{kind}s/NAME/"
                yield f"site/{name} belongs to a {kind} that would not be used. Move the {kind} to {right}."
