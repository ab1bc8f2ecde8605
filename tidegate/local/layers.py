"""Debian roots as stacks of overlay layers, each built once and cached by what went into it."""

import fcntl
import hashlib
import os
import shutil
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tidegate.local import host
from tidegate.local.cgroups import Cgroup
from tidegate.local.unpacked import Unpacked
from tidegate.project.archive import checksum_of
from tidegate.project.environ import cache_dir

# The top layer first, as overlayfs lists them.
Root = tuple[Path, ...]

BASE_PACKAGES = "systemd,systemd-sysv,dbus,ca-certificates,python3"
SERVICE_PACKAGES = ("haproxy", "mariadb-server", "memcached")
UNUSED_DAYS = 14
HOST_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
PASSED_TO_BUILDS = ("http_proxy", "https_proxy", "no_proxy", "PIP_INDEX_URL")
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
# The folders of a bundle that only the recipe's site step reads.
SITE_FOLDERS = ("site/", "wordpress/")
DEPENDENCY_FILES = ("site/requirements.txt", "site/composer.json", "site/composer.lock")


def mount(root: Root, scratch: Path) -> Path:
    """Mounts `root` at SCRATCH/root, with its changes in SCRATCH/changes."""
    for name in ("changes", "work", "root"):
        (scratch / name).mkdir(parents=True, exist_ok=True)
    options = f"lowerdir={':'.join(map(str, root))},upperdir={scratch}/changes,workdir={scratch}/work"
    # Unless it is volatile, unmounting waits until all that this machine has written is on disk.
    host.run("mount", "-t", "overlay", "-o", f"{options},volatile", "overlay", scratch / "root")
    return scratch / "root"


def unmount(scratch: Path) -> None:
    host.run("umount", "--lazy", scratch / "root")


def site_layers(image: Root) -> Root:
    """Those above Debian, the packages and the node's services."""
    return image[:-3]


