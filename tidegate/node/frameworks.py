"""The variables that frameworks read, by their own names for them."""

import base64
import hmac
from collections.abc import Mapping
from pathlib import Path
from typing import Literal
from urllib.parse import quote, urlencode

from tidegate.contract.names import DATABASE_NAME, DATABASE_PORT, DATABASE_VERSION
from tidegate.node import paths
from tidegate.node.app_settings import Database

Framework = Literal["django", "laravel", "symfony"]

# The value of PDO::MYSQL_ATTR_SSL_CA.
PDO_SSL_CA = 1009
# An app that is given one of these has a database of its own, which none of our values would suit.
OWN_DATABASE = ("DATABASE_URL", "DB_URL", "DB_HOST", "DB_SOCKET")
# DATABASE_URL would win over these.
OWN_LOGIN = ("DB_DATABASE", "DB_NAME", "DB_USERNAME", "DB_USER", "DB_PASSWORD")


def detect(app: str, code: Path) -> Framework | None:
    if app == "gunicorn":
        return "django" if any([*code.glob("manage.py"), *code.glob("*/manage.py")]) else None
    if app == "wordpress":
        return None
    if (code / "artisan").is_file():
        return "laravel"
    return "symfony" if (code / "config/bundles.php").is_file() else None


def default_variables(
    app: str, code: Path, url: str, secret_key: str, database: Database, own: Mapping[str, str]
) -> dict[str, str]:
    """`own` are the user's variables and secrets, which win over these."""
    if app == "wordpress":
        return {}
    framework = detect(app, code)
    return _app_variables(framework, url, secret_key) | _database_variables(app, framework, database, own)


def _app_variables(framework: Framework | None, url: str, secret_key: str) -> dict[str, str]:
    match framework:
        case "django":
            return {"SECRET_KEY": secret_key, "DJANGO_SECRET_KEY": secret_key}
        case "laravel":
            key = base64.b64encode(hmac.digest(secret_key.encode(), b"APP_KEY", "sha256")).decode()
            # By default it logs to a file, which would vanish with the instance.
            return {"APP_KEY": f"base64:{key}", "APP_URL": url, "LOG_CHANNEL": "errorlog"}
        case "symfony":
            return {"APP_ENV": "prod", "APP_SECRET": secret_key, "DEFAULT_URI": url}
    return {}


def _database_variables(
    app: str, framework: Framework | None, database: Database, own: Mapping[str, str]
) -> dict[str, str]:
    if own.keys() & OWN_DATABASE or own.get("DB_CONNECTION") in ("sqlite", "pgsql", "sqlsrv"):
        return {}
    options = {"charset": "utf8mb4"}
    if app == "gunicorn":
        # The one way to ask for TLS that every URL parser passes on, and mysqlclient and PyMySQL both take.
        options["read_default_file"] = str(paths.DATABASE_OPTIONS)
    elif framework != "laravel":
        # For Doctrine, which would otherwise connect during the build to ask the version.
        options["serverVersion"] = f"{DATABASE_VERSION}.0-MariaDB"
        options[f"driverOptions[{PDO_SSL_CA}]"] = str(paths.DATABASE_CA)
    login = f"{quote(database.user, safe='')}:{quote(database.password, safe='')}"
    # With nothing escaped, since Symfony would take %...% for a parameter.
    query = urlencode(options, safe="/[]")
    url = f"mysql://{login}@{database.host}:{DATABASE_PORT}/{DATABASE_NAME}?{query}"
    variables = {} if own.keys() & OWN_LOGIN else {"DATABASE_URL": url}
    if framework == "laravel":
        variables |= {
            "DB_CONNECTION": "mysql",
            "DB_HOST": database.host,
            "DB_PORT": str(DATABASE_PORT),
            "DB_DATABASE": DATABASE_NAME,
            "DB_USERNAME": database.user,
            "DB_PASSWORD": database.password,
            "MYSQL_ATTR_SSL_CA": str(paths.DATABASE_CA),
        }
    return variables
