"""What the rehearsal needs of this machine, and how it runs the machine's tools."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path
from string import Template
from typing import IO

from tidegate.contract.errors import TidegateError

FILES = Path(__file__).parent / "files"
# Each rehearsal has its own mounts here, which only its processes see.
RUN = Path("/run/tidegate-rehearsal")
TOOLS = {"debootstrap": "debootstrap", "systemd-nspawn": "systemd-container", "ip": "iproute2"}
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
NSPAWN_ENVIRONMENT = {"PATH": PATH, "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1", "SYSTEMD_NSPAWN_LOCK": "0"}
CLONE_NEWNET = 0x40000000


def can_boot() -> bool:
    return sys.platform == "linux" and os.geteuid() == 0


def require_tools() -> None:
    missing = [package for tool, package in TOOLS.items() if not shutil.which(tool, path=PATH)]
    missing += [] if KEYRING.exists() else ["debian-archive-keyring"]
    if missing:
        raise TidegateError(f"The rehearsal needs more tools. Run: apt-get install {' '.join(missing)}")


def run(
    *command: str | Path, environment: dict[str, str] | None = None, stdin: IO[bytes] | None = None
) -> str:
    result = subprocess.run(
        command,
        stdin=stdin or subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env=os.environ | {"PATH": PATH} | (environment or {}),
    )
    if result.returncode:
        raise TidegateError(result.stdout.strip() or f"{command[0]} ended with status {result.returncode}")
    return result.stdout


def make_private_mounts() -> None:
    """Call first, in new mount and PID namespaces. What is mounted from here on ends with them."""
    run("mount", "-t", "proc", "proc", "/proc")
    for folder in (RUN, Path("/run/netns"), Path("/run/systemd/nspawn")):
        folder.mkdir(parents=True, exist_ok=True)
        run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder)


def enter_network(namespace: Path) -> None:
    """Moves the calling thread alone into a network namespace."""
    with namespace.open() as file:
        if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), f"cannot enter {namespace}")


def filled(name: str, **values: object) -> str:
    return Template((FILES / name).read_text()).substitute(values)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
