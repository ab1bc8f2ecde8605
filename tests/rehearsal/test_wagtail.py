"""Real Wagtail from PyPI, deployed by the manual's recipe for Django."""

import io
import json
import os
import re
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pytest
import requests

from tests.support.rehearsal import new_project, rehearse, tidegate, wait_for

pytestmark = pytest.mark.rehearsal

RECIPE = (Path(__file__).parents[2] / "docs/site.md").read_text().partition("For Django, add")[2]
GIF = b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"
PASSWORD = "a long password"
FIELD = 'models.CharField(max_length=80, blank=True, db_default="A new field")'
MIGRATION = f"""from django.db import migrations, models
class Migration(migrations.Migration):
    dependencies = [("home", "0002_create_homepage")]
    operations = [migrations.AddField("homepage", "subtitle", {FIELD})]
"""
# Connects, waits until the test has ended the old password, and connects again.
LONG_COMMAND = """
import os, pathlib, time
from django.db import connection
connection.connect()
connection.close()
shared = pathlib.Path(os.environ["PRIVATE_DIR"])
(shared / "started").touch()
while not (shared / "rotated").exists():
    time.sleep(0.1)
connection.connect()
print("connected again")
"""
END_OLD_PASSWORD = """set -a; . /etc/tidegate/environment; python3 - <<'END'
from tidegate.node import metadata
from tidegate.node.aws import Aws
from tidegate.node.database import login
from tidegate.node.database.server import app_server

old, settings = app_server(), metadata.settings()
login.OLD_PASSWORD_SECONDS = 0  # Saves waiting five minutes.
login.AppLogin(settings, Aws(settings.region)).keep_working()
try:
    old.connect()
except Exception as error:
    print(error)
END"""


def block(language):
    return re.search(f"```{language}\n(.*?)```", RECIPE, re.S)[1]


def append(path, text):
    path.write_text(path.read_text() + text)


