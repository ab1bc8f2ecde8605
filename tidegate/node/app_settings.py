"""The file that tells the app its URL, its secret key and how to reach the database."""

import json
from typing import NamedTuple

from tidegate.contract.names import DATABASE_NAME, DATABASE_PORT
from tidegate.node import paths


class Database(NamedTuple):
    host: str
    user: str
    password: str


def as_json(url: str, is_production: bool, secret_key: str, database: Database) -> str:
    place = {"port": DATABASE_PORT, "name": DATABASE_NAME, "ssl_ca": str(paths.DATABASE_CA)}
    app = {"url": url, "secret_key": secret_key, "production": is_production}
    return json.dumps(app | {"database": database._asdict() | place})
