"""HAProxy as the load balancer, set up from the deployed target group.

Its loopback ports are the only way into the rehearsal. Each node has a numbered slot, so nodes
come and go with no reload.
"""

import csv
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException

from tidegate.contract.errors import TidegateError
from tidegate.local import host, network
from tidegate.local.cloud import Cloud
from tidegate.local.services import Services

ALGORITHMS = {"least_outstanding_requests": "leastconn", "round_robin": "roundrobin"}
BACKENDS = ("nodes", "unhealthy")
MAX_CONNECTIONS = 8000


def listen(port: int, *, or_any: bool) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port), backlog=4096)
    except OSError as error:
        if or_any:
            return listen(0, or_any=False)
        raise TidegateError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another --port."
        ) from None


def url_of(listener: socket.socket) -> str:
    return f"http://{_host_of(listener)}"


def _host_of(listener: socket.socket) -> str:
    return "{}:{}".format(*listener.getsockname())


class Balancer:
    def __init__(self, cloud: Cloud, target_group_arn: str, listener: socket.socket, slots: int) -> None:
        self._moto_port, self._listener = cloud.port, listener
        self.port: int = listener.getsockname()[1]
        self._node_listeners = [listen(0, or_any=False) for _ in range(slots)]
        elb = cloud.client("elbv2")
        (self._group,) = elb.describe_target_groups(TargetGroupArns=[target_group_arn])["TargetGroups"]
        (balancer,) = elb.describe_load_balancers()["LoadBalancers"]
        attributes = [
            *elb.describe_target_group_attributes(TargetGroupArn=target_group_arn)["Attributes"],
            *elb.describe_load_balancer_attributes(LoadBalancerArn=balancer["LoadBalancerArn"])["Attributes"],
        ]
        self._attributes = {attribute["Key"]: attribute["Value"] for attribute in attributes}
        self.drain_seconds = int(self._attributes["deregistration_delay.timeout_seconds"])

    def node_url(self, slot: int) -> str:
        return url_of(self._node_listeners[slot])

    def start(self, services: Services, proxy_hops: int, is_watching: bool) -> None:
        self._admin = services.root / "run/haproxy.sock"
        host.write(services.root / "run/haproxy.cfg", self._configuration(proxy_hops, is_watching))
        sockets = [listener.fileno() for listener in (self._listener, *self._node_listeners)]
        services.start("balancer", "haproxy", "-f", "/run/haproxy.cfg", sockets=sockets, in_hub=False)
        services.wait_for("balancer", network.AWS_PORT)

    def passes_check(self, slot: int) -> bool:
        with closing(HTTPConnection(_host_of(self._node_listeners[slot]), timeout=1)) as connection:
            try:
                connection.request("GET", self._group["HealthCheckPath"])
                return connection.getresponse().status == 200
            except (OSError, HTTPException):
                return False

    def set_state(self, slot: int, state: str) -> None:
        """`state` is ready, drain or maint."""
        self._ask(";".join(f"set server {backend}/slot{slot} state {state}" for backend in BACKENDS))

    @contextmanager
    def holding_requests(self) -> Iterator[None]:
        """New connections wait in the kernel's queue meanwhile."""
        self._ask("set maxconn frontend site 0")
        try:
            yield
        finally:
            self._ask(f"set maxconn frontend site {MAX_CONNECTIONS}")

    def is_unhealthy(self, slot: int) -> bool:
        return self._stats(slot)[0]["status"].startswith("DOWN")

    def requests_in_flight(self, slot: int) -> int:
        return sum(int(row["scur"]) for row in self._stats(slot))

    def _stats(self, slot: int) -> list[dict[str, str]]:
        return [
            row
            for row in csv.DictReader(self._ask("show stat").splitlines())
            if row["svname"] == f"slot{slot}"
        ]

    def _ask(self, command: str) -> str:
        with socket.socket(socket.AF_UNIX) as admin:
            admin.connect(str(self._admin))
            admin.sendall(f"{command}\n".encode())
            return admin.makefile().read()

    def _configuration(self, proxy_hops: int, is_watching: bool) -> str:
        group = self._group
        # The edge appends the viewer's address, and each further proxy that of the one before it.
        hops = ",".join(["%[src]", *[network.HUB_ADDRESS] * (proxy_hops - 1)])
        forwarded_for = host.filled("haproxy-forwarded.cfg", hops=hops).rstrip()
        targets = [f"{network.address(slot)}:{group['Port']}" for slot in range(len(self._node_listeners))]
        site = host.filled(
            "haproxy.cfg",
            hub=network.HUB,
            hub_address=network.HUB_ADDRESS,
            aws_port=network.AWS_PORT,
            balancer_port=network.BALANCER_PORT,
            max_connections=MAX_CONNECTIONS,
            watching=host.filled("haproxy-watch.cfg") if is_watching else "",
            moto_port=self._moto_port,
            site_socket=self._listener.fileno(),
            forwarded_for=forwarded_for,
            idle_seconds=self._attributes["idle_timeout.timeout_seconds"],
            algorithm=ALGORITHMS[self._attributes["load_balancing.algorithm.type"]],
            check_path=group["HealthCheckPath"],
            check_codes=group["Matcher"]["HttpCode"],
            check_seconds=group["HealthCheckIntervalSeconds"],
            check_timeout=group["HealthCheckTimeoutSeconds"],
            rise=group["HealthyThresholdCount"],
            fall=group["UnhealthyThresholdCount"],
            servers="\n".join(f"    server slot{slot} {target}" for slot, target in enumerate(targets)),
        )
        return site + "".join(
            host.filled(
                "haproxy-node.cfg",
                slot=slot,
                socket=listener.fileno(),
                forwarded_for=forwarded_for,
                site_host=_host_of(self._listener),
                own_host=_host_of(listener),
                target=targets[slot],
                hub=network.HUB,
            )
            for slot, listener in enumerate(self._node_listeners)
        )
