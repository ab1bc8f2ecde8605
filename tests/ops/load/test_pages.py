import gzip
import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from tidegate.cli.main import main
from tidegate.ops.load.page_files import find


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.asked.append(self.path)
        time.sleep({"/slow.png": 0.2, "/stuck.png": 2}.get(self.path, 0))
        body = self.server.files.get(self.path, "").encode()
        self.send_response(301 if self.path == "/moved" else 200 if self.path in self.server.files else 404)
        self.send_header("Location", "/new/") if self.path == "/moved" else None
        self.send_header("Content-Type", "text/html" if self.path.endswith("/") else "text/plain")
        if self.path.endswith(("/", ".css")) and "gzip" in self.headers.get("Accept-Encoding", ""):
            body = gzip.compress(body)
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", len(body))
        with suppress(OSError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def site(files):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket.listen(128)
        server.files, server.asked, server.url = files, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def load(url, *words):
    words = ["load", "--page", url, "--rate=20", "--duration=200ms", *words]
    return CliRunner().invoke(main, words, catch_exceptions=False)


@pytest.mark.parametrize(
    ("html", "files"),
    [
        (
            '<script src="a.js?x=1&amp;y=2#z"></script><script nomodule src=old.js></script>',
            "/p/a.js?x=1&y=2",
        ),
        ("<base href=/b/><img src=a.png><IMG SRC='a.png'><img src=''><img src='data:,x'>", "/b/a.png"),
        ("<noscript><img src=a></noscript><!-- <img src=b> --><a href=c></a><img src='http://['>", ""),
        ("<link rel=canonical href=/a><link rel=modulepreload href=/b><link rel='Icon' href=/c>", "/b /c"),
        ("<img src=/a srcset='/b 300w, /c,d 1500w,/e 3000w'>", "/c,d"),
        ("<img srcset='/b 300w, /c 768w, /d 1024w' sizes='(max-width: 700px) 100vw, 700px'>", "/c"),
        ("<img srcset='/b 300w, /c 768w'><img src=/d srcset='/e 2x'><img srcset='/f, /g 2x'>", "/c /d /f"),
        ("<picture><source srcset=/a><source srcset=/b><img src=/c></picture><img src=/d>", "/a /d"),
        ("<p style='background: URL( \"/a b\" )'><style>/* url(/b) */ p { fill: url(#c) }</style>", "/a b"),
        ("<link rel=stylesheet href=/s/a.css>", "/s/a.css /s/t/b.css /s/latin.woff2 /s/t/i.png"),
    ],
)
def test_the_files_are_those_that_a_browser_loads(html, files):
    styles = {
        "/s/a.css": """@import "t/b.css";
            @font-face { font-family: "Used"; src: url(a.eot); src: url(latin.woff2), url(latin.ttf);
                         unicode-range: U+0000-00FF, U+0131 }
            @font-face { font-family: Used; src: url(greek.woff2); unicode-range: U+0370-03FF }
            @font-face { font-family: Spare; src: url(spare.woff2) }""",
        "/s/t/b.css": "@import url(../a.css); p { font-family: Used; background: url('i.png') }",
    }
    with site({"/p/": html} | styles) as server:
        page = find(f"{server.url}/p/", {}, 10)
    assert " ".join(file.removeprefix(server.url) for file in page.files) == files


def test_a_view_takes_all_its_files_and_none_from_another_origin():
    images = {f"/{n}.png": "x" * 10_000 for n in range(9)} | {"/slow.png": "x" * 10_000}
    with site({}) as other:
        html = f"<link rel=stylesheet href={other.url}/a.css>" + "".join(f"<img src={it}>" for it in images)
        with site({"/": html} | images) as server:
            figures = json.loads(load(f"{server.url}/", "--json").stdout)
            assert [server.asked.count(path) for path in images] == [4] * 10
            text = load(f"{server.url}/").stdout
    assert (figures["ok"], figures["offered_rate"], other.asked) == (4, 20, [])
    assert 100_000 < figures["bytes_each"] < 103_000
    assert figures["latency_seconds"]["min"] >= 0.2
    assert figures["pages"][0]["left_out"] == [f"{other.url}/a.css"]
    assert "Views:     4 in" in text
    assert "10 files" in text


@pytest.mark.parametrize(("path", "error"), [("/gone.png", "404 for /gone.png"), ("/stuck.png", "timed out")])
def test_a_view_fails_with_any_of_its_files(path, error):
    with site({"/": f"<img src={path}><img src=/slow.png>", "/stuck.png": "", "/slow.png": ""}) as server:
        ran = load(f"{server.url}/", "--json", "--timeout=1s")
    assert (ran.exit_code, json.loads(ran.stdout)["errors"]) == (1, {error: 4})


@pytest.mark.parametrize(
    ("path", "said"), [("/moved", "leads to '/new/'"), ("/gone/", "answered 404"), ("/a.txt", "not an HTML")]
)
def test_what_is_not_a_page_is_refused(path, said):
    with site({"/a.txt": ""}) as server:
        assert said in load(server.url + path).stderr
