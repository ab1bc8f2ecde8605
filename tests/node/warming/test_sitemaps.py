import gzip
import io
import random
import tracemalloc
from datetime import UTC, datetime
from xml.sax.saxutils import escape

import pytest

from tidegate.node.warming import listing, sitemap
from tidegate.node.warming.sitemap import Entry

SITE = "https://example.com"


def xml(rows, kind="url"):
    root = "urlset" if kind == "url" else "sitemapindex"
    body = "".join(f"<{kind}><loc>{url}</loc><lastmod>{date}</lastmod></{kind}>" for url, date in rows)
    return f'<?xml version="1.0"?><{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{body}</{root}>'


def read(data):
    return list(sitemap.entries(io.BytesIO(data)))


def newest(files, count=100):
    asked = []

    def download(path):
        asked.append(path)
        return io.BytesIO(files.get(path, "").encode())

    return listing.newest_pages(SITE, count, download, lambda: None), asked


@pytest.mark.parametrize("seed", range(40))
def test_any_spelling_of_a_sitemap_gives_its_entries_and_a_damaged_one_never_raises(seed, monkeypatch):
    dice = random.Random(seed)
    monkeypatch.setattr(sitemap, "CHUNK_BYTES", dice.choice([17, 100, 65536]))
    expected = [
        Entry(f"{SITE}/{''.join(dice.choices('ab&<é語/?=', k=9))}", dice.randrange(2 * 10**9))
        for _ in range(dice.randrange(1, 30))
    ]
    spellings = [escape, "<![CDATA[{}]]>".format, lambda url: f"\r\n  {escape(url)}\n"]
    text = xml(
        (dice.choice(spellings)(url), datetime.fromtimestamp(at, UTC).isoformat()) for url, at, _ in expected
    ).replace("</url>", "<image:image><image:loc>/a.jpg</image:loc></image:image></url>")
    data = (dice.choice(["", "\ufeff", "\n\n"]) + text).encode()
    data = dice.choice([data, gzip.compress(data)])
    assert read(data) == expected
    cut = dice.randrange(len(data))
    assert (found := read(data[:cut])) == expected[: len(found)]
    assert len(read(data[:cut] + dice.randbytes(3) + data[cut:])) <= len(expected)


def test_a_text_file_is_a_sitemap_too():
    assert read(f"\ufeff{SITE}/a\r\n\r\n{SITE}/b".encode()) == [Entry(f"{SITE}/a"), Entry(f"{SITE}/b")]


@pytest.mark.parametrize(
    ("date", "seconds"),
    [("1971", 365 * 86400), ("1970-02", 31 * 86400), ("1970-01-01T02:00+01:00", 3600), ("soon", 0)],
)
def test_every_form_of_w3c_date_is_read(date, seconds):
    assert read(xml([("/a", date)]).encode())[0].modified == seconds


@pytest.mark.parametrize(
    ("start", "filler"),
    [
        (b'<!DOCTYPE a [<!ENTITY e "/lol">]><urlset>', b"<url><loc>&e;</loc></url>"),
        (b"<urlset><url><loc>", b"a"),
        (b'<urlset a="', b"a"),
        (b"<urlset>", b"<a>"),
        (b"http://", b"a"),
    ],
)
def test_a_bomb_gives_nothing_and_takes_little_memory(start, filler):
    data = gzip.compress(start + filler * (12 * 2**20 // len(filler)), 1)
    tracemalloc.start()
    try:
        assert read(data) == []
        assert tracemalloc.get_traced_memory()[1] < 6 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("http://EXAMPLE.com", "/"),
        ("https://example.com:443/é b/%c3%a9?q=é#top", "/%C3%A9%20b/%c3%a9?q=%C3%A9"),
        ("https://example.com/a\r\nCookie: b", "/aCookie:%20b"),
        ("https://example.com.other.test/", None),
        ("https://example.com@other.test/", None),
        ("//other.test/", None),
        ("https://example.com:8443/", None),
        ("https://[/", None),
        ("ftp://example.com/", None),
    ],
)
def test_only_the_sites_own_urls_count_and_are_spelt_as_a_browser_would(url, path):
    assert sitemap.path_on(SITE, url) == path


def test_robots_txt_names_the_sitemaps_and_the_newest_pages_come_first():
    pages, asked = newest(
        {
            "/robots.txt": f"Sitemap: https://other.test/o.xml\r\nSITEMAP : {SITE}/index.xml # ours",
            "/index.xml": xml([("/index.xml", ""), ("/a.xml", ""), ("//other.test/b.xml", "")], "sitemap"),
            "/a.xml": xml([("/old", "2001"), ("/none", ""), ("/new", "2020"), ("/new", "2020")]),
        },
        count=2,
    )
    assert (pages, asked) == (["/new", "/old"], ["/robots.txt", "/index.xml", "/a.xml"])


@pytest.mark.parametrize("path", listing.USUAL_PATHS)
def test_without_robots_txt_the_usual_places_are_tried(path):
    assert newest({"/sitemap.xml": "<!doctype html><p>Hello", path: xml([("/a", "")])})[0] == ["/a"]


def test_of_a_million_posts_only_the_latest_files_are_read_and_every_kind_of_page():
    names = [
        *(f"/posts-{n}.xml" for n in range(1, 501)),
        *(f"/tags-{n}.xml" for n in range(1, 99)),
        "/pages.xml",
    ]
    _, asked = newest({"/sitemap.xml": xml(((name, "") for name in names), "sitemap")})
    assert len(asked) == 1 + listing.MAX_FILES
    assert {"/posts-500.xml", "/posts-480.xml", "/pages.xml"} < set(asked)
