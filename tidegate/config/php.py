"""The [php] section: options for php.ini."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from tidegate.config.fields import Conflict

RESERVED = {
    "max_execution_time max_input_time": "it has to agree with the other timeouts. Set request_seconds",
    "auto_prepend_file": "the gate learns through it when a request has ended. Use a .user.ini file",
    "open_basedir": "PHP has to read Tidegate's own files. Use a .user.ini file",
    "disable_functions": "Tidegate uses it to keep its own code out of the app's sight. Remove it",
    "output_buffering": "it keeps a page that fails part-way out of the cache. Remove it",
    "error_log log_errors syslog.*": "errors have to reach `tidegate logs`. Remove it",
    "sendmail_path": "mail is sent by a job. Use the [mail] section",
    "session.save_path session.save_handler": "all instances have to share the sessions. Remove it",
    "openssl.cafile openssl.capath": "PHP has to trust the database's certificate. Remove it",
    "upload_tmp_dir": "uploads have to wait on the disk, not in memory. Remove it",
    "opcache.validate_timestamps": "the code never changes within an image. Remove it",
    "extension zend_extension": "Debian enables each extension that it installs. Add it to image.packages",
}
# In MB, what nginx lets through. Either can be lowered.
BODY_LIMITS = {"upload_max_filesize": 64, "post_max_size": 66}
SIZES = ("memory_limit", *BODY_LIMITS)
ERROR_LEVELS = r"[\s~(]*(E_[A-Z_]+|\d+)[\s)]*([&|^][\s~(]*(E_[A-Z_]+|\d+)[\s)]*)*"


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads opcache.jit as a key of the table opcache."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif isinstance(value, int | float):
            yield prefix + name, str(int(value) if isinstance(value, bool) else value)
        else:
            yield prefix + name, value


def _as_options(table: Any) -> Any:
    if not isinstance(table, dict):
        raise ValueError('is a section, not a value. Write its keys, such as php.memory_limit = "512M".')
    return dict(_flatten(table))


def _check(options: dict[str, str]) -> dict[str, str]:
    for name, value in options.items():
        if not re.fullmatch(r"[A-Za-z]\w*(\.\w+)*", name, re.ASCII):
            raise Conflict(name, "is not the name of a PHP option, such as memory_limit.")
        for patterns, reason in RESERVED.items():
            if any(fnmatchcase(name.lower(), pattern) for pattern in patterns.split()):
                raise Conflict(name, f"cannot be set, because {reason}.")
        if not value.isprintable():
            raise Conflict(name, "must be one line of plain text.")
        if name in SIZES and (name, value) != ("memory_limit", "-1"):
            _check_size(name, value)
        is_levels = re.fullmatch(f"-1|{ERROR_LEVELS}", value) and value.count("(") == value.count(")")
        if name == "error_reporting" and not is_levels:
            raise Conflict(name, f'{value!r} is not a level, such as "E_ALL & ~E_DEPRECATED".')
    return options


def _check_size(name: str, value: str) -> None:
    # PHP reads 512MB, like 512, as 512 bytes.
    if not (size := re.fullmatch(r"([1-9][0-9]*)([KMG])", value.upper())):
        raise Conflict(name, f'{value!r} is not a size with a unit of K, M or G, such as "32M".')
    if name in BODY_LIMITS and int(size[1]) * 1024 ** ("KMG".index(size[2]) - 1) > BODY_LIMITS[name]:
        raise Conflict(name, f'nginx refuses larger requests. Set it to "{BODY_LIMITS[name]}M" or less.')


PhpOptions = Annotated[dict[str, str], BeforeValidator(_as_options), AfterValidator(_check)]


def php_ini(options: Mapping[str, str]) -> str:
    return "".join(f"{name} = {_literal(name, value)}\n" for name, value in sorted(options.items()))


def _literal(name: str, value: str) -> str:
    # PHP works out constants only outside quotes.
    return value if name == "error_reporting" else '"' + re.sub(r'["\\$]', r"\\\g<0>", value) + '"'
