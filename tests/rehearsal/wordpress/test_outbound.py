"""A copy's outside calls. The second node plays the outside world, with one address for every name."""

import json
from contextlib import contextmanager

import pytest

from tests.support.rehearsal import tidegate, wait_for
from tidegate.local.network import AWS_PORT, HUB_ADDRESS

pytestmark = pytest.mark.rehearsal

WORLD = """
import http.server, socketserver, ssl, threading

class Web(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print(self.path, file=open("/run/calls", "a"), flush=True)
        self.send_response(302 if self.path == "/away" else 200)
        self.send_header("Location", "http://pay.test:8081/redirected")
        body = b"x" * 3_000_000 if self.path == "/large" else b"answer"
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

class Greeter(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"hello")

secure = http.server.ThreadingHTTPServer(("", 443), Web)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("/run/world.pem")
secure.socket = context.wrap_socket(secure.socket, server_side=True)
plain = http.server.ThreadingHTTPServer(("", 8081), Web)
for server in (secure, socketserver.TCPServer(("", 2222), Greeter), plain):
    threading.Thread(target=server.serve_forever).start()
"""
START = """
cat > /run/world.py
openssl req -x509 -newkey ed25519 -nodes -subj /CN=world -keyout /run/world.pem -out /run/world.pem
systemd-run -q --collect --unit world python3 /run/world.py
"""
CLIENTS = """
function by_wordpress($url) {
    $reply = wp_remote_get($url, ['sslverify' => false, 'timeout' => 20]);
    return is_wp_error($reply) ? false : $reply['body'];
}
function by_curl($url) {
    $curl = curl_init($url);
    curl_setopt_array($curl, [CURLOPT_RETURNTRANSFER => 1, CURLOPT_SSL_VERIFYPEER => 0]);
    curl_setopt($curl, CURLOPT_SSL_VERIFYHOST, 0);
    return curl_exec($curl);
}
function by_stream($url) {
    $unchecked = ['ssl' => ['verify_peer' => false, 'verify_peer_name' => false]];
    return @file_get_contents($url, false, stream_context_create($unchecked));
}
"""
WAY_OUT = "add the host to wordpress.allowed_hosts"


@contextmanager
def named(site, address, names):
    before = site.inside(site.nodes[0], "touch /etc/hosts; cat /etc/hosts")
    site.inside(site.nodes[0], f"echo '{address} {names}' >> /etc/hosts")
    try:
        yield
    finally:
        site.inside(site.nodes[0], "cat > /etc/hosts", stdin=before)


@pytest.fixture(scope="module")
def world(site):
    node = site.nodes[1]
    address = site.inside(node, "hostname -I").split()[0]
    site.inside(node, START, stdin=WORLD)
    wait_for(lambda: site.inside(node, "curl -s 127.0.0.1:8081", check=False))
    with named(site, address, "pay.test hook.test eu.sandbox.test eu.sandbox.test.pay.test"):
        yield address
    site.inside(node, "systemctl stop world")


def call(site, *urls):
    each = "[by_wordpress($url), by_curl($url), by_stream($url)]"
    return json.loads(
        site.wordpress(f"{CLIENTS} echo json_encode(array_map(fn($url) => {each}, {list(urls)}));")
    )


def wait_for_refusal(site, host):
    def find():
        return "".join(
            site.inside(node, f"journalctl -g 'call to {host}'", check=False) for node in site.nodes
        )

    wait_for(lambda: WAY_OUT in find(), 10)


def test_no_client_reaches_a_host_that_is_not_allowed(site, world):
    urls = [
        "https://pay.test",
        "http://pay.test:8081",
        f"https://{world}",
        "https://eu.sandbox.test.pay.test",
    ]
    assert call(site, *(f"{url}/charge" for url in urls)) == [[False] * 3] * 4
    assert call(site, "http://eu.sandbox.test:8081/away")[0][::2] == [False, False]
    calls = site.inside(site.nodes[1], "cat /run/calls")
    assert ("/away" in calls, "/charge" in calls, "/redirected" in calls) == (True, False, False)


def test_wordpress_tells_the_caller_and_the_log_the_way_out(site, world):
    assert WAY_OUT in site.wordpress("echo wp_remote_post('https://hook.test/')->get_error_message();")
    wait_for_refusal(site, "hook.test")


def test_every_client_reaches_an_allowed_host(site, world):
    assert call(site, "https://EU.sandbox.test/", "http://eu.sandbox.test:8081/") == [["answer"] * 3] * 2
    assert site.wordpress(f"{CLIENTS} echo strlen(by_curl('https://eu.sandbox.test/large'));") == "3000000"


def test_a_protocol_that_names_no_host_is_judged_by_its_address(site, world):
    greeting = f"echo fread(fsockopen('{world}', 2222), 5);"
    assert site.wordpress(greeting) == ""
    wait_for_refusal(site, f"{world} .port 2222")
    with named(site, world, "api.allowed.test"):
        assert site.wordpress(greeting) == "hello"
        assert call(site, "https://api.allowed.test/", "http://pay.test:8081/") == [
            ["answer"] * 3,
            [False] * 3,
        ]


def test_the_sites_own_database_is_reached_even_by_way_of_the_proxy(site):
    rule = "nft -ea insert rule inet tidegate to_outbound meta skuid site tcp dport 3306 redirect to :3129"
    handle = site.inside(site.nodes[0], rule).split("# handle ")[1].split()[0]
    try:
        assert site.wordpress("echo $wpdb->get_var('SELECT 6 * 7');") == "42"
    finally:
        site.inside(site.nodes[0], f"nft delete rule inet tidegate to_outbound handle {handle}")


def test_wp_cron_is_refused_too(site):
    site.wordpress("wp_schedule_single_event(time() - 1, 'call_out', ['https://cron.test/']);")
    site.cli("jobs", "submit", "wp-cron", "--wait")
    wait_for_refusal(site, "cron.test")


def test_an_operators_command_is_refused_too(site):
    # The rehearsal's own AWS, which both nodes can reach.
    curl = ("curl", "-s", "--connect-to", f"::{HUB_ADDRESS}:{AWS_PORT}", "http://run.test/")
    assert tidegate("run", "--local", "--", *curl, cwd=site.root, check=False).returncode != 0
    wait_for_refusal(site, "run.test")


def test_every_client_reaches_the_sites_own_url(site):
    (replies,) = call(site, f"{site.url}/?rest_route=/")
    assert [json.loads(reply)["url"] for reply in replies] == [site.url] * 3