class Layers:
    def __init__(self, cgroup: Cgroup, progress: Callable[[str], None], scratch: Path) -> None:
        self._cgroup, self._progress = cgroup, progress
        self._folder = cache_dir() / "layers"
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._in_use: dict[Path, int] = {}
        self._unpacked = Unpacked(scratch / "bundle")

    def image(self, bundle: Path) -> Root:
        """Bakes a bundle with the recipe that it holds."""
        with zipfile.ZipFile(bundle) as archive:
            files = {
                entry.filename: (checksum_of(entry), entry.external_attr) for entry in archive.infolist()
            }
            ours = {name: file for name, file in files.items() if not name.startswith(SITE_FOLDERS)}
            lists = [name for name in ours if name.endswith(("packages", "packages.sh", "parts"))]
            inputs = [archive.read(name) for name in (*lists, "app", "revision")]

            def recipe(step: str) -> Callable[[Path], None]:
                def run(root: Path) -> None:
                    self._unpacked.update(archive)
                    self._run_in(
                        root, "bash", "/run/bundle/ami/recipe.sh", step, bundle=self._unpacked.folder
                    )

                return run

            root = self._layer(self._base(), inputs, "Installing the node's packages", recipe("packages"))
            root = self._layer(root, ours, "Installing the node's services", recipe("node"))
            if needs := {name: files[name] for name in DEPENDENCY_FILES if name in files}:
                root = self._layer(root, needs, "Installing the site's dependencies", recipe("dependencies"))
            return self._layer(root, files, "Baking the image", recipe("site"), is_kept=False)

    def services(self) -> Root:
        def install(root: Path) -> None:
            self._run_in(root, "apt-get", "update", "-q", "--error-on=any")
            self._run_in(root, "apt-get", "install", "-qy", "--no-install-recommends", *SERVICE_PACKAGES)

        return self._layer(
            self._base(), SERVICE_PACKAGES, "Installing MariaDB, memcached and HAProxy", install
        )

    def drop_unused(self) -> None:
        for lock in self._folder.glob("*.lock"):
            if time.time() - lock.stat().st_mtime > UNUSED_DAYS * 86400:
                self._discard_unless_held(lock.with_suffix(""))

    def give_up(self, root: Root, keeping: Root) -> None:
        """Removes an image's top layer, unless another part or rehearsal uses it."""
        if root[0] not in keeping:
            os.close(self._in_use.pop(root[0]))
            self._discard_unless_held(root[0])

    def _base(self) -> Root:
        def bootstrap(root: Path) -> None:
            mirror = os.environ.get("TIDEGATE_DEBIAN_MIRROR", "").split()
            options = ("--variant=minbase", f"--include={BASE_PACKAGES}", f"--keyring={host.KEYRING}")
            host.run("debootstrap", *options, "trixie", root, *mirror)
            # The AMI has the security suite too.
            sources = root / "etc/apt/sources.list"
            main = sources.read_text()
            sources.write_text(main + f"deb {main.split()[1].rstrip('/')}-security trixie-security main\n")
            host.write(root / "etc/dpkg/dpkg.cfg.d/no-sync", "force-unsafe-io\n")
            (root / "etc/machine-id").write_text("")

        return self._layer((), BASE_PACKAGES, "Fetching Debian 13", bootstrap)

    def _layer(
        self, below: Root, inputs: object, doing: str, build: Callable[[Path], None], is_kept: bool = True
    ) -> Root:
        """A layer that is not kept saves the wait for the disk, and so is trusted only until a reboot."""
        inputs = inputs if is_kept else (inputs, BOOT_ID.read_text())
        # A layer's inode changes when it is rebuilt, which outdates those built on it.
        key = repr(([(layer.name, layer.stat().st_ino) for layer in below], inputs))
        layer = self._folder / hashlib.sha256(key.encode()).hexdigest()[:20]
        self._hold(layer)
        with _only_builder(layer):
            if not layer.exists():
                self._progress(doing)
                scratch = layer.with_suffix(".partial")
                shutil.rmtree(scratch, ignore_errors=True)
                if below:
                    root = mount(below, scratch)
                    try:
                        build(root)
                    finally:
                        unmount(scratch)
                else:
                    build(scratch / "changes")
                if is_kept:
                    host.run("sync", "--file-system", scratch)
                (scratch / "changes").rename(layer)
                shutil.rmtree(scratch)
        return (layer, *below)

    def _hold(self, layer: Path) -> None:
        if layer not in self._in_use:
            lock = self._in_use[layer] = os.open(layer.with_suffix(".lock"), os.O_CREAT | os.O_RDWR)
            fcntl.flock(lock, fcntl.LOCK_SH)
            os.utime(lock)

    def _discard_unless_held(self, layer: Path) -> None:
        with layer.with_suffix(".lock").open() as lock, suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._discard(layer)

    def _discard(self, layer: Path) -> None:
        scratch = layer.with_suffix(".partial")
        shutil.rmtree(scratch, ignore_errors=True)
        if layer.exists():
            layer.rename(scratch)  # At once, so that no half-removed layer is ever taken for whole.
            shutil.rmtree(scratch)

    def _run_in(self, root: Path, *command: str, bundle: Path | None = None) -> None:
        variables = {name: os.environ[name] for name in PASSED_TO_BUILDS if name in os.environ}
        # pip trusts what this machine trusts, such as a company's proxy.
        variables |= {"DEBIAN_FRONTEND": "noninteractive", "PIP_CERT": "/run/host.crt"}
        variables["COMPOSER_CAFILE"] = "/run/host.crt"
        options = [
            *("--quiet", "--register=no", "--keep-unit", "--as-pid2", "--console=pipe"),
            *("--resolv-conf=bind-host", "--timezone=off", "--link-journal=no"),
            f"--directory={root}",
            f"--machine=bake-{root.parent.stem}",
            f"--bind-ro={HOST_CERTIFICATES}:/run/host.crt",
            *([f"--bind-ro={bundle}:/run/bundle"] if bundle else []),
            *(f"--setenv={name}={value}" for name, value in variables.items()),
        ]
        cgroup = self._cgroup.child(root.parent.stem)
        try:
            host.run(*cgroup.wrap("systemd-nspawn", *options, *command), environment=host.NSPAWN_ENVIRONMENT)
        finally:
            cgroup.remove()


@contextmanager
def _only_builder(layer: Path) -> Iterator[None]:
    with layer.with_suffix(".building").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
