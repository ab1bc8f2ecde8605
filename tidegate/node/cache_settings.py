"""Turns the config's [cache] section and our own lists into the patterns that nginx matches."""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from tidegate.contract.names import MEMCACHED_PORT, OLDEST_PAGE_SECONDS
from tidegate.contract.node_settings import NodeSettings
from tidegate.node import cache_defaults as defaults
from tidegate.node import paths, resources

# Of the node's memory, for all of nginx's workers together.
MEMORY_SHARE = 0.1


def for_this_node(settings: NodeSettings) -> dict[str, Any]:
    return patterns(settings.app, settings.cache) | {
        "namespace": f"{paths.RELEASE.read_text().strip()} {settings.url} {settings.cache} ",
        "memory_bytes": int(resources.memory()[1] * MEMORY_SHARE),
        "memcached": memcached_address(settings) or "0.0.0.0",
        "oldest_seconds": OLDEST_PAGE_SECONDS,
        "memcached_port": MEMCACHED_PORT,
    }


def memcached_address(settings: NodeSettings) -> str | None:
    with suppress(OSError):  # The site works without it, and the agent keeps trying.
        return socket.gethostbyname(settings.memcached_host)
    return None


def patterns(app: str, cache: dict[str, Any]) -> dict[str, Any]:
    profile = defaults.WORDPRESS if app == "wordpress" else defaults.ANY_APP
    rules = [_rule(*each) for each in profile.private_paths.items()]
    rules += [_rule(rule["path"], rule["seconds"]) | {"is_configured": True} for rule in cache["rules"]]
    if cache["default_seconds"] is None:
        rules += [_rule(*each) for each in profile.lifetimes.items()]
    if cache["only_cookies"] is None:
        names = [*defaults.HARMLESS_COOKIES, *defaults.UNSTRIPPED_COOKIES, *cache["harmless_cookies"]]
        harmless = _any_of(names, "[^=;]*")
        personal = rf"(?!(?:{harmless})=)"
    else:
        personal = rf"(?=(?:{_any_of([*profile.login_cookies, *cache['only_cookies']], '[^=;]*')})=)"
    tracking = _any_of([*defaults.TRACKING_PARAMETERS, *cache["ignored_parameters"]], "[^=&]*")
    headers = _any_of([*defaults.IGNORED_HEADERS, *map(str.lower, cache["ignored_headers"])], ".*")
    keyed = profile.language_cookies if cache["only_cookies"] is None else ()
    credentials = "|".join(defaults.CREDENTIAL_WORDS)
    handing_out_nothing = _any_of(defaults.HARMLESS_REPLY_HEADERS, ".*")
    return {
        "enabled": cache["enabled"],
        "default_seconds": profile.seconds if cache["default_seconds"] is None else cache["default_seconds"],
        "rules": rules,
        "bypassed_query": rf"[?&](?:{_any_of(profile.private_parameters, '[^=&]*')})(?:[=&]|$)",
        "has_tracking": rf"[?&](?:{tracking})(?:[=&]|$)",
        "personal_cookie": rf"(?:^|;)\s*+{personal}([^=;]+|=)",
        "keyed_cookie": rf"^(?:{_any_of(keyed, '')})=[a-zA-Z]{{2,3}}(?:[_-][a-zA-Z\d]{{2,8}}){{0,2}}$",
        "strips_cookies": cache["only_cookies"] is not None,
        "unstripped_cookie": f"^(?:{_any_of(defaults.UNSTRIPPED_COOKIES, '[^=;]*')})=",
        "public_files": f"^(?:{_any_of(defaults.PUBLIC_FILES, '.*')})$",
        "missing_files": f"^(?:{_any_of(profile.missing_files, '.*')})$",
        "missing_seconds": profile.missing_seconds,
        "ignored_headers": f"^(?:{headers})$",
        "credential_headers": credentials,
        "credential_reply_headers": f"^(?!(?:{handing_out_nothing})$).*(?:{credentials})",
        "tag_when_none": profile.tag_when_none,
        "trusts_vary": cache["default_seconds"] == 0,
        "purges_itself": profile.purges_itself,
        "refusals": profile.refusals,
    }


def _rule(path: str, seconds: int) -> dict[str, Any]:
    return {"path": _path_pattern(path), "seconds": seconds}


def _path_pattern(path: str) -> str:
    """Matches a path as nginx spells it: decoded, and with single slashes."""
    parts = re.sub("//+", "/", path).split("*")
    return f"^{'.*'.join(re.escape(unquote(part)) for part in parts)}$"


def _any_of(names: Iterable[str], star: str) -> str:
    return "|".join(star.join(map(re.escape, name.split("*"))) for name in names) or "(?!)"
