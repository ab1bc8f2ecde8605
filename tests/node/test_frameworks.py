import base64
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from tidegate.node.app_settings import Database
from tidegate.node.bake.dependencies import needs_only_an_index
from tidegate.node.frameworks import default_variables

DATABASE = Database("db.example", "a user", "p@ss/%:#?")


@pytest.fixture
def variables(tmp_path):
    def of(app, sign, secret_key="key", **own):
        (tmp_path / sign).parent.mkdir(exist_ok=True)
        (tmp_path / sign).touch()
        return default_variables(app, tmp_path, "https://example.com", secret_key, DATABASE, own)

    return of


def test_any_app_gets_a_url_that_keeps_its_login_whole(variables):
    ((name, value),) = variables("php", "index.php").items()
    url = urlsplit(value)
    assert (name, url.scheme, url.port, url.path) == ("DATABASE_URL", "mysql", 3306, "/site")
    assert (url.hostname, unquote(url.username), unquote(url.password)) == DATABASE
    assert parse_qs(url.query)["driverOptions[1009]"] == ["/etc/tidegate/database-ca.pem"]


@pytest.mark.parametrize(
    ("app", "sign", "name"),
    [
        ("gunicorn", "manage.py", "SECRET_KEY"),
        ("gunicorn", "src/manage.py", "DJANGO_SECRET_KEY"),
        ("httpd", "config/bundles.php", "APP_SECRET"),
    ],
)
def test_a_framework_gets_the_sites_secret_key(variables, app, sign, name):
    assert variables(app, sign)[name] == "key"


def test_laravels_key_suits_its_cipher_and_never_changes(variables):
    key = variables("php", "artisan")["APP_KEY"]
    assert key == "base64:7YzWkli4fZv+P+VE0s8yHRhhMKA8qeQNiWPrJ23UXUs=", (
        "data that is encrypted with it would be lost"
    )
    assert len(base64.b64decode(key.removeprefix("base64:"))) == 32
    assert variables("php", "artisan", "another")["APP_KEY"] != key


@pytest.mark.parametrize("own", [{"DB_HOST": "mine"}, {"DATABASE_URL": "x"}, {"DB_CONNECTION": "sqlite"}])
def test_an_app_with_its_own_database_gets_no_part_of_ours(variables, own):
    assert set(variables("php", "artisan", **own)) == {"APP_KEY", "APP_URL", "LOG_CHANNEL"}


def test_no_url_overrides_the_apps_own_login(variables):
    given = variables("php", "artisan", DB_USERNAME="mine")
    assert ("DATABASE_URL" in given, given["DB_HOST"]) == (False, "db.example")


def test_wordpress_gets_none(variables):
    assert variables("wordpress", "artisan") == {}


def test_requirements_from_an_index_can_be_installed_without_the_code():
    text = "# Web\r\nDjango>=5,<6  # x/y\n\na[b] ; os_name == 'x'\nsix==1 \\\n  --hash=sha256:ab\nzip"
    assert needs_only_an_index(text)


@pytest.mark.parametrize(
    "line",
    [".", "-e .", "-r base.txt", "libs/a", "a-1-py3-none-any.whl", "a.tar.gz", "a @ file:///srv/site/a"],
)
def test_other_requirements_wait_for_it(line):
    assert not needs_only_an_index(f"django\n{line}\n")
