"""Hides the app's secrets in what it printed, before that reaches CloudFormation's events or a CI log."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import quote, quote_plus

from tidegate.node import paths
from tidegate.node.redaction import redact

# A shorter value, such as a secret flag's "true", would hide ordinary words.
MIN_CHARACTERS = 6
SECRET_NAME = re.compile(r"(?:^|_)(?:key|secret|password|token)$", re.I)
URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)[^\s/]+@")


class SecretValues:
    def __init__(self, environment: Mapping[str, str]) -> None:
        settings = json.loads(paths.APP_SETTINGS.read_text())
        named = [*environment.items(), *settings.items(), *settings["database"].items()]
        values = [value for name, value in named if SECRET_NAME.search(name)]
        values += json.loads(paths.APP_SECRETS.read_text()).values()
        values.append(paths.NODE_PASSWORD.read_text())
        forms = {form for value in values for part in _parts(value) for form in _forms(part)}
        self._values = sorted((form for form in forms if len(form) >= MIN_CHARACTERS), key=len, reverse=True)

    def hide(self, line: str) -> str:
        for value in self._values:
            line = line.replace(value, "[hidden]")
        return redact(URL_PASSWORD.sub(r"\1[hidden]@", line))


def _parts(value: object) -> Iterator[str]:
    """Each line of it, and each text within it if it is JSON."""
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _parts(each)
    elif isinstance(value, str):
        yield from map(str.strip, value.splitlines())
        with suppress(ValueError):
            yield from _parts(json.loads(value))


def _forms(text: str) -> set[str]:
    return {
        text,
        quote(text),
        quote(text, safe=""),
        quote_plus(text),
        json.dumps(text)[1:-1],
        repr(text)[1:-1],
    }
