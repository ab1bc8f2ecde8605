"""Requests to this node's own nginx."""

import json
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any

from tidegate.contract.names import HEALTH_PATH, NODE_PORT
from tidegate.jobs.unix_http import connected
from tidegate.node import paths


def is_healthy() -> bool:
    with closing(HTTPConnection("127.0.0.1", NODE_PORT, timeout=2)) as connection:
        try:
            connection.request("GET", HEALTH_PATH)
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False


def control(path: str, message: dict[str, Any], timeout: float = 4) -> dict[str, Any]:
    with connected(paths.CONTROL_SOCKET, "localhost", timeout) as connection:
        connection.request("POST", path, json.dumps(message).encode())
        return dict(json.loads(connection.getresponse().read().decode(errors="replace")))
