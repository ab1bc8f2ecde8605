"""Foretells the image of a changed site/ from the last bake, with no knowledge of any layout.

A file of site/ landed where the image has the same content under the most similar path. A new file lands
beside its neighbours. Where that is wrong, the next bake puts it right.
"""

import hashlib
import stat
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from itertools import islice, takewhile
from pathlib import PurePosixPath

from tidegate.local.watch.trees import Entry, Tree

FOLDER = Entry(stat.S_IFDIR | 0o755)
EMPTY = hashlib.sha256().hexdigest()
MAX_NEIGHBOURS = 20


class Bake:
    def __init__(self, site: dict[str, str], image: Tree) -> None:
        """`site` has the checksum of each file that went in."""
        self._site, self._image = site, image
        self._uses = Counter(site.values())
        self._by_content = defaultdict(list)
        for path, entry in image.items():
            if stat.S_ISREG(entry.mode):
                self._by_content[entry.content].append(path)
        self._folder_landing = cache(self._find_folder)
        self._beside_siblings = cache(self._find_beside_siblings)

    def forecast(self, site: Tree) -> tuple[Tree, list[str]]:
        """Returns the image, and the changed files that it could not place."""
        image, unplaced = dict(self._image), []
        for name in self._site.keys() - site.keys():
            for path in self._landings(name):
                image.pop(path, None)
        for name, entry in site.items():
            if self._site.get(name) == entry.content:
                continue
            if name in self._site:
                paths = {*self._landings(name), *self._copies(name)}
                for path in paths:
                    image[path] = replace(self._image[path], content=entry.content, source=entry.source)
                if not paths:
                    unplaced.append(name)
            elif not self._add(image, PurePosixPath(name), entry):
                unplaced.append(name)
        return image, unplaced

    def _landings(self, name: str) -> list[str]:
        likeness = {path: _common_ending(name, path) for path in self._by_content[self._site[name]]}
        best = max([1, *likeness.values()])
        return [path for path in likeness if likeness[path] == best]

    def _copies(self, name: str) -> list[str]:
        """Such as a build makes: a.css may also be static/a.css and static/a.55e7cb.css."""
        content = self._site[name]
        if self._uses[content] > 1 or content == EMPTY:
            return []
        return [path for path in self._by_content[content] if _stem(path) == _stem(name)]

    def _add(self, image: Tree, name: PurePosixPath, entry: Entry) -> bool:
        for folder in name.parents[:-1]:
            if landing := self._folder_landing(folder) or self._beside_siblings(folder):
                path = landing / name.relative_to(folder)
                parents = [str(parent) for parent in path.parents[:-1]]
                if str(path) in image or not all(stat.S_ISDIR(image.get(p, FOLDER).mode) for p in parents):
                    return False
                image |= {parent: FOLDER for parent in parents if parent not in image} | {str(path): entry}
                return True
        return False

    def _find_folder(self, folder: PurePosixPath) -> PurePosixPath | None:
        prefix, votes = f"{folder}/", Counter[PurePosixPath]()
        within = sorted((name for name in self._site if name.startswith(prefix)), key=lambda n: n.count("/"))
        for name in islice(within, MAX_NEIGHBOURS):
            depth = name.removeprefix(prefix).count("/")
            for path in self._landings(name):
                # A subfolder may have been moved by itself, unless this folder's name came with it.
                if not depth or _common_ending(name, path) > depth + 1:
                    votes[PurePosixPath(path).parents[depth]] += 1
        return votes.most_common(1)[0][0] if votes else None

    def _find_beside_siblings(self, folder: PurePosixPath) -> PurePosixPath | None:
        """For the first file of a folder that the image already has, as it has mu-plugins/ beside themes/."""
        prefix = f"{folder.parent}/"
        within = (name.removeprefix(prefix) for name in self._site if name.startswith(prefix))
        for sibling in sorted({name.split("/")[0] for name in within if "/" in name})[:MAX_NEIGHBOURS]:
            landing = self._folder_landing(folder.parent / sibling)
            if landing and landing.name == sibling and str(landing.with_name(folder.name)) in self._image:
                return landing.with_name(folder.name)
        return None


def _common_ending(one: str, other: str) -> int:
    pairs = zip(reversed(one.split("/")), reversed(other.split("/")), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _stem(path: str) -> str:
    return PurePosixPath(path).name.partition(".")[0]
