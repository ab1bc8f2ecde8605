"""Switches the uploads by renames that can be undone from any point. Runs there, as the app's user."""

import json
import os
import stat
import time
from fnmatch import fnmatch
from pathlib import Path

from tidegate.contract.names import CLOSED_LIST
from tidegate.node.site_data import file_tree

SESSIONS, PRIVATE, STORAGE, WORK = ".sessions", ".private", ".storage", ".tidegate-import"
# Copies of the images' files, which are no part of the site's data.
RELEASES = ".releases"
# The image has links to these.
STORED_FILES, STORED_CACHE = Path(STORAGE, "app"), Path(STORAGE, "cache")
LATE, RULES = "late-uploads", ".htaccess"
NEW, OLD, RETIRED = Path(WORK, "new"), Path(WORK, "old"), Path(WORK, "retired")
# The first becomes the second when a switch is undone. Its time is the switch's, by the server's clock.
ARRIVALS, UNDONE = Path(WORK, "arrivals.json"), Path(WORK, "undone.json")


def site_names(folder: Path = Path()) -> set[str]:
    """What belongs to the site at the top of its uploads. AWS Backup's folders are root's."""
    names = {entry.name for entry in folder.iterdir()} - {SESSIONS, WORK, RELEASES}
    return {name for name in names if not fnmatch(name, "aws-backup-*_*")}


def prepare() -> None:
    clear()
    Path(WORK).mkdir(mode=0o700, exist_ok=True)
    NEW.mkdir()
    OLD.mkdir()


def close_listed() -> None:
    if (listing := NEW / CLOSED_LIST).exists():
        for name in json.loads(listing.read_bytes()):
            if (path := NEW / name).exists() and path.resolve().is_relative_to(NEW.resolve()):
                path.chmod(path.stat().st_mode & stat.S_IRWXU)
        listing.unlink()


def switch() -> None:
    arrivals = site_names(NEW)
    if PRIVATE in arrivals and not (NEW / PRIVATE).is_symlink():
        (NEW / PRIVATE).chmod(0o700)
    if STORAGE in arrivals:
        for folder in (STORED_FILES / "public", STORED_CACHE):
            (NEW / folder).mkdir(parents=True, exist_ok=True)
    listing = ARRIVALS.with_suffix(".partial")
    listing.write_text(json.dumps(sorted(arrivals)))
    listing.rename(ARRIVALS)
    # Private files and Laravel's stay, unless others come in their place.
    leaving = site_names() - {PRIVATE, STORAGE}
    for name in sorted(leaving | arrivals):
        if os.path.lexists(name):
            Path(name).rename(OLD / name)
        if name in arrivals:
            (NEW / name).rename(name)


def undo() -> None:
    if not ARRIVALS.exists():
        return
    for name in json.loads(ARRIVALS.read_text()):
        if not os.path.lexists(NEW / name) and os.path.lexists(name):
            Path(name).rename(NEW / name)
    for entry in list(OLD.iterdir()):
        _put_back(entry, Path(entry.name))
    ARRIVALS.rename(UNDONE)


def _put_back(old: Path, place: Path) -> None:
    """The app may have made a folder of that name since."""
    if place.is_dir() and old.is_dir():
        for entry in list(old.iterdir()):
            _put_back(entry, place / entry.name)
    else:
        old.replace(place)


def end_sessions() -> None:
    """They name users by numbers that may now be other people's."""
    for session in Path(SESSIONS).glob("[!.]*"):
        if not session.is_dir():
            session.unlink(missing_ok=True)


def clear() -> None:
    """A tree that has been live is only retired: other nodes can still be writing into it."""
    for journal, tree in ((ARRIVALS, OLD), (UNDONE, NEW)):
        if journal.exists():
            if tree.exists():
                RETIRED.mkdir(exist_ok=True)
                tree.rename(RETIRED / str(journal.stat().st_mtime_ns))
            journal.unlink()
    file_tree.remove(NEW)
    file_tree.remove(OLD)


def carry_late_writes(stale_seconds: float, keep_seconds: float) -> list[float]:
    """Moves into the site what was written to a retired tree. Returns the ages of the trees that remain.

    A node goes on using a renamed folder until its cache of it is stale, and an open file until it closes it.
    """
    ages = []
    for tree in sorted(RETIRED.glob("*[0-9]")):
        age = time.time() - int(tree.name) / 1e9
        if age >= stale_seconds:
            _carry(tree, int(tree.name))
        if age < keep_seconds:
            ages.append(age)
        else:
            tree.rename(tree.with_suffix(".spent"))  # Removing changes files' times.
    for tree in RETIRED.glob("*.spent"):
        file_tree.remove(tree)
    return ages


def _carry(tree: Path, since: int) -> None:
    for source, status in file_tree.walk(str(entry) for entry in tree.iterdir()):
        place = Path(source).relative_to(tree)
        # The switch itself changed the ctime of what is at the top.
        is_top = len(place.parts) == 1
        is_late = since <= status.st_mtime_ns <= status.st_ctime_ns if is_top else since <= status.st_ctime_ns
        if is_late and not stat.S_ISDIR(status.st_mode) and not _take_place(tree, place):
            aside = Path(PRIVATE, LATE, tree.name, place)
            aside.parent.mkdir(parents=True, exist_ok=True)
            Path(source).replace(aside)


def _take_place(tree: Path, place: Path) -> bool:
    """Not if its name is taken, or if its folder was guarded there and is not here."""
    try:
        for folder in reversed(place.parents[:-1]):
            if not folder.exists():
                _make_like(tree / folder, folder)
            elif (tree / folder / RULES).exists() and not (folder / RULES).exists():
                return False
        os.link(tree / place, place, follow_symlinks=False)  # Unlike a rename, it replaces nothing.
    except (FileExistsError, NotADirectoryError, PermissionError):
        return False
    (tree / place).unlink()
    return True


def _make_like(model: Path, folder: Path) -> None:
    """With what keeps visitors out of it."""
    folder.mkdir(mode=stat.S_IMODE(model.stat().st_mode), exist_ok=True)
    if (rules := model / RULES).is_file():
        (folder / rules.name).write_bytes(rules.read_bytes())
