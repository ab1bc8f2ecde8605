import pytest

from tests.support.wordpress_org import serving
from tidegate.config import load_project
from tidegate.project.lock import web
from tidegate.project.lock.file import read_lock
from tidegate.project.lock.selection import locked_files


@pytest.fixture
def org(monkeypatch, tmp_path):
    with serving() as org:
        monkeypatch.setenv(web.MIRROR_VARIABLE, org.url)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.delenv("SUDO_USER", raising=False)
        monkeypatch.setattr(web, "RETRY", web.RETRY.new(backoff_factor=0))
        for version in ("6.9", "6.9.2", "6.9.10", "7.1"):
            org.add_wordpress(version, insecure=["6.9", "6.9.2"])
            org.add_pack("core", "wordpress", version, "de_DE")
        org.add_wp_cli("2.12.0")
        org.add("plugin", "forms", "1.0")
        org.add("plugin", "forms", "1.1")
        org.add("plugin", "shop", "9.0", "Requires at least: 6.9")
        org.add("theme", "astra", "4.0")
        org.add_pack("plugin", "forms", "1.1", "de_DE")
        yield org


class Blog:
    def __init__(self, root, tidegate):
        self.root, self._tidegate = root, tidegate
        self.config, self.lock = root / "tidegate.toml", root / "tidegate.lock"
        (root / "site").mkdir(parents=True)
        self.configure("")

    def configure(self, text):
        self.config.write_text(f'name = "blog"\n{text}\n')

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def update(self, *arguments, status=0):
        result = self._tidegate(self.root, "update", *map(str, arguments))
        assert result.exit_code == status, result.output
        return result.stdout.splitlines()

    def refusal(self, *arguments):
        before = {path: path.read_bytes() for path in self.root.iterdir() if path.is_file()}
        result = self._tidegate(self.root, "update", *map(str, arguments))
        assert result.exit_code == 1, result.output
        assert {path: path.read_bytes() for path in self.root.iterdir() if path.is_file()} == before
        return result.stderr

    def site(self, env="dev"):
        return load_project(self.root).environments[env]

    def files(self, env="dev"):
        return locked_files(self.site(env), self.root / "site")

    def versions(self):
        return {package.name: package.version for package in read_lock(self.root).package}


@pytest.fixture
def blog(org, tidegate, tmp_path):
    return Blog(tmp_path / "blog", tidegate)
