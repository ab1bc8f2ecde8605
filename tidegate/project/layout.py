"""The layouts of a WordPress site/, as wordpress/site.sh builds them, and what each would leave unused."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path, PurePosixPath

from tidegate.config import Site
from tidegate.config.wordpress import split_version
from tidegate.contract.errors import TidegateError
from tidegate.project.lock.headers import main_file_kind
from tidegate.project.lock.own_code import from_composer, is_bedrock
from tidegate.project.writable import writable_folders

Files = Mapping[str, Path]

LAYOUTS = """These layouts work:
  site/themes/NAME/, plugins/, mu-plugins/ and languages/, or the same in site/wp-content/, with public/
  a whole WordPress, with site/wp-settings.php and site/wp-content/
  Bedrock, with site/composer.lock, site/config/application.php and site/web/"""
FOLDERS = ("themes", "plugins", "mu-plugins", "languages")
FOR_VISITORS = ("robots.txt", "ads.txt", "app-ads.txt", "favicon.ico", ".well-known", ".user.ini")
# Of UpdraftPlus, All-in-One WP Migration and Duplicator. Some are guarded only by their files' names.
BACKUP_FOLDERS = (
    *("updraft", "ai1wm-backups", "wp-snapshots"),
    *("backups-dup-lite", "backups-dup-pro", "duplicator-backups"),
)
DENIAL = re.compile(rb"^\s*(deny\s+from\s+all|require\s+all\s+denied)", re.I | re.M)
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
    web_root = "public/" if core is None else core.removesuffix("wp/")
    for problem in chain(_hidden(site, site_dir, files, contents), _exposed(files, [web_root, contents[-1]])):
        raise TidegateError(problem)
    for problems in (
        _misplaced_wordpress(site_dir, files, core),
        _misplaced_at_top(files, core),
        _unloadable(files, contents),
        _unloaded_must_use(files, contents),
        _misplaced_code(files, contents, _build_text(site, files)),
    ):
        for problem in problems:
            raise TidegateError(f"{problem}\n{LAYOUTS}")


def _holds(files: Files, folder: str) -> bool:
    return any(name.startswith(folder) for name in files)


def _is_placeholder(name: str) -> bool:
    """What a plugin puts in a new folder to close it."""
    return name.rpartition("/")[2].lower().startswith((".", "index.", "web.config", "robots.txt"))


def _hidden(site: Site, site_dir: Path, files: Files, contents: list[str]) -> Iterator[str]:
    named = {"plugins": site.wordpress.plugins, "themes": site.wordpress.themes}
    owners = {".", *(f"plugins/{slug}" for slug in from_composer(site_dir, "plugin"))}
    owners |= {f"{kinds}/{split_version(entry)[0]}" for kinds, entries in named.items() for entry in entries}
    for content in contents:
        if _holds(files, f"{content}uploads/"):
            yield (
                f"site/{content}uploads/ would be hidden by the shared uploads folder. Move it out of site/: "
                "the image holds only code, and `tidegate import --uploads` brings uploads in."
            )
    for folder in writable_folders(site):
        place = f"{contents[-1]}{folder.path}/"
        if any(name.startswith(place) and not _is_placeholder(name) for name in files) and (
            folder.owner in owners or any(_holds(files, f"{content}{folder.owner}/") for content in contents)
        ):
            cure = " `tidegate import` brings it in with the uploads beside it." * (folder.kind == "public")
            yield f"site/{place} would be hidden by a writable folder. Move it out of site/.{cure}"


def _exposed(files: Files, served: list[str]) -> Iterator[str]:
    """What an old host kept from visitors. Here, only the uploads obey an .htaccess."""
    pattern = re.compile(f"({'|'.join(sorted(served, reverse=True))})([^/]+)/.*")
    is_closed: dict[str, bool] = {}
    for name in files:
        found = pattern.fullmatch(name)
        if not found or found[2] in (*FOLDERS, "wp-content", "wp-includes", "wp-admin", "bin"):
            continue
        if (folder := found[1] + found[2]) not in is_closed:
            rules = files[path].read_bytes() if (path := f"{folder}/.htaccess") in files else b""
            denies_all = bool(DENIAL.search(rules)) and b"<files" not in rules.lower()
            is_closed[folder] = denies_all or found[2] in BACKUP_FOLDERS
        if is_closed[folder] and not name.endswith(".php") and not _is_placeholder(name):
            yield f"site/{name} was private, but anyone could download it. Move site/{folder}/ out of site/."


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
            if not any(main_file_kind(name, files[name]) == "plugin" for name in top):
                for name in below:
                    if main_file_kind(name, files[name]) == "plugin":
                        yield f"site/{name} is one folder too deep for WordPress to find. Move its plugin up."


def _unloaded_must_use(files: Files, contents: list[str]) -> Iterator[str]:
    pattern = re.compile(f"(?:{'|'.join(contents)})mu-plugins/([^/]+/)?[^/]+[.]php")
    found = [each for each in map(pattern.fullmatch, files) if each]
    # A file at the top may load the others.
    if all(each[1] for each in found):
        for name in (each[0] for each in found if main_file_kind(each[0], files[each[0]])):
            yield f"site/{name} would not be used. Require it from a PHP file at the top of mu-plugins/."


def _build_text(site: Site, files: Files) -> bytes:
    """The build's commands, and the files that instruct it. It may move into place what these name."""
    words = [word for command in site.image.build for word in command]
    scripts = [str(PurePosixPath(word)) for word in words]
    scripts += ["composer.json"] * ("composer.lock" in files) + ["Makefile", "package.json"] * bool(words)
    return b" ".join(
        [*map(str.encode, words), *(files[name].read_bytes() for name in scripts if name in files)]
    )


def _misplaced_code(files: Files, contents: list[str], build_text: bytes) -> Iterator[str]:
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
        # All of Bedrock's own paths start with web/.
        top = re.escape(re.sub(r"^((?:web/)?[^/]+).*", r"\1", name).encode())
        is_built = rb"(?<![\w/.-])(?:\./|/srv/code/)?%s(?![\w.-])" % top
        if (kind := main_file_kind(name, path)) and not re.search(is_built, build_text):
            twins = (files[other] for other in files if other.startswith(used) and other.endswith(path.name))
            if not any(path.samefile(twin) for twin in twins):  # It may be linked into place.
                right = f"site/{contents[0]}{kind}s/NAME/"
                yield f"site/{name} belongs to a {kind} that would not be used. Move the {kind} to {right}."
