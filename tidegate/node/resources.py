"""The node's CPU, memory and network: how much there is, and how much is in use.

TIDEGATE_CGROUPS lists the cgroup folders (v2, or v1's cpu and memory) that hold the whole node.
Their limits count where they are below the machine's.
"""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tidegate.contract.bandwidth import network_mbps

# In cgroup v2's memory.stat. The kernel's own part is some 90 MB for a pool of 150.
UNRECLAIMABLE = ("anon", "shmem", "pagetables", "kernel_stack", "slab_unreclaimable")


@dataclass(frozen=True)
class Counters:
    at: float
    cpu_seconds: float
    received: int
    sent: int


def counters() -> Counters:
    received = sent = 0
    for line in Path("/proc/net/dev").read_text().splitlines()[2:]:
        name, _, figures = line.partition(":")
        if name.strip() != "lo":
            received += int(figures.split()[0])
            sent += int(figures.split()[8])
    return Counters(time.monotonic(), cpu_seconds(*cgroups()), received, sent)


def cpu_seconds(*folders: Path) -> float:
    """From the first of these that counts it. A unit that is not running has no cgroup, and gives 0."""
    for folder in folders:
        with suppress(FileNotFoundError, KeyError):
            return _figures((folder / "cpu.stat").read_text())["usage_usec"] / 1e6
    return 0


def cpu_share(before: Counters, after: Counters) -> float:
    return (after.cpu_seconds - before.cpu_seconds) / (after.at - before.at) / cores()


def network_share(before: Counters, after: Counters, instance_type: str) -> float:
    moved = max(after.received - before.received, after.sent - before.sent)
    return share_of_network(moved / (after.at - before.at), instance_type)


def share_of_network(bytes_a_second: float, instance_type: str) -> float:
    return bytes_a_second * 8 / 1e6 / network_mbps(instance_type)


def cores() -> float:
    machine = len(os.sched_getaffinity(0))
    quota = _cgroup("cpu.max").split() or (_cgroup("cpu.cfs_quota_us") + _cgroup("cpu.cfs_period_us")).split()
    return min(machine, int(quota[0]) / int(quota[1])) if quota and quota[0].isdigit() else machine


def memory() -> tuple[int, int]:
    """Bytes in use that the kernel cannot reclaim, and bytes in all."""
    machine = _figures(Path("/proc/meminfo").read_text())
    total = machine["MemTotal:"] * 1024
    limit = (_cgroup("memory.max") or _cgroup("memory.limit_in_bytes")).strip()
    if not limit.isdigit() or int(limit) >= total:
        return total - machine["MemAvailable:"] * 1024, total
    stat = _figures(_cgroup("memory.stat"))
    if "anon" in stat:
        return sum(stat[name] for name in UNRECLAIMABLE), int(limit)
    return stat["total_rss"] + stat["total_shmem"] + int(_cgroup("memory.kmem.usage_in_bytes")), int(limit)


def cgroups() -> list[Path]:
    return [Path(folder) for folder in os.environ.get("TIDEGATE_CGROUPS", "/sys/fs/cgroup").split(":")]


def _cgroup(name: str) -> str:
    for folder in cgroups():
        if (file := folder / name).exists():
            return file.read_text()
    return ""


def _figures(text: str) -> dict[str, int]:
    return {words[0]: int(words[1]) for words in map(str.split, text.splitlines())}
