"""Writes to the site as people do, remembers what it accepted, and looks for all of that afterwards."""

import itertools
import json
import time
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import requests

from bench.support.drill.background import repeating
from tidegate.contract.polling import polling

KINDS = ("post", "upload", "comment", "job")
PUBLISH_SECONDS = 60
# How long the last jobs get to be retried.
JOB_SECONDS = 120


class Write(NamedTuple):
    kind: str
    token: str
    began: float
    ended: float
    accepted: bool
    # Where an upload is said to be.
    url: str = ""


class Writers:
    def __init__(self, site):
        self._site, self.writes, self._numbers = site, [], itertools.count(1)
        self._editor = {"Cookie": site.editor["cookie"], "X-WP-Nonce": site.editor["nonce"]}
        self._commented = site.wordpress(f"echo get_page_by_path('story-{site.posts}', OBJECT, 'post')->ID;")

    @contextmanager
    def writing(self, seconds):
        """The editor publishes, and a write of each other kind follows the last after `seconds`."""
        with ExitStack() as running:
            running.enter_context(repeating(self.post, PUBLISH_SECONDS))
            for write in (self.upload, self.comment, self.job):
                running.enter_context(repeating(write, seconds))
            yield

    def report_losses(self, findings):
        for _ in polling(3, JOB_SECONDS):
            if not self.missing("job"):
                break
        counts = {
            kind: (len(self.since(0, kind)), len(self.accepted(kind)), len(self.missing(kind)))
            for kind in KINDS
        }
        findings.table(("Write", "Sent", "Accepted", "Lost"), [(kind, *row) for kind, row in counts.items()])
        findings.at_least("accepted writes of the rarest kind", min(row[1] for row in counts.values()), 1)
        findings.at_most(
            "accepted posts, uploads, comments and jobs lost", sum(row[2] for row in counts.values()), 0
        )

    def post(self):
        token = f"Headline {next(self._numbers)}"
        post = {"title": token, "content": "News.", "status": "publish"}
        self._send("post", token, "/wp-json/wp/v2/posts", 201, json=post, headers=self._editor)

    def upload(self):
        token = f"upload-{next(self._numbers)}"
        files = {"file": (f"{token}.txt", _content(token), "text/plain")}
        self._send("upload", token, "/wp-json/wp/v2/media", 201, files=files, headers=self._editor)

    def comment(self):
        token = f"comment-{next(self._numbers)}"
        form = {"comment_post_ID": self._commented, "author": "A", "email": "a@example.com", "comment": token}
        self._send("comment", token, "/wp-comments-post.php", 302, data=form)

    def job(self):
        token = f"job-{next(self._numbers)}"
        self._send("job", token, "/", 202, data={"drill-job": token})

    def since(self, moment, kind):
        return [write for write in self.writes if write.kind == kind and write.began >= moment]

    def accepted(self, kind, since=0):
        return [write for write in self.since(since, kind) if write.accepted]

    def missing(self, kind):
        """Those that were accepted, and are not there."""
        accepted = self.accepted(kind)
        if kind == "upload":
            return [
                each for each in accepted if requests.get(each.url, timeout=30).text != _content(each.token)
            ]
        query = {
            "post": "post_title FROM wp_posts WHERE post_status = 'publish'",
            "comment": "comment_content FROM wp_comments",
            "job": "token FROM drill_jobs",
        }[kind]
        found = set(json.loads(self._site.wordpress(f'echo json_encode($wpdb->get_col("SELECT {query}"));')))
        return [each for each in accepted if each.token not in found]

    def _send(self, kind, token, path, success, **options):
        began, url = time.perf_counter(), ""
        try:
            reply = requests.post(self._site.url + path, timeout=30, allow_redirects=False, **options)
            accepted = reply.status_code == success
        except requests.RequestException:
            accepted = False
        if accepted and kind == "upload":
            url = reply.json()["source_url"]
        self.writes.append(Write(kind, token, began, time.perf_counter(), accepted, url))


def _content(token):
    return f"{token}\n" * 2000
