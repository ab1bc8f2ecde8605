"""Fits what MySQL and older MariaDBs write to this server."""

import re
from collections.abc import Callable, Container

from tidegate.stores.statements import QUOTED


def _outside_quotes(pattern: bytes, change: Callable[[bytes], bytes], statement: bytes) -> bytes:
    either = re.compile(rb"(%s)|%s" % (pattern, QUOTED), re.I | re.S)
    return either.sub(lambda found: change(found[1]) if found[1] else found[0], statement)


def with_known_collations(statement: bytes, known: Container[str]) -> bytes:
    """MariaDB has most of MySQL 8's. For another, the one that tells the same letters apart."""

    def nearest(name: bytes) -> bytes:
        if name.decode().lower() in known:
            return name
        rules = re.search(rb"_a[is]_c[is]", name)
        return b"utf8mb4_uca1400_nopad" + rules[0] if rules else b"utf8mb4_nopad_bin"

    return _outside_quotes(rb"\butf8mb4_\w*0900_\w+", nearest, statement)


def as_innodb(statement: bytes) -> bytes:
    """RDS's backups and ours are consistent only for InnoDB. Its old row formats have short keys."""
    engines = rb"\b(?:ENGINE|TYPE)\s*=\s*(?:MyISAM|Aria|MEMORY)\b"
    options = rb"\bROW_FORMAT\s*=\s*(?:FIXED|PAGE|COMPACT)\b|\b(?:PAGE_CHECKSUM|TRANSACTIONAL)\s*=\s*\d"
    statement = _outside_quotes(engines, lambda _: b"ENGINE=InnoDB", statement)
    return _outside_quotes(options, lambda _: b"", statement)
