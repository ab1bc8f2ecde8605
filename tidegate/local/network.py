"""The rehearsal's VPC: a bridge in a namespace of its own, with no route to this machine or beyond."""

import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tidegate.local import host

HUB = "hub"
HUB_ADDRESS = "10.77.0.1"
AWS_PORT = 4566
METADATA_PORT = 1338
BALANCER_PORT = 8080


def namespace(name: str) -> Path:
    return Path("/run/netns", name)


def address(slot: int) -> str:
    return f"10.77.0.{10 + slot}"


def make_hub() -> None:
    _make_namespace(HUB)
    _ip(HUB, "link add vpc up type bridge")
    _ip(HUB, f"address add {HUB_ADDRESS}/24 dev vpc")
    # A bridge otherwise takes a port's hardware address, and changes it as nodes come and go.
    _ip(HUB, "link set vpc address 02:00:00:00:00:01")


def attach(name: str, slot: int) -> None:
    _make_namespace(name)
    # The slot's hardware address is fixed, so that the hub's ARP entry is right for a replacement.
    _ip(HUB, f"link add slot{slot} type veth peer name eth0 address 02:00:00:00:01:{slot:02x} netns {name}")
    _ip(HUB, f"link set slot{slot} master vpc up")
    _ip(name, f"address add {address(slot)}/24 dev eth0")
    _ip(name, "link set eth0 up")


def detach(name: str, slot: int) -> None:
    _ip(HUB, f"link delete slot{slot}")
    host.run("ip", "netns", "delete", name)


def hub_socket() -> socket.socket:
    """A socket stays in the namespace where it was made."""

    def make() -> socket.socket:
        host.enter_network(namespace(HUB))
        return socket.socket()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(make).result()


def _make_namespace(name: str) -> None:
    host.run("ip", "netns", "add", name)
    _ip(name, "link set lo up")


def _ip(name: str, command: str) -> None:
    host.run("ip", "-n", name, *command.split())
