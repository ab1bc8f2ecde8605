"""Works out the new lock from the config and the old one."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from tidegate.config import CONFIG_NAME, Project, Site
from tidegate.config.explain import suggestion
from tidegate.config.wordpress import LATEST
from tidegate.ops.update.directory import Unavailable
from tidegate.ops.update.pinning import Pinner, contents
from tidegate.project.lock import cache
from tidegate.project.lock.file import FORMAT, Lock, Package, Translation, Want
from tidegate.project.lock.own_code import own_wordpress, translatable
from tidegate.project.lock.selection import languages, wants
from tidegate.project.lock.versions import numbers, unmet_need
from tidegate.project.lock.web import MAX_PARALLEL_REQUESTS

T = TypeVar("T")
R = TypeVar("R")


def wordpress_sites(project: Project) -> list[Site]:
    return [site for site in project.environments.values() if site.app == "wordpress"]


def all_wants(project: Project) -> list[Want]:
    return sorted({want for site in wordpress_sites(project) for want in wants(site, project.site_dir)})


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Names all that wordpress.org lacks at once, but stops at any other error."""
    with ThreadPoolExecutor(MAX_PARALLEL_REQUESTS) as pool:
        try:
            results, lacking = [], []
            for future in [pool.submit(work, item) for item in items]:
                try:
                    results.append(future.result())
                except Unavailable as error:
                    lacking.append(str(error))
        finally:
            pool.shutdown(cancel_futures=True)
    if lacking:
        raise Unavailable("\n".join(lacking))
    return results


class Resolver:
    def __init__(self, project: Project, old: Lock | None, pinner: Pinner, accept_changed: bool) -> None:
        self._project, self._pinner, self._accept_changed = project, pinner, accept_changed
        self._old = old.packages if old else {}
        self._cores: dict[Want, Package] = {}
        self._languages = sorted({name for site in wordpress_sites(project) for name in languages(site)})
        self.warnings: list[str] = []

    def resolve(self) -> Lock:
        wanted = all_wants(self._project)
        # WordPress first, since it decides which plugins can move.
        cores = in_parallel(self._package, [want for want in wanted if want.kind == "core"])
        self._cores = {core.want: core for core in cores}
        for core in cores:
            self._check_core(core)
        rest = in_parallel(self._package, [want for want in wanted if want.kind != "core"])
        return Lock(
            format=FORMAT,
            languages=tuple(self._languages),
            package=(*cores, *rest),
            translation=self._own_packs(),
        )

    def _own_packs(self) -> tuple[Translation, ...]:
        subjects = translatable(self._project.site_dir) if self._languages else []
        found = in_parallel(lambda each: self._pinner.translations(*each, self._languages), subjects)
        for (kind, _, version), packs in zip(subjects, found, strict=True):
            if kind == "core" and (lacking := set(self._languages) - {pack.language for pack in packs}):
                names = ", ".join(sorted(lacking))
                self.warnings.append(
                    f"wordpress.org has no {names} pack for the WordPress {version} in site/."
                )
        return tuple(pack for packs in found for pack in packs)

    def _package(self, want: Want) -> Package:
        new = self._choose(want, self._old.get(want))
        for old in self._old.values():
            is_same = (old.kind, old.name, old.version) == (new.kind, new.name, new.version)
            if is_same and old.sha256 != new.sha256 and not self._accept_changed:
                raise cache.wrong_sum(old, new.sha256)
        return self._pinner.with_translations(new, self._languages)

    def _choose(self, want: Want, old: Package | None) -> Package:
        directory = self._pinner.directory
        try:
            new = self._pinner.pin(want, directory.offer(want))
        except Unavailable as error:
            if not old:
                raise Unavailable(f"{CONFIG_NAME}: {_key(want)}: {error} {_way_out(want)}") from None
            # One closed plugin must not hold up the others' security updates.
            self.warnings.append(f"{error} It stays at {old.version}, and gets no fixes. Replace it.")
            return old
        if not old or old.version == new.version:
            return new
        if want.kind == "core" and numbers(new.version) < numbers(old.version):
            self.warnings.append(f"The newest on offer is {new}. It stays at {old.version}.")
            return old
        if need := self._unmet_need(new):
            self.warnings.append(f"{new} {need}. It stays at {old.version}.")
            with suppress(Unavailable):  # Its file may have changed since.
                return self._pinner.pin(want, directory.offer(want._replace(version=old.version)))
            return old
        return new

    def _unmet_need(self, package: Package) -> str | None:
        site_dir = self._project.site_dir
        for site in wordpress_sites(self._project) if package.kind != "core" else []:
            if package.want in (wanted := wants(site, site_dir)):
                core = self._cores.get(wanted[0])
                wordpress = core.version if core else own_wordpress(site_dir) or ""
                for extension in contents(package):
                    if need := unmet_need(extension, wordpress):
                        return need
        return None

    def _check_core(self, core: Package) -> None:
        directory = self._pinner.directory
        if directory.releases.get(core.version) == "insecure":
            self.warnings.append(f"wordpress.org marks {core} as insecure. Raise wordpress.version.")
        found = {pack.language for pack in core.translation if pack.kind == "core"}
        for name in sorted(set(self._languages) - found):
            offered = [pack.language for pack in directory.packs("core", core.name, core.version)]
            raise Unavailable(
                f"{CONFIG_NAME}: wordpress.languages: wordpress.org has no {name} pack for {core}."
                f"{suggestion(name, offered)} Correct it, or hold wordpress.version at one that has it."
            )


def _key(want: Want) -> str:
    return "wordpress.version" if want.kind == "core" else f"wordpress.{want.kind}s"


def _way_out(want: Want) -> str:
    if want.version != LATEST or want.kind == "core":
        return "Name another version."
    return f"Check the slug. A paid {want.kind}, or your own, goes in site/{want.kind}s/."
