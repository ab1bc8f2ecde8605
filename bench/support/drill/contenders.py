"""The two that meet each spike, on one rehearsal: Tidegate first, and then the peer on the same fleet."""

import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import requests

from bench.support import peers
from bench.support.drill import balancer
from bench.support.drill.background import repeating
from bench.support.drill.browsers import Browsers
from bench.support.drill.mishaps import fresh_pages
from bench.support.drill.site import MAX_NODES, uncapped
from bench.support.report import sized
from tests.support.rehearsal import wait_for
from tidegate.contract.heartbeat import HEARTBEAT_SECONDS
from tidegate.contract.polling import polling

# How long before it joins a peer's node begins to copy the first one's cache.
COPY_SECONDS = 4
CRAWLERS = 3
LEFT_OVER = "what the last spike left"


class Tidegate:
    name = "Tidegate"

    def __init__(self, site, options):
        self._site, self._options = site, options
        self._is_warm = False
        # It is the one that stays from spike to spike.
        site.aws("autoscaling").set_instance_protection(
            AutoScalingGroupName=_group(site)["AutoScalingGroupName"],
            InstanceIds=[site.nodes[0]["id"]],
            ProtectedFromScaleIn=True,
        )
        with uncapped(site):
            fresh_pages(site)
            self.browsers = Browsers(site)

    def prepare(self, is_cold):
        """Returns what the cache holds, in words."""
        _resize(self._site, 1)
        was_warm, self._is_warm = self._is_warm, not is_cold
        if is_cold:
            self._site.cli("purge")
            return "nothing"
        if was_warm:
            time.sleep(sized(HEARTBEAT_SECONDS + 2, 0))
            return LEFT_OVER
        with uncapped(self._site):
            for _ in polling(sized(10, 2), self._options.warm_seconds):
                progress = self._site.status()["cache"]["warming"]
                print(f"  warming: {progress}", flush=True)
                if progress and progress["listed"] >= self._site.posts and progress["state"] == "done":
                    break
        time.sleep(sized(HEARTBEAT_SECONDS + 2, 0))
        return f"{progress['warm'] if progress else 0:,} pages"

    @contextmanager
    def serving(self, joins):
        """Adds to `joins` the seconds after which each new node served. Each is as slow to come as on AWS."""
        site, start = self._site, time.perf_counter()
        thaw_at = {node["id"]: 0 for node in site.nodes}
        serving = set(thaw_at)

        def watch():
            now = time.perf_counter()
            for node in site.nodes:
                if node["id"] not in serving:
                    serving.add(node["id"])
                    joins.append(now - start)
            for folder in site.cgroup().folders[0].glob("i-*"):
                _freeze(folder, now < thaw_at.setdefault(folder.name, now + self._options.boot_delay))

        _set_group(site, MaxSize=MAX_NODES)
        with repeating(watch, 0.2):
            yield
        for folder in site.cgroup().folders[0].glob("i-*"):
            _freeze(folder, False)


class Peer:
    name = "Tuned fastcgi_cache"

    def __init__(self, site, options, nodes):
        self._site, self._options = site, options
        self._is_warm = False
        _resize(site, nodes)
        self._first, *self._spare = self._nodes = site.nodes
        self._slots = {node["id"]: balancer.slot_of(site, node) for node in self._nodes}

        def install(node):
            wait_for(lambda: site.inside(node, "cat /run/tidegate-nginx/objects/state.json", check=False))
            peers.install(site, "drill", node)
            site.inside(node, f"bash /opt/peers/start.sh {options.peer_story_seconds}")

        with uncapped(site), ThreadPoolExecutor(nodes) as threads:
            list(threads.map(install, self._nodes))
            assert all(page.ok for page in fresh_pages(site))
            self._leave_one()
            self.browsers = Browsers(site)

    def prepare(self, is_cold):
        self._leave_one()
        was_warm, self._is_warm = self._is_warm, not is_cold
        if is_cold:
            self._site.inside(self._first, "rm -f /run/peer-cache/*; systemctl restart peer-nginx")
            self._site.memcached("flush_all")
            return "nothing"
        if was_warm:
            return LEFT_OVER
        deadline = time.monotonic() + self._options.warm_seconds

        def read(url):
            return requests.get(url, timeout=60).text if time.monotonic() < deadline else ""

        def listed(url):
            return re.findall("<loc>(.*?)</loc>", read(url))

        with uncapped(self._site), ThreadPoolExecutor(CRAWLERS) as threads:
            urls = [url for part in listed(f"{self._site.url}/wp-sitemap.xml") for url in listed(part)]
            assert len(urls) >= self._site.posts, f"the sitemap has only {len(urls)} URLs"
            # WordPress lists the oldest post first, and the stories were made in order of popularity.
            return f"{sum(threads.map(lambda url: bool(read(url)), urls)):,} pages"

    @contextmanager
    def serving(self, joins):
        """A node joins after each of `joins`, in seconds, with a copy of the first one's cache."""
        site, start = self._site, time.perf_counter()

        def join(node, seconds):
            source, target = (f"/proc/{site.init_of(each)}/root/run" for each in (self._first, node))
            time.sleep(max(0, start + seconds - COPY_SECONDS - time.perf_counter()))
            # It fails for a file that is renamed meanwhile, which is no harm.
            subprocess.run(["cp", "-a", f"{source}/peer-cache", target], capture_output=True)
            site.inside(node, "systemctl start peer-nginx; test -d /run/peer-cache")
            time.sleep(max(0, start + seconds - time.perf_counter()))
            balancer.use(site, self._slots[node["id"]], True)
            return time.perf_counter() - start

        with ThreadPoolExecutor(MAX_NODES) as threads:
            joined = threads.map(join, self._spare, joins)
            yield
            joins[:] = joined

    def _leave_one(self):
        for node in self._spare:
            balancer.use(self._site, self._slots[node["id"]], False)
            self._site.inside(node, "systemctl stop peer-nginx; rm -rf /run/peer-cache")


def _group(site):
    return site.aws("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"][0]


def _set_group(site, **sizes):
    name = _group(site)["AutoScalingGroupName"]
    site.aws("autoscaling").update_auto_scaling_group(AutoScalingGroupName=name, **sizes)


def _resize(site, nodes):
    """Returns once exactly so many serve, and the others have gone."""
    _set_group(site, MinSize=nodes, MaxSize=nodes, DesiredCapacity=nodes)

    def is_settled():
        running = {folder.name for folder in site.cgroup().folders[0].glob("i-*")}
        return len(running) == nodes and running == {node["id"] for node in site.nodes}

    wait_for(is_settled, 180)


def _freeze(folder, is_frozen):
    with suppress(FileNotFoundError):  # The node has left.
        (folder / "cgroup.freeze").write_text(str(int(is_frozen)))
