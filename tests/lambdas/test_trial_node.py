"""A trial node's verdict on each kind of home page, from a small server in the app's place."""

import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import boto3
import pytest

from tidegate.node import app_log, home_page, nginx, paths
from tidegate.node.agent import trial
from tidegate.node.aws import Aws
from tidegate.node.home_page import Reply
from tidegate.stores import verdicts

PAGE, ERROR = (200, {}, "Hello"), (500, {}, "")


def redirect(to, **headers):
    return 302, {"Location": to} | headers, ""


@pytest.fixture
def judge(table, tmp_path, monkeypatch):
    pages = {}

    class App(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = pages[self.path]
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(paths, "ORIGIN_SOCKET", "app.sock")
    monkeypatch.setattr(paths, "has_uploads", lambda: True)
    monkeypatch.setattr(paths, "UPLOADS_MOUNTED", tmp_path)
    monkeypatch.setattr(nginx, "is_healthy", lambda: True)
    # The rehearsal's tests have a journal.
    monkeypatch.setattr(app_log, "read", lambda *_: [])
    monkeypatch.setattr(home_page, "fetch_alone", home_page.fetch)
    monkeypatch.setattr(trial, "MAX_BROKEN_PAGES", 1)
    monkeypatch.setattr(trial, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(trial, "_app_crashes", lambda: 0)
    monkeypatch.setattr(trial.store, "keep_release", lambda _: None)
    settings = SimpleNamespace(app="php", url="https://blog.example", fleet_table=table)
    dynamodb = boto3.client("dynamodb")

    def judge(home, others=None, serving=200, prepare=lambda: None, **plan):
        settings.release = plan
        pages.update({"/": home} | (others or {}))
        trial.note_serving(dynamodb, table, Reply(serving, is_blank=False))
        trial.Trial(settings, Aws("us-east-1"), "i-1", prepare).run()
        return " ".join(verdicts.read(dynamodb, table, "i-1")).strip()

    with socketserver.UnixStreamServer("app.sock", App) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield judge
        server.shutdown()


def test_an_app_that_answers_passes(judge):
    assert judge(PAGE) == "passed"
    assert judge((401, {}, "")) == "passed"
    assert judge(redirect("https://login.example/")) == "passed"
    assert judge(redirect("/", **{"Set-Cookie": "seen=1"})) == "passed"
    assert judge(redirect("/café/?a=1".encode().decode("latin-1")), {"/caf%C3%A9/?a=1": PAGE}) == "passed"


def test_an_error_fails_wherever_on_the_way_it_is(judge):
    assert judge(ERROR) == "failed the home page answers 500."
    assert "redirects to /en/, which answers 500" in judge(
        redirect("https://blog.example/en/"), {"/en/": ERROR}
    )
    assert "redirects more than 5 times" in judge(redirect("/"))
    assert "IncompleteRead" in judge((200, {"Content-Length": "99"}, "half"))


@pytest.mark.parametrize("home", [(404, {}, "No"), (403, {}, "No"), (200, {}, "\n")])
def test_a_site_may_have_no_home_page_but_a_release_may_not_lose_one(judge, home):
    assert judge(home, serving=404) == "passed"
    assert "where the last release showed a page" in judge(home, serving=200)


def test_a_database_that_stays_away_fails_the_trial(judge, monkeypatch):
    def prepare():
        raise OSError("cannot reach the database")

    monkeypatch.setattr(trial, "RETRY_SECONDS", 0)
    assert judge(PAGE, prepare=prepare) == "failed cannot reach the database"


def test_each_check_path_must_render(judge):
    def verdict(reply):
        others = {"/caf%C3%A9/?a=b%20c": reply, "/shop/": PAGE, "/gone/": (404, {}, "No")}
        return judge(PAGE, others, check_paths=["/shop/", "/café/?a=b c#top"])

    assert verdict(PAGE) == verdict(redirect("/shop/")) == verdict((401, {}, "")) == "passed"
    assert verdict(ERROR) == "failed /café/?a=b c#top answers 500."
    assert "answers 404. Mend it, or remove it from release.check_paths" in verdict(redirect("/gone/"))


def test_an_app_that_keeps_crashing_fails_without_the_whole_wait(judge, monkeypatch):
    crashes = iter(range(trial.MAX_CRASHES + 1))
    monkeypatch.setattr(trial, "_app_crashes", lambda: next(crashes))
    monkeypatch.setattr(trial, "polling", lambda _, seconds: range(seconds))
    monkeypatch.setattr(nginx, "is_healthy", lambda: False)
    assert judge((502, {}, "")) == "failed the home page answers 502."


def test_a_restarted_agent_does_not_migrate_again(judge, monkeypatch, tmp_path):
    runs = []
    monkeypatch.setattr(trial, "MIGRATING", tmp_path / "migrating")
    monkeypatch.setattr(trial.Migrations, "run", lambda _, deadline: runs.append(deadline))
    plan = {"migrate": [["true"]], "is_first_deploy": True}
    assert judge(ERROR, **plan) == "passed"
    assert "were not run again" in judge(ERROR, **plan)
    assert len(runs) == 1
