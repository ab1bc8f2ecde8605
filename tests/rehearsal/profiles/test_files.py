import ctypes
import gzip

import pytest
import requests

from tests.support.rehearsal import wait_for
from tidegate.node.static_files.index import copy_name

pytestmark = pytest.mark.rehearsal

YEAR, BRIEFLY = "public, max-age=31536000, immutable", "public, max-age=0, s-maxage=30"
SCRIPT = b"console.log('a script');\n" * 100


def fetch(site, path, coding="identity", node=None, **headers):
    """With the body as it was sent."""
    reply = site.get(f"/static/{path}", node, headers={"Accept-Encoding": coding, **headers}, stream=True)
    reply.sent = reply.raw.read()
    return reply


def wait_for_store(site):
    listed = "ls /srv/uploads/.releases/lists/$(cat /etc/tidegate/release)"
    wait_for(lambda: site.inside(site.nodes[0], listed, check=False))


def unbrotli(body):
    output, size = ctypes.create_string_buffer(2**16), ctypes.c_size_t(2**16)
    decoder = ctypes.CDLL("libbrotlidec.so.1")
    decoder.BrotliDecoderDecompress(ctypes.c_size_t(len(body)), body, ctypes.byref(size), output)
    return output.raw[: size.value]


def test_only_a_url_that_names_the_bytes_sent_is_kept_for_a_year(site):
    version = fetch(site, "app.js").headers["ETag"].strip('"')
    expected = {
        f"app.js?h={version}": YEAR,
        "app.55e7cbb9ba48.js": YEAR,
        "app.js": BRIEFLY,
        "app.js?ver=1": BRIEFLY,
        "app.js?h=1234abcd-9c4": "private, no-cache",
    }
    for coding in ("identity", "br"):
        assert {path: fetch(site, path, coding).headers["Cache-Control"] for path in expected} == expected
    assert "public" not in fetch(site, "page.html").headers.get("Cache-Control", "")
    posted = requests.post(f"{site.url}/static/app.js?h={version}", timeout=60)
    assert "public" not in posted.headers.get("Cache-Control", "")


@pytest.mark.parametrize(
    ("accepted", "coding", "decode"),
    [("gzip, br", "br", unbrotli), ("br;q=0, gzip", "gzip", gzip.decompress), ("identity", None, bytes)],
)
def test_a_file_is_sent_compressed_and_revalidated_on_any_node(site, accepted, coding, decode):
    reply = fetch(site, "app.js", accepted, site.nodes[0])
    assert (reply.headers.get("Content-Encoding"), decode(reply.sent)) == (coding, SCRIPT)
    assert int(reply.headers["Content-Length"]) == len(reply.sent), "it was not compressed on the way"
    assert "javascript" in reply.headers["Content-Type"] and reply.headers["Vary"] == "Accept-Encoding"
    assert "Last-Modified" not in reply.headers
    again = fetch(site, "app.js", accepted, site.nodes[1], **{"If-None-Match": reply.headers["ETag"]})
    assert (again.status_code, again.headers["Cache-Control"]) == (304, BRIEFLY)
    assert fetch(site, "app.js", "br", Range="bytes=0-6").sent == b"console"


def test_another_releases_file_is_found_and_a_hung_store_holds_up_no_other(site):
    node = site.nodes[0]
    wait_for_store(site)
    for name in (copy_name("/static/app.js", "1234abcd-3"), copy_name("/static/removed.js")):
        site.inside(node, f"printf old > /srv/uploads/.releases/files/{name}")
    for path, lifetime in (("app.js?h=1234abcd-3", YEAR), ("removed.js", BRIEFLY)):
        reply = fetch(site, path, "br", node)
        assert (reply.sent, reply.headers["Cache-Control"]) == (b"old", lifetime)
        assert "javascript" in reply.headers["Content-Type"]
    assert site.get(f"/uploads/.releases/files/{name}").status_code == 404
    if site.app == "php":
        site.inside(node, "systemctl kill --signal STOP tidegate-files")
        try:
            reply = fetch(site, "app.js?h=1234abcd-3", node=node)
            assert (reply.sent, reply.headers["Cache-Control"]) == (SCRIPT, "private, no-cache")
        finally:
            site.inside(node, "systemctl kill --signal CONT tidegate-files")


def test_a_jobs_code_and_what_htaccess_may_guard_are_not_stored(site):
    wait_for_store(site)
    stored = site.inside(site.nodes[0], "ls /srv/uploads/.releases/files").split()
    assert copy_name("/static/app.js") in stored
    assert copy_name("/bin/tool.js") not in stored
    if site.app == "httpd":
        assert copy_name("/guarded/open.js") not in stored
        reply = site.get("/guarded/open.js")
        assert reply.text == "open" and "public" not in reply.headers.get("Cache-Control", "")
