"""The faults. Each function causes one, and returns once its cause is over."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from bench.support.drill import balancer
from bench.support.drill.site import story
from tests.support.rehearsal import wait_for
from tidegate.contract.heartbeat import SILENT_AFTER_SECONDS
from tidegate.contract.names import DATABASE_PORT
from tidegate.local.network import AWS_PORT, HUB_ADDRESS
from tidegate.stores import heartbeats

DATABASE_SECONDS, UPLOADS_SECONDS = 60, 15
# Long enough for every node to count as silent, and for a job's lease to expire.
AWS_SECONDS = SILENT_AFTER_SECONDS + 5
PLUGIN = "site/mu-plugins/drill.php"
BREAKAGE = "drill_calls_a_missing_function"


class Mishap(NamedTuple):
    happened: bool
    evidence: str
    is_mended: Callable[[], bool]
    # From just before a node was killed until the balancer had dropped it.
    dead_node: tuple[float, float] | None = None


def kill_node(site, writers):
    before, node = _ids(site), site.nodes[0]
    victim, slot = node["id"], balancer.slot_of(site, node)
    payload = site.cgroup(victim, "payload")
    processes = payload.processes()
    # The rehearsal drops a node as soon as its container ends. With that held, only health checks can tell.
    for pid in set(site.cgroup(victim).processes()) - set(payload.processes()):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGSTOP)
    killed = time.perf_counter()
    payload.signal(signal.SIGKILL)
    wait_for(lambda: not balancer.is_up(site, slot), 120)
    dropped = time.perf_counter()
    site.cgroup(victim).signal(signal.SIGKILL)
    wait_for(lambda: victim not in _ids(site), 60)
    alive = set(processes) & set(site.cgroup(victim).processes())
    return Mishap(
        bool(processes) and not alive,
        f"{len(processes)} processes ended, and the balancer dropped the node after {dropped - killed:.1f} s",
        lambda: len(_ids(site)) >= len(before),
        (killed, dropped),
    )


def restart_memcached(site, writers):
    site.memcached("set drill 0 0 1\r\nx")
    had_item = "VALUE" in site.memcached("get drill")
    site.cgroup("memcached").signal(signal.SIGKILL)
    reply = wait_for(lambda: site.memcached("get drill"))
    return Mishap(
        had_item and "VALUE" not in reply,
        "An item that was stored before it was gone",
        lambda: "VALUE" in site.memcached("get tidegate:ledger"),
    )


def stop_database(site, writers):
    database = site.cgroup("database")
    running = set(database.processes())
    database.signal(signal.SIGTERM)
    wait_for(lambda: not running & set(database.processes()), 60, 0.005)
    stopped = time.perf_counter()
    # The rehearsal starts it again at once, so the new one is held before it listens.
    with _held(database):
        time.sleep(DATABASE_SECONDS - 2)
        refusal = site.inside(
            site.nodes[0], f"exec 2>&1 3<>/dev/tcp/{HUB_ADDRESS}/{DATABASE_PORT}", check=False
        )
        time.sleep(2)
        accepted, evidence = _writes_since(writers, stopped, "comment")
    return Mishap("refused" in refusal and not accepted, f"Its port was closed. {evidence}", lambda: True)


def take_uploads_away(site, writers):
    nodes = site.nodes
    # /run/efs is the rehearsal's file server. With that left, a node would mount it again at once.
    for node in nodes:
        site.inside(
            node, "mkdir /run/aside; mount --bind /run/efs /run/aside; umount --lazy /run/efs /srv/uploads"
        )
    taken = time.perf_counter()
    time.sleep(UPLOADS_SECONDS)
    mounted = sum(_has_uploads(site, node) for node in nodes)
    _, evidence = _writes_since(writers, taken, "upload")
    for node in nodes:
        site.inside(node, "mount --bind /run/aside /run/efs; umount /run/aside")
    return Mishap(
        not mounted,
        f"{mounted} of {len(nodes)} nodes had the mount. {evidence}",
        lambda: all(_has_uploads(site, node) for node in site.nodes),
    )


def kill_agent(site, writers):
    units = [site.unit(node, "tidegate-agent") for node in site.nodes]
    running = [set(unit.processes()) for unit in units]
    for unit in units:
        unit.signal(signal.SIGKILL)
    time.sleep(0.5)
    ended = sum(
        bool(pids) and not pids & set(unit.processes()) for unit, pids in zip(units, running, strict=True)
    )
    return Mishap(ended == len(units), f"It ended on {ended} of {len(units)} nodes", _reports_again(site))


def cut_off_aws(site, writers):
    # A node's nft, in the network of the stand-ins, so that the cut holds for new nodes too.
    hub = site.cgroup("memcached").processes()[0]
    nft = [
        "nsenter",
        f"--mount=/proc/{site.init_of(site.nodes[0])}/ns/mnt",
        f"--net=/proc/{hub}/ns/net",
        "nft",
    ]
    rules = Path(__file__).with_name("cut-aws.nft").read_bytes()
    subprocess.run([*nft, "-D", f"port={AWS_PORT}", "-f", "-"], input=rules, check=True)
    cut = time.perf_counter()
    time.sleep(AWS_SECONDS)
    now, last = time.time(), max(_heartbeats(site).values(), key=lambda beat: beat.sent_at)
    _, evidence = _writes_since(writers, cut, "job")
    subprocess.run([*nft, "delete table inet drill"], check=True)
    return Mishap(
        not last.is_fresh(now),
        f"No heartbeat for {now - last.sent_at:.0f} s. {evidence}",
        _reports_again(site),
    )


def release_good_code(site, writers):
    before, plugin = _ids(site), site.root / PLUGIN
    plugin.write_text(plugin.read_text().replace('content="first"', 'content="second"'))
    was, status = _releases(site), site.cli("release", check=False).returncode
    return Mishap(
        was == {"first"} and status == 0,
        f"The release ended with status {status}, and {len(before & _ids(site))} old nodes were left",
        lambda: _releases(site) == {"second"},
    )


def release_broken_code(site, writers):
    was, plugin = _releases(site), site.root / PLUGIN
    good = plugin.read_text()
    plugin.write_text(f"{good}\nadd_action('template_redirect', fn() => {BREAKAGE}());\n")
    result = site.cli("release", check=False)
    plugin.write_text(good)
    reason = " ".join(result.stderr.partition("Error:")[2].split())[:200]
    return Mishap(
        result.returncode != 0 and BREAKAGE in result.stderr,
        f"The release ended with status {result.returncode}: {reason}",
        lambda: _releases(site) == was,
    )


MISHAPS = {
    "node": ("Kill a node", kill_node),
    "memcached": ("Restart memcached", restart_memcached),
    "database": ("Stop the database", stop_database),
    "uploads": ("Take the uploads away", take_uploads_away),
    "agent": ("Kill the agent", kill_agent),
    "aws": ("Cut off the AWS APIs", cut_off_aws),
    "good-release": ("Release good code", release_good_code),
    "broken-release": ("Release broken code", release_broken_code),
}


def fresh_pages(site):
    """One from each node, past the cache."""
    return [site.get(story(1), node, headers={"Cookie": site.readers[0]["cookie"]}) for node in site.nodes]


def _releases(site):
    return {"".join(re.findall(r'"drill-release" content="(\w+)"', page.text)) for page in fresh_pages(site)}


def _ids(site):
    return {node["id"] for node in site.nodes}


def _has_uploads(site, node):
    return bool(site.inside(node, "findmnt /srv/uploads", check=False))


def _heartbeats(site):
    return heartbeats.read(site.aws("dynamodb"), site.fleet_table)


def _reports_again(site):
    now = time.time()
    return lambda: _ids(site) <= {node for node, beat in _heartbeats(site).items() if beat.sent_at > now}


def _writes_since(writers, moment, kind):
    accepted = len(writers.accepted(kind, moment))
    return accepted, f"{accepted} of {len(writers.since(moment, kind))} {kind}s were accepted."


@contextmanager
def _held(cgroup):
    freeze = cgroup.folders[0] / "cgroup.freeze"
    freeze.write_text("1")
    try:
        yield
    finally:
        freeze.write_text("0")
