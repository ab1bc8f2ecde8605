"""The servers that stand in for AWS's managed ones. They run from a Debian root of their own."""

import shutil
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pymysql.converters import escape_str

from tidegate.contract.errors import TidegateError
from tidegate.contract.names import DATABASE_NAME, DATABASE_PORT, MEMCACHED_PORT
from tidegate.contract.polling import polling
from tidegate.local import certificates, host, layers, network
from tidegate.local.cgroups import Cgroup

# What ElastiCache leaves for items on its smallest node.
MEMCACHED_MEGABYTES = 400


class Services:
    def __init__(self, root: layers.Root, scratch: Path, cgroup: Cgroup, logs: Path) -> None:
        # A short path, since one to a socket inside it may be 107 bytes at most.
        self.root = host.RUN
        self._bind(layers.mount(root, scratch), "/")
        # The scratch folder gets removed whole, so no mount may lead from it to the site's data.
        layers.unmount(scratch)
        self._cgroup, self._logs = cgroup, logs
        self._commands: dict[str, tuple[list[str | Path], Sequence[int]]] = {}
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        host.run("mount", "-t", "tmpfs", "tmpfs", self.root / "run")
        for folder in ("/dev", "/proc", "/run/netns"):
            self._bind(Path(folder), folder)

    @property
    def database_ca(self) -> Path:
        return self.root / "run/database/ca.pem"

    def start_database(
        self, data: Path, hostname: str, admin: dict[str, str], parameters: dict[str, str]
    ) -> None:
        folder = self.database_ca.parent
        certificates.issue(hostname, folder)
        login = {"user": escape_str(admin["username"]), "password": escape_str(admin["password"])}
        host.write(folder / "init.sql", host.filled("init.sql", database=DATABASE_NAME, **login))
        settings = host.filled(
            "mariadb.cnf",
            address=network.HUB_ADDRESS,
            port=DATABASE_PORT,
            parameters="\n".join(f"{name} = {value}" for name, value in parameters.items()),
        )
        host.write(folder / "mariadb.cnf", settings)
        if not data.exists():
            self._initialize(data)
        self._bind(data, "/data")
        self.start("database", "mariadbd", "--defaults-file=/run/database/mariadb.cnf")
        self.wait_for("database", DATABASE_PORT)
        self._load_time_zones(data)

    def start_memcached(self) -> None:
        options = f"-u nobody -l {network.HUB_ADDRESS} -p {MEMCACHED_PORT} -m {MEMCACHED_MEGABYTES}"
        self.start("memcached", "memcached", "-t", "2", "-c", "8192", *options.split())
        self.wait_for("memcached", MEMCACHED_PORT)

    def start(self, name: str, *command: str, sockets: Sequence[int] = (), in_hub: bool = True) -> None:
        enter = ["nsenter", f"--net={network.namespace(network.HUB)}"] if in_hub else []
        self._commands[name] = self._cgroup.child(name).wrap(*enter, "chroot", self.root, *command), sockets
        self._spawn(name)

    def wait_for(self, name: str, port: int) -> None:
        for _ in polling(0.05, 60):
            with network.hub_socket() as probe:
                if probe.connect_ex((network.HUB_ADDRESS, port)) == 0:
                    return
            if self._running[name].poll() is not None:
                break
        raise TidegateError(f"The {name} did not start:\n{(self._logs / f'{name}.log').read_text()[-1500:]}")

    def restart_dead(self) -> None:
        """As AWS does."""
        for name, process in self._running.items():
            if process.poll() is not None:
                self._spawn(name)

    def stop(self) -> None:
        for process in self._running.values():
            process.terminate()
            process.send_signal(signal.SIGCONT)
        for process in self._running.values():
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()

    def _initialize(self, data: Path) -> None:
        partial = data.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(mode=0o700)
        self._bind(partial, "/new")
        options = ("--no-defaults", "--user=root", "--datadir=/new", "--skip-test-db", "--skip-name-resolve")
        host.run("chroot", self.root, "mariadb-install-db", *options, "--innodb-log-file-size=16M")
        host.run("umount", self.root / "new")
        partial.rename(data)

    def _load_time_zones(self, data: Path) -> None:
        """RDS has them. Without them CONVERT_TZ gives NULL, and Django's queries by date find nothing."""
        if not (loaded := data / "time-zones-loaded").exists():
            load = "mariadb-tzinfo-to-sql /usr/share/zoneinfo | mariadb --socket=/run/mariadb.sock mysql"
            host.run("chroot", self.root, "bash", "-o", "pipefail", "-c", load)
            loaded.touch()

    def _spawn(self, name: str) -> None:
        command, sockets = self._commands[name]
        with (self._logs / f"{name}.log").open("ab") as log:
            self._running[name] = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=sockets,
                env={"PATH": host.PATH},
            )

    def _bind(self, source: Path, target: str) -> None:
        inside = self.root / target.lstrip("/")
        inside.mkdir(exist_ok=True)
        host.run("mount", "--rbind", source, inside)
