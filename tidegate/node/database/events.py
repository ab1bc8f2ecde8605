"""Keeps events from running while they are tried out in the staging schema."""

import re

from tidegate.stores.statements import QUOTED

_QUOTED = QUOTED.decode()
# All before the place of an event's status, and that status if it has one.
_STATUS = re.compile(
    rf"((?:{_QUOTED}|(?!\b(?:VIEW|TRIGGER|PROCEDURE|FUNCTION|EVENT)\b)[^'\"`])*+"
    rf"EVENT\s*(?:IF\s+NOT\s+EXISTS\s*)?(?P<name>(?:{_QUOTED}|[\w$.])+)\s*ON\s+SCHEDULE\b"
    rf"(?:{_QUOTED}|(?!\b(?:ENABLE|DISABLE|COMMENT|DO)\b)[^'\"`])*+)"
    r"(?:ENABLE\s*|(?P<disabled>DISABLE\s*(?P<replica>ON\s+(?:SLAVE|REPLICA)\s*)?))?",
    re.I | re.S,
)


def paused(statement: str) -> tuple[str, list[str]]:
    """With notes for the user. The server has two ways to disable an event, and the rarer marks a pause."""
    if not (event := _STATUS.match(statement)):
        return statement, []
    status = "DISABLE" if event["disabled"] else "DISABLE ON SLAVE"
    note = (
        f"The event {event['name']} is disabled, as on the replica that was dumped. ALTER EVENT enables it."
    )
    return f"{event[1]}{status} {statement[event.end() :]}", [note] if event["replica"] else []


def resumed(statement: str) -> str:
    event = _STATUS.match(statement)
    return f"{event[1]}ENABLE {statement[event.end() :]}" if event and event["replica"] else statement
