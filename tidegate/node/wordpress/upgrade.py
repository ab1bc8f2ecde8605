"""Upgrades an older database to the image's WordPress, as a step of node/migrations.py.

WordPress records the new version last, and its steps can be repeated, so an upgrade cut short is run again.
"""

import logging
import time

from tidegate.contract.node_settings import NodeSettings
from tidegate.node.app_environment import app_environment
from tidegate.node.database.server import app_server
from tidegate.node.wordpress import image

log = logging.getLogger(__name__)

UPGRADE_SECONDS = 20 * 60
# Present from an upgrade's snapshot to its end: when that was taken. A further attempt needs no other.
UNFINISHED = "tidegate_upgrade_snapshot_at"
MAX_SNAPSHOT_AGE_SECONDS = 86400


def database_version() -> int:
    return _number("db_version")


def is_due(settings: NodeSettings) -> bool:
    """Never for a newer database, which is what old nodes see during a release and after a rollback."""
    return settings.app == "wordpress" and 0 < database_version() < image.version()[1]


def has_snapshot() -> bool:
    return time.time() - _number(UNFINISHED) <= MAX_SNAPSHOT_AGE_SECONDS


def note_snapshot() -> None:
    app_server().value(
        "REPLACE INTO wp_options (option_name, option_value, autoload) VALUES (%s, %s, 'no')",
        UNFINISHED,
        int(time.time()),
    )


def run(settings: NodeSettings) -> None:
    status, output = image.run_script("upgrade.php", app_environment(settings), UPGRADE_SECONDS)
    # By the result, since wp_die() ends with status 0.
    if is_due(settings):
        said = output[-600:] or f"PHP ended with status {status}."
        raise RuntimeError(f"WordPress did not finish upgrading its database: {said}")
    app_server().value("DELETE FROM wp_options WHERE option_name = %s", UNFINISHED)
    log.info("upgraded the database to WordPress %s. %s", image.version()[0], output[-600:])


def _number(option: str) -> int:
    query = "SELECT CAST(option_value AS UNSIGNED) FROM wp_options WHERE option_name = %s"
    return int(app_server().value(query, option) or 0)