def start_project(folder, tools):
    install = ["install", "--quiet", "--no-deps", "--no-compile", f"--target={tools}"]
    packages = ["wagtail~=8.1.1", "django", "asgiref", "sqlparse"]
    subprocess.run([sys.executable, "-m", "pip", *install, *packages], check=True)
    start = [sys.executable, "-m", "wagtail.bin.wagtail", "start", "mysite", folder]
    subprocess.run(start, env=os.environ | {"PYTHONPATH": str(tools)}, check=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = new_project(tmp_path_factory.mktemp("wagtail") / "trial", "gunicorn")
    (root / "site/app.py").unlink()
    start_project(root / "site", tmp_path_factory.mktemp("tools"))
    (root / "tidegate.toml").write_text('name = "trial"\n' + block("toml"))
    # As in the one settings file of a plain Django project.
    append(root / "site/mysite/settings/production.py", "DEBUG = True\n" + block("python"))
    packages = re.findall(r"`(.*?)`", RECIPE.partition("to `requirements.txt`")[0])
    append(root / "site/requirements.txt", "\n".join([*packages, "gunicorn>=25"]))
    with rehearse(root, "--nodes", 2) as site:
        yield site


def manage(site, *arguments, variables=()):
    command = ["env", *variables, "python3", "manage.py", *arguments]
    return tidegate("run", "--local", "--", *command, cwd=site.root).stdout


def post(session, url, form, **options):
    token = {"csrfmiddlewaretoken": session.cookies["csrftoken"]}
    return session.post(url, form | token, allow_redirects=False, timeout=60, **options)


@pytest.fixture(scope="module")
def admin(site):
    user = ["--noinput", "--username=admin", "--email=admin@example.com"]
    manage(site, "createsuperuser", *user, variables=[f"DJANGO_SUPERUSER_PASSWORD={PASSWORD}"])
    session = requests.Session()
    session.get(f"{site.url}/admin/login/").raise_for_status()
    assert post(session, f"{site.url}/admin/login/", {"username": "admin", "password": PASSWORD}).is_redirect
    return session


@contextmanager
def repeated(**visits):
    """Counts the statuses that each kind of visit gets meanwhile."""
    seen, done = Counter(), threading.Event()

    def repeat(name):
        while not done.wait(0.3):
            seen[name, visits[name]().status_code] += 1

    with ThreadPoolExecutor() as pool:
        visitors = [pool.submit(repeat, name) for name in visits]
        try:
            yield seen
        finally:
            done.set()
        for visitor in visitors:
            visitor.result()


def read(site, node=None):
    """A page that no cache has, and that needs the database."""
    return site.get(f"/?visit={uuid4()}", node)


def test_the_first_deploy_serves_the_home_page_and_its_collected_styles(site):
    page = site.get("/").text
    assert "Welcome to your new Wagtail site" in page
    style = re.search(r"/static/css/welcome_page\.\w{12}\.css", page)[0]
    assert site.get(style).headers["Content-Type"] == "text/css"


def test_debians_gunicorn_serves_whichever_the_site_asks_for(site):
    where = site.inside(site.nodes[0], "/srv/venv/bin/python -c 'import gunicorn; print(gunicorn.__file__)'")
    assert where.startswith("/usr/lib/python3/")


@pytest.mark.parametrize("app", ["async def app(*_): pass", "app = ASGIHandler.__new__(ASGIHandler)"])
def test_an_asgi_app_is_told_what_to_do(site, app):
    server = "timeout 60 /srv/venv/bin/python -m tidegate.node.pool.gunicorn_server --bind unix:s chat:app"
    code = f"from django.core.handlers.asgi import ASGIHandler\n{app}"
    said = site.inside(site.nodes[0], f"cd $(mktemp -d); cat >chat.py; {server} 2>&1", code, check=False)
    assert "chat:app is an ASGI app" in said and "a2wsgi.ASGIMiddleware(app)" in said


def test_the_recipe_turns_off_djangos_debug_pages(site):
    page = site.get("/no-such-page/")
    assert page.status_code == 404 and "DEBUG = True" not in page.text


def test_a_login_and_an_uploaded_image_hold_on_both_nodes(site, admin):
    first = site.nodes[0]["url"]
    files = {"file": ("dot.gif", io.BytesIO(GIF), "image/gif")}
    assert post(admin, f"{first}/admin/images/add/", {"title": "Dot"}, files=files).is_redirect
    for node in site.nodes:
        listing = admin.get(f"{node['url']}/admin/images/").text
        thumbnail = re.search(r'src="(/uploads/images/dot[^"]+)"', listing)[1]
        assert site.get(thumbnail, node).headers["Content-Type"].startswith("image/")
        assert site.get("/uploads/original_images/dot.gif", node).content == GIF


def test_a_document_is_sent_only_through_wagtails_own_check(site, admin):
    files = {"file": ("terms.txt", io.BytesIO(b"the terms"), "text/plain")}
    assert post(admin, f"{site.url}/admin/documents/add/", {"title": "Terms"}, files=files).is_redirect
    assert site.get("/documents/1/terms.txt").text == "the terms"
    assert site.get("/uploads/documents/terms.txt").status_code == 404


def test_a_password_rotation_fails_no_page_and_no_running_command(site):
    first, private = site.nodes[0], "/srv/uploads/.private"
    rotated = json.dumps({"username": "app", "password": "a new one"})
    with repeated(read=lambda: read(site)) as seen, ThreadPoolExecutor() as pool:
        command = pool.submit(manage, site, "shell", "--command", LONG_COMMAND)
        try:
            wait_for(lambda: "started" in site.inside(first, f"ls {private}"), 60)
            for node in site.nodes:  # Or they would give the old password its five minutes.
                site.inside(node, "systemctl stop tidegate-agent")
            secret = site.settings().database_app_secret
            site.aws("secretsmanager").put_secret_value(SecretId=secret, SecretString=rotated)
            assert "Access denied" in site.inside(first, END_OLD_PASSWORD)
            assert [read(site, node).status_code for node in site.nodes] == [200, 200]
        finally:
            site.inside(first, f"touch {private}/rotated")
        assert "connected again" in command.result()
    for node in site.nodes:
        site.inside(node, "systemctl start tidegate-agent")
    assert set(seen) == {("read", 200)}


def test_a_nodes_login_works_from_no_other_address(site):
    first, second = site.nodes
    password = site.inside(first, "cat /run/tidegate/node-password")
    code = f"""from tidegate.node.database.server import app_server
try:
    print(app_server()._replace(user="tidegate-node", password="{password}").value("SELECT 'in'"))
except Exception as error:
    print(error.args[0])"""
    assert [site.inside(node, "python3", code).strip() for node in (first, second)] == ["in", "1045"]


def test_a_release_with_a_new_field_fails_no_reader_and_no_editor(site, admin):
    home = site.root / "site/home"
    append(home / "models.py", f"    subtitle = {FIELD}\n")
    (home / "migrations/0003_subtitle.py").write_text(MIGRATION)
    (home / "templates/home/home_page.html").write_text("{{ page.subtitle }}")

    def add_page():
        form = {"title": "Draft", "slug": uuid4().hex}
        return post(admin, f"{site.url}/admin/pages/add/home/homepage/3/", form)

    with repeated(read=lambda: read(site), edit=add_page) as seen:
        site.cli("release")
    assert set(seen) == {("read", 200), ("edit", 302)}
    assert [read(site, node).text for node in site.nodes] == ["A new field"] * 2
