"""Asks the rehearsal's HAProxy what it has seen, and tells it which nodes to use."""

import csv
import itertools
import socket
from pathlib import Path

from tidegate.local import network
from tidegate.local.balancer import BACKENDS


def slot_of(site, node):
    routes = Path(f"/proc/{site.init_of(node)}/net/fib_trie").read_text().split()
    return next(slot for slot in itertools.count() if network.address(slot) in routes)


def is_up(site, slot):
    return _row(site, "nodes", f"slot{slot}")["status"].startswith("UP")


def bytes_sent(site):
    """All that nodes have answered through it, with the headers."""
    return int(_row(site, "site", "FRONTEND")["bout"])


def use(site, slot, is_used):
    state = "ready" if is_used else "maint"
    _ask(site, ";".join(f"set server {backend}/slot{slot} state {state}" for backend in BACKENDS))


def _row(site, proxy, server):
    rows = csv.DictReader(_ask(site, "show stat").splitlines())
    return next(row for row in rows if (row["# pxname"], row["svname"]) == (proxy, server))


def _ask(site, command):
    with socket.socket(socket.AF_UNIX) as admin:
        admin.connect(f"/proc/{site.cgroup('balancer').processes()[0]}/root/run/haproxy.sock")
        admin.sendall(f"{command}\n".encode())
        return admin.makefile().read()
