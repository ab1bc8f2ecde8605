"""One instance of the group: the baked root, booted under systemd-nspawn."""

import contextlib
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from tidegate.contract.errors import TidegateError
from tidegate.contract.names import NODE_PORT
from tidegate.local import host, layers, metadata, network
from tidegate.local.cgroups import Cgroup

# Among the logs, with a folder for each node, so that its journal outlives it.
JOURNALS = "journals"


@dataclass(frozen=True)
class NodeConfig:
    """What every node of a rehearsal has in common."""

    scratch: Path
    cgroup: Cgroup
    logs: Path
    uploads: Path
    database_ca: Path
    service_hosts: tuple[str, ...]
    cores: float | None
    memory_bytes: int


class Node:
    def __init__(
        self, instance_id: str, slot: int, image: layers.Root, config: NodeConfig, site_port: int
    ) -> None:
        self.id, self.slot, self.image = instance_id, slot, image
        self.cgroup = config.cgroup.child(instance_id)
        self.cgroup.cap(config.cores, config.memory_bytes)
        self._scratch = config.scratch / instance_id
        # A node cannot otherwise see the limits set on it from outside.
        views = {folder: f"/run/limits/{number}" for number, folder in enumerate(self.cgroup.folders)}
        self._write_stand_ins(config, ":".join(views.values()))
        self._forward_own_url(site_port)
        self.root = layers.mount(image, self._scratch)
        network.attach(instance_id, slot)
        journal = config.logs / JOURNALS / instance_id
        journal.mkdir(parents=True, exist_ok=True)
        uploads = _escaped(config.uploads)
        self._log = config.logs / "nodes.log"
        self._options = [
            *("--quiet", "--boot", "--register=no", "--keep-unit", "--console=pipe"),
            *("--resolv-conf=off", "--timezone=off", "--link-journal=no", "--capability=CAP_NET_ADMIN"),
            f"--directory={self.root}",
            f"--machine={instance_id}",
            f"--network-namespace-path={network.namespace(instance_id)}",
            f"--bind={uploads}:/srv/uploads",
            f"--bind={uploads}:/run/efs",
            f"--bind={_escaped(journal)}:/var/log/journal",
            *(f"--bind-ro={folder}:{view}" for folder, view in views.items()),
        ]

    def boot(self) -> None:
        self.booted_at = time.monotonic()
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                self.cgroup.wrap("systemd-nspawn", *self._options),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=host.NSPAWN_ENVIRONMENT,
            )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    @property
    def live_root(self) -> Path:
        """Unlike `root`, with what the node has mounted, such as /run."""
        return Path(f"/proc/{self._init_pid()}/root")

    def run(self, *command: str) -> str:
        return host.run("nsenter", "--all", f"--target={self._init_pid()}", *command)

    def shut_down(self) -> None:
        self._process.terminate()

    def remove(self, wait_seconds: float = 0) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(wait_seconds)
        self.cgroup.remove()
        self._process.wait()
        network.detach(self.id, self.slot)
        layers.unmount(self._scratch)
        shutil.rmtree(self._scratch)

    def _init_pid(self) -> int:
        if not (pids := Cgroup((self.cgroup.folders[0] / "payload/init.scope",)).processes()):
            raise TidegateError(f"{self.id} is not running.")
        return min(pids)

    def _write_stand_ins(self, config: NodeConfig, cgroups: str) -> None:
        """Written into the still empty top layer, where no link can lead out of the root."""
        etc = self._scratch / "changes/etc"
        names = " ".join(config.service_hosts)
        host.write(etc / "hosts", f"127.0.0.1 localhost {self.id}\n{network.HUB_ADDRESS} {names}\n")
        host.write(etc / "hostname", self.id)
        host.write(etc / "resolv.conf", "")
        host.write(etc / "tidegate/database-ca.pem", config.database_ca.read_text())
        helper = self._scratch / "changes/usr/sbin/mount.nfs4"
        host.write(helper, (host.FILES / "mount-nfs.sh").read_text())
        helper.chmod(0o755)
        # Masked, since a node has this machine's clock.
        (etc / "systemd/system").mkdir(parents=True)
        (etc / "systemd/system/chrony.service").symlink_to("/dev/null")
        variables = {
            "TIDEGATE_METADATA_URL": metadata.URL,
            "TIDEGATE_CGROUPS": cgroups,
            "AWS_ENDPOINT_URL": f"http://{network.HUB_ADDRESS}:{network.AWS_PORT}",
            # For any other AWS client that is run on a node.
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": metadata.URL,
        }
        host.write(
            etc / "tidegate/environment", "".join(f"{key}={value}\n" for key, value in variables.items())
        )

    def _forward_own_url(self, port: int) -> None:
        if port == NODE_PORT:  # The node's own nginx answers there.
            return
        units = self._scratch / "changes/etc/systemd/system"
        balancer = f"{network.HUB_ADDRESS}:{network.BALANCER_PORT}"
        for name in ("own-url.socket", "own-url.service"):
            host.write(units / name, host.filled(name, port=port, balancer=balancer))
        (units / "sockets.target.wants").mkdir()
        (units / "sockets.target.wants/own-url.socket").symlink_to("../own-url.socket")


def _escaped(path: Path) -> str:
    return str(path).replace("\\", "\\\\").replace(":", "\\:")
