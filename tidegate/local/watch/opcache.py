"""Has php-fpm forget some files. After a restart it would compile every plugin again, which takes seconds."""

import os
import socket
import struct
from pathlib import Path

from tidegate.local import host

SCRIPT, LIST, SOCKET = "run/forget.php", "run/forget.list", "run/tidegate-app/app.sock"
# FastCGI's record types, and the body that begins a request to a responder.
BEGIN_REQUEST, PARAMS, STDIN, RESPONDER = 1, 4, 5, struct.pack("!HB5x", 1, 0)
TIMEOUT_SECONDS = 5


def forget(root: Path, paths: list[str]) -> bool:
    """Empties APCu too. `root` is the node's, with its mounts. Returns whether it worked."""
    variables = {"SCRIPT_FILENAME": f"/{SCRIPT}", "REQUEST_METHOD": "GET"}
    params = b"".join(bytes([len(key), len(text)]) + (key + text).encode() for key, text in variables.items())
    records = ((BEGIN_REQUEST, RESPONDER), (PARAMS, params), (PARAMS, b""), (STDIN, b""))
    try:
        (root / SCRIPT).write_bytes((host.FILES / "forget.php").read_bytes())
        (root / LIST).write_bytes(os.fsencode("\0".join(f"/{path}" for path in paths)))
        with socket.socket(socket.AF_UNIX) as server:
            server.settimeout(TIMEOUT_SECONDS)
            server.connect(str(root / SOCKET))
            server.sendall(
                b"".join(struct.pack("!BBHH2x", 1, kind, 1, len(body)) + body for kind, body in records)
            )
            return b"forgotten" in server.makefile("rb").read()
    except OSError:
        return False
