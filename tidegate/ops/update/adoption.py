"""Adds to the config what an old site ran and wordpress.org has."""

import re
from html import unescape
from typing import Any

from tidegate.config import CONFIG_NAME, Project
from tidegate.config.wordpress import LATEST, SLUG, split_version
from tidegate.contract.errors import TidegateError
from tidegate.ops.update.directory import Unavailable
from tidegate.ops.update.old_site import OldSite
from tidegate.ops.update.pinning import Pinner, contents
from tidegate.ops.update.resolve import in_parallel, wordpress_sites
from tidegate.project.lock.file import Kind, Want, read_lock
from tidegate.project.lock.headers import Extension
from tidegate.project.lock.own_code import content_folder, from_composer, own_extensions, own_wordpress
from tidegate.project.lock.selection import BUILT_IN_LANGUAGE
from tidegate.project.lock.versions import DEBIAN_WORDPRESS, series, unmet_need
from tidegate.project.rewrite import set_key


class Adoption:
    def __init__(self, project: Project, document: Any, pinner: Pinner) -> None:
        """Edits `document`, which is the config."""
        self._project, self._document, self._pinner = project, document, pinner
        self._lacking: dict[tuple[Kind, str], str] = {}
        self.notes: list[str] = []
        self.left_out: list[str] = []

    def adopt(self, old: OldSite) -> None:
        named: list[tuple[Kind, str]] = [("plugin", name) for name in old.plugins]
        named += [("theme", name) for name in old.themes]
        found = [each for each in in_parallel(lambda each: self._find(*each, old), named) if each]
        for extension in found:
            self._add(f"{extension.kind}s", extension.name)
        has_own_wordpress = own_wordpress(self._project.site_dir) is not None
        version = LATEST if has_own_wordpress else self._choose_version(old.version, found)
        want, directory = Want("core", "wordpress", version), self._pinner.directory
        core = directory.offer(want)
        for bundled in [] if has_own_wordpress else contents(self._pinner.pin(want, core)):
            self._lacking.pop((bundled.kind, bundled.name), None)
        self.left_out += sorted(self._lacking.values())
        if old.language not in ("", BUILT_IN_LANGUAGE):
            if old.language in [pack.language for pack in directory.packs("core", "wordpress", core.version)]:
                self._add("languages", old.language)
            else:
                folder = f"{content_folder(self._project.site_dir)}languages/"
                self.left_out.append(
                    f"wordpress.org has no {old.language} language pack. Copy its files into {folder}."
                )

    def _find(self, kind: Kind, name: str, old: OldSite) -> Extension | None:
        slug, _, file = name.partition("/")
        site_dir = self._project.site_dir
        if slug in own_extensions(site_dir, kind) or slug in from_composer(site_dir, kind):
            return None
        reason = f"wordpress.org has no {kind} {slug}."
        if re.fullmatch(SLUG, slug):
            want = Want(kind, slug)
            try:
                offered = contents(self._pinner.pin(want, self._pinner.directory.offer(want)))
            except Unavailable as error:
                reason = str(error)
            else:
                # A site's own plugin can share its folder's name with a stranger's.
                same = [each for each in offered if each.main_file == (file or "style.css")]
                title = unescape(old.theme_titles.get(name, ""))
                if same and title.casefold() in ("", unescape(same[0].title).casefold()):
                    return same[0]
                difference = f"is not called {title}" if same else f"has no {file or 'style.css'}"
                reason = f"wordpress.org's {kind} {slug} {difference}, so it may be another."
        self._lacking[kind, slug] = f"{reason} Copy the old site's into {content_folder(site_dir)}{kind}s/."
        return None

    def _choose_version(self, old: str | None, extensions: list[Extension]) -> str:
        """Keeps to the old series where that works, so that moving and upgrading are separate steps."""
        configured = {site.wordpress.version for site in wordpress_sites(self._project)}
        shared = self._document.get("wordpress", {}).get("version")
        if not old:
            self.notes.append("The dump does not say which WordPress the old site ran.")
            return str(shared or LATEST)
        directory = self._pinner.directory
        for wanted in sorted(configured):
            version = directory.offer(Want("core", "wordpress", wanted)).version
            if series(version) < series(old):
                raise TidegateError(
                    f"{CONFIG_NAME}: wordpress.version: gives {version}, which cannot take the database of "
                    f"the old site's {old}. Raise or remove it."
                )
        wanted = ".".join(map(str, series(old)))
        self.notes.append(f"The old site ran WordPress {old}.")
        # The project may be deployed already, and no release may be older than its database.
        lock = read_lock(self._project.root)
        in_use = [each.version for each in lock.package if each.kind == "core"] if lock else []
        if shared or series(old) < max(map(series, [DEBIAN_WORDPRESS, *in_use])):
            return str(shared or LATEST)
        offer = directory.offer(Want("core", "wordpress", wanted))
        if offer.version == offer.latest or any(unmet_need(each, offer.version) for each in extensions):
            return LATEST
        set_key(self._document, "wordpress", "version", wanted)
        self.notes.append(f"wordpress.version keeps to {wanted}. Remove it after the move, to upgrade.")
        return wanted

    def _add(self, key: str, name: str) -> None:
        if key not in self._document.get("wordpress", {}):
            set_key(self._document, "wordpress", key, [])
            self._document["wordpress"][key].multiline(key == "plugins")
        # An environment's own list takes the shared one's place.
        for section in (self._document, *self._document.get("env", {}).values()):
            entries = section.get("wordpress", {}).get(key)
            if entries is not None and name not in (split_version(entry.strip())[0] for entry in entries):
                entries.append(name)
