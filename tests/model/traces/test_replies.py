import random

import pytest

from tidegate.model.traces import replies
from tidegate.model.traces.reader import read_trace
from tidegate.model.weight import Weight

# Each has PATH and SIZE. Any lines before the last are the log's heading.
COMMON = '::1 - - [01/Mar/2026:12:00:05 +0000] "GET PATH HTTP/1.1" 200 SIZE'
ISO = "2026-03-01T12:00:05.123456Z"
CADDY = '"request":{"method":"GET","uri":"PATH"},"bytes_read":7,"size":SIZE,"status":200}'
CLOUDFRONT = "2026-03-01\t12:00:05\tFRA56-C1\tSIZE\t::1\tGET\td1.cloudfront.net\tPATH\t200"
ORIGIN = {
    "common": COMMON,
    "combined": COMMON + ' "https://a.example/b.css" "A \\"GET /x\\" 200 9" 0.004',
    "docker": '{"log":"' + COMMON.replace('"', '\\"') + '\\n","stream":"stdout"}',
    "alb": f'h2 {ISO} app/b/1 1.2.3.4:1 - 0 0 0 200 200 77 SIZE "GET https://a.com:443PATH HTTP/2"',
    "classic": f'{ISO} lb 1.2.3.4:1 10.0.0.1:80 0 0 0 200 200 0 SIZE "GET http://a.com:80PATH HTTP/1.1"',
    "s3": '79 b [01/Mar/2026:12:00:05 +0000] ::1 - 3E REST.GET.OBJECT a "GET PATH HTTP/1.1" 200 - SIZE 7 7',
    "haproxy": "lb haproxy[9]: ::1:1 [01/Mar/2026:12:00:05.655] in web/a 1/0/3/6/10 200 SIZE - - ---- "
    '1/1/1/1/0 0/0 "GET PATH HTTP/1.1"',
    "iis": "#Fields: date time cs-uri-stem cs-bytes sc-bytes\n2026-03-01 12:00:05 PATH 7 SIZE",
    "caddy": '{"ts":1772366405.1,"logger":"http.log.access",' + CADDY,
    "caddy console": "2026/03/01 12:00:05.415\tINFO\thttp.log.access\thandled request\t{" + CADDY,
    "nginx json": f'{{"time":"{ISO}","body_bytes_sent":"SIZE","request":"GET PATH HTTP/1.1"}}',
    "traefik": '{"DownstreamContentSize":SIZE,"RequestContentSize":7,'
    f'"RequestPath":"PATH","StartUTC":"{ISO}"}}',
}
EDGE = {
    "cloudfront": "#Fields: date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem\n"
    + CLOUDFRONT,
    "cloudfront bare": CLOUDFRONT,
    "real-time": "1772366405.123\t::1\t0.002\t200\tSIZE\tGET\thttps\ta.example\tPATH\t7",
    "cloudfront json": '{"date":"2026-03-01","time":"12:00:05","sc-bytes":"SIZE",'
    '"cs-method":"GET","cs-uri-stem":"PATH"}',
    "cloudflare": f'{{"ClientRequestURI":"PATH","EdgeResponseBytes":SIZE,"EdgeStartTimestamp":"{ISO}"}}',
}
REPLIES = [
    ("/", 30_000),
    ("/index.php?file=a.jpg", 10_000),
    ("/wp-includes/a.min.JS?ver=7.1", 5000),
    ("/wp-content/uploads/2026/a.webp", 200_000),
    ("/wp-content/uploads/2026/a.webp", 0),
]


def weigh(folder, form, sent=REPLIES):
    heading, _, line = form.rpartition("\n")
    lines = [line.replace("PATH", path).replace("SIZE", str(size)) for path, size in sent]
    (folder / "access.log").write_text("\n".join([heading, *lines]))
    return read_trace([folder]).weight


@pytest.mark.parametrize("name", ORIGIN | EDGE)
def test_each_format_gives_a_views_weight(tmp_path, name):
    source = "edge log" if name in EDGE else "origin log"
    assert weigh(tmp_path, (ORIGIN | EDGE)[name]) == Weight(20_000, 1.5, 102_500, 1, 100_000, source)


def test_a_dash_is_no_bytes_and_a_bare_host_or_a_version_is_no_file(tmp_path):
    weight = weigh(tmp_path, COMMON, [("/", "-"), ("http://a.com", 60), ("/release-7.1", 30)])
    assert weight == Weight(30, source="origin log")


@pytest.mark.parametrize(
    "form", ["#Fields: date time cs-uri-stem\n2026-03-01 12:00:05 PATH", COMMON.removesuffix(" SIZE")]
)
def test_a_log_without_sizes_has_no_weight(tmp_path, form):
    assert weigh(tmp_path, form) is None


def test_a_sample_of_a_long_log_comes_near_its_whole_weight(tmp_path, monkeypatch):
    sent = random.Random(0).choices(REPLIES, k=40_000)
    whole = weigh(tmp_path, COMMON, sent)
    monkeypatch.setattr(replies, "EXACT_CHARACTERS", 3 << 19)
    sampled = weigh(tmp_path, COMMON, sent)
    assert sampled != whole
    assert (sampled.bytes, sampled.files) == pytest.approx((whole.bytes, whole.files), rel=0.1)
