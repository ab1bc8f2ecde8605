"""A mirror on loopback that answers as wordpress.org's API and WP-CLI's releases on GitHub do.

The requests are those of WordPress's plugins_api(), themes_api() and translations_api(), and of
`wp cli update`. The plugin directory's errors follow its source, Plugins_Info_API.
"""

import hashlib
import io
import json
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

DOWNLOADS = "downloads.wordpress.org"
NOT_FOUND = {"plugin": "Plugin not found.", "theme": "Theme not found"}


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name if isinstance(name, zipfile.ZipInfo) else zipfile.ZipInfo(name), text)
    return packed.getvalue()


def main_file(kind, name, version="1.0", headers=""):
    comment = f"/*\n * {kind.title()} Name: {name}\n * Version: {version}\n{headers}\n */\n"
    return f"<?php\n{comment}" if kind == "plugin" else comment


class WordPressOrg:
    def __init__(self):
        self.url = None
        self.files, self.releases, self.packs, self.closed = {}, {}, {}, set()
        self.extensions = {"plugin": {}, "theme": {}}
        self.wp_cli = None
        self.requests = []
        # Replies to give first, by a part of the path: a status and a body, and perhaps a false length.
        self.faults = {}

    def add_wordpress(self, version, content=None, insecure=()):
        """The last one added is the latest."""
        content = content or zipped(
            {
                "wordpress/wp-includes/version.php": f"<?php\n$wp_version = '{version}';\n",
                "wordpress/wp-content/plugins/hello.php": main_file("plugin", "Hello Dolly"),
                "wordpress/wp-content/plugins/akismet/akismet.php": main_file("plugin", "Akismet"),
                "wordpress/wp-content/plugins/akismet/old.php": "<?php\n",
                "wordpress/wp-content/themes/twentytwentyfive/style.css": main_file("theme", "2025"),
            }
        )
        self._publish(f"wordpress.org/wordpress-{version}.zip", content, "sha1")
        for earlier, status in self.releases.items():
            self.releases[earlier] = "insecure" if earlier in insecure or status == "insecure" else "outdated"
        self.releases[version] = "latest"

    def add(self, kind, slug, version, headers="", content=None):
        name = f"{slug}/{slug}.php" if kind == "plugin" else f"{slug}/style.css"
        path = f"{DOWNLOADS}/{kind}/{slug}.{version}.zip"
        self.files[path] = content or zipped({name: main_file(kind, slug, version, headers)})
        self.extensions[kind].setdefault(slug, {})[version] = f"https://{path}"

    def add_pack(self, kind, slug, version, language, updated="2026-10-01 08:00:00", content=None):
        subject = "core" if kind == "core" else f"{kind}/{slug}"
        path = f"{DOWNLOADS}/translation/{subject}/{version}/{language}.zip"
        name = language if kind == "core" else f"{slug}-{language}"
        self.files[path] = content or zipped({f"{name}.mo": updated})
        pack = {"language": language, "version": version, "updated": updated, "package": f"https://{path}"}
        self.packs.setdefault((kind, slug, version), {})[language] = pack | {"iso": {"1": language[:2]}}

    def add_wp_cli(self, version, content=None):
        self.wp_cli = version
        path = f"github.com/wp-cli/wp-cli/releases/download/v{version}/wp-cli-{version}.phar"
        self._publish(path, content or f"#!/bin/sh\necho WP-CLI {version}\n".encode(), "sha512")

    def _publish(self, path, content, algorithm):
        self.files[path] = content
        self.files[f"{path}.{algorithm}"] = hashlib.new(algorithm, content).hexdigest().encode() + b"\n"

    def answer(self, path, fields):
        self.requests.append(path)
        for part, replies in self.faults.items():
            if part in path and replies:
                return replies.pop(0)
        match path.split("/"):
            case ["api.wordpress.org", "core", "stable-check", "1.0", ""]:
                return 200, self.releases
            case ["api.wordpress.org", "plugins" | "themes" as kinds, "info", "1.2", ""]:
                return self._information(kinds[:-1], fields)
            case ["api.wordpress.org", "translations", "core" | "plugins" | "themes" as kinds, "1.0", ""]:
                key = (kinds.removesuffix("s"), fields.get("slug", "wordpress"), fields.get("version"))
                return 200, {"translations": list(self.packs.get(key, {}).values())}
            case ["api.github.com", "repos", "wp-cli", "wp-cli", "releases", "latest"]:
                return 200, {"tag_name": f"v{self.wp_cli}", "prerelease": False}
            # GitHub sends a release's files from another host.
            case ["github.com", *_] if path in self.files:
                return 302, f"/assets/{path}"
        content = self.files.get(path.removeprefix("assets/"))
        return (200, content) if content else (404, b"<html>404 Not Found</html>")

    def _information(self, kind, fields):
        slug = fields.get("request[slug]")
        if fields.get("action") != f"{kind}_information":
            return 200, b"<p>Action not implemented.</p>"
        if kind == "plugin" and slug in self.closed:
            reason = {
                "closed_date": "2026-11-30",
                "reason": "security-issue",
                "reason_text": "Security Issue",
            }
            return 404, {"error": "closed", "name": slug, "slug": slug, "closed": True, **reason}
        if slug in self.closed or slug not in self.extensions[kind]:
            return 404, {"error": NOT_FOUND[kind]}
        versions = self.extensions[kind][slug]
        version, link = list(versions.items())[-1]
        found = {"name": slug, "slug": slug, "version": version, "download_link": link, "requires": False}
        if fields.get("request[fields][versions]") == "1":
            found["versions"] = versions if len(versions) > 1 else []
        return 200, found


@contextmanager
def serving():
    site = WordPressOrg()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            parts = urlsplit(self.path)
            form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            status, body, *length = site.answer(parts.path[1:], dict(parse_qsl(form or parts.query)))
            self.send_response(status)
            if status == 302:
                self.send_header("Location", body)
                body = b""
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_header("Content-Length", str(length[0] if length else len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        site.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            server.shutdown()
