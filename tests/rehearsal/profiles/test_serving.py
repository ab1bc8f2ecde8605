import json

import pytest
import requests

pytestmark = pytest.mark.rehearsal


def test_the_starter_site_serves_a_page(site):
    page = site.get("/")
    assert page.status_code == 200
    assert "trial" in page.text


def test_the_app_sees_the_viewer_and_a_php_session_holds_across_nodes(site):
    session = requests.Session()
    replies = [
        session.get(f"{node['url']}/visit.php", headers={"X-Forwarded-For": "203.0.113.9"})
        for node in site.nodes
    ]
    expected = ["127.0.0.1"] * 2 if site.app == "gunicorn" else ["127.0.0.1 1", "127.0.0.1 2"]
    assert [reply.text for reply in replies] == expected


def test_the_app_gets_its_own_variables_and_secrets_as_they_were_written(site):
    assert site.get("/variables.php").content.decode() == ' $HOME `id` %h "é"\n\\|s3cret'


def test_an_upload_is_shared_and_never_executed(site):
    first, second = site.nodes
    site.inside(first, "cd /srv/uploads; echo -n shared | tee a.txt a.php .private/a.txt")
    assert site.get("/uploads/a.txt", second).text == "shared"
    assert {site.get(f"/uploads/{name}", second).status_code for name in ("a.php", ".private/a.txt")} == {404}


def test_htaccess_guards_files_and_sets_php_values_under_httpd(site):
    seen = site.get("/guarded/secret.txt").status_code, site.get("/guarded/").text
    assert (seen == (403, "3.1416")) == (site.app == "httpd")


def test_a_python_function_runs_as_a_job_with_the_apps_own_packages(site):
    job = json.loads(site.cli("jobs", "submit", "add", "[1, 2]", "--wait", "--json").stdout)
    assert job["output"] == ("3 /srv/venv\n" if site.app == "gunicorn" else "3 /usr\n")


def test_a_jobs_code_is_not_served(site):
    assert not any("numbers" in site.get(path).text for path in ("/sums.py", "//sums.py", "/%73ums.py/"))


def test_old_time_zone_names_work(site):
    zones = ["Europe/Kiev", "Asia/Calcutta", "US/Eastern"]
    programs = {"python3": f"from zoneinfo import ZoneInfo\nfor name in {zones}: print(ZoneInfo(name))"}
    if site.app != "gunicorn":
        programs["php"] = (
            f'<?php foreach ({zones} as $name) echo (new DateTimeZone($name))->getName(), "\\n";'
        )
    for program, code in programs.items():
        assert site.inside(site.nodes[0], program, stdin=code).split() == zones


def test_programs_in_bin_are_never_served(site):
    for name in ("tool", "tool.php"):
        assert "a program" not in site.get(f"/bin/{name}").text
