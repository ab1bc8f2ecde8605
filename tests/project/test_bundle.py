import os
import random
import subprocess
import zipfile
import zlib
from pathlib import Path
from unittest.mock import Mock

import pytest

from tidegate.config import Site
from tidegate.contract.errors import TidegateError
from tidegate.local.unpacked import Unpacked
from tidegate.project.archive import write_zip
from tidegate.project.bundle import write_bundle


@pytest.fixture
def site_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.php").write_text("one")
    return tmp_path / "site"


def bundle(site_dir, **settings):
    return write_bundle(Site(name="a", **settings), site_dir, site_dir.parent / "out")


def test_only_what_goes_into_the_image_changes_its_name(site_dir):
    first = bundle(site_dir)
    os.utime(site_dir / "index.php", (0, 0))
    assert bundle(site_dir, fleet={"max_nodes": 3}) == first
    others = [bundle(site_dir, image={"revision": 1}), bundle(site_dir, image={"packages": ["git"]})]
    (site_dir / "index.php").write_text("two")
    assert len({first, *others, bundle(site_dir), bundle(site_dir, app="php")}) == 5


def test_files_that_hold_secrets_stay_out(site_dir):
    (site_dir / "app").mkdir()
    for name in (
        ".env",
        "app/.env.production",
        "wp-config.php",
        "wp-config.old",
        "old-WP-config.php~",
        ".htaccess",
    ):
        (site_dir / name).write_text("x")
    names = [name for name in zipfile.ZipFile(bundle(site_dir)).namelist() if name.startswith("site/")]
    assert names == ["site/", "site/.htaccess", "site/index.php"]


def test_uploads_among_the_code_are_refused_rather_than_hidden(site_dir):
    (site_dir / "wp-content/uploads").mkdir(parents=True)
    (site_dir / "wp-content/uploads/a.png").touch()
    with pytest.raises(TidegateError, match="site/wp-content/uploads/ would be hidden"):
        bundle(site_dir)


@pytest.mark.parametrize(
    ("target", "message"), [(".", "links to a folder that holds it"), ("gone", "broken link")]
)
def test_a_bad_link_is_named(site_dir, target, message):
    (site_dir / "link").symlink_to(target)
    with pytest.raises(TidegateError, match=f"site/link .*{message}"):
        bundle(site_dir)


def test_only_a_changed_file_is_compressed_again(site_dir, monkeypatch):
    bundle(site_dir)
    (site_dir / "new.php").write_text("new")
    compress = Mock(wraps=zlib.compress)
    monkeypatch.setattr(zlib, "compress", compress)
    made = bundle(site_dir)
    assert [call.args[0] for call in compress.call_args_list] == [b"new"]
    assert subprocess.check_output(["unzip", "-p", made, "site/*"]) == b"onenew"


def test_a_damaged_cache_changes_nothing_in_the_zip(tmp_path):
    chance, last = random.Random(1), tmp_path / "last.zip"
    files = [(f"é{number}", 0o100644, chance.randbytes(number) * 9) for number in range(20)]
    write_zip(files, tmp_path / "clean.zip", last)
    clean = last.read_bytes()
    for _ in range(300):
        at = chance.randrange(len(clean))
        last.write_bytes(clean[:at] + chance.choice([b"", chance.randbytes(1) + clean[at + 1 :]]))
        write_zip(files, tmp_path / "again.zip", last)
        assert (tmp_path / "again.zip").read_bytes() == clean


def test_a_folder_that_held_other_bundles_ends_up_as_the_last_one(tmp_path):
    chance, unpacked = random.Random(2), Unpacked(tmp_path / "held")
    for _ in range(50):
        names = [chance.choice([f"site/{top}", f"site/{top}/a", f"site/{top}/a/b"]) for top in "xyz"]
        files = [(name, chance.choice([0o100644, 0o100755]), chance.choice([b"1", b"2"])) for name in names]
        files = [("site/", 0o40755, b""), *chance.sample(files, chance.randrange(4))]
        write_zip(files, tmp_path / "bundle.zip", tmp_path / "last.zip")
        with zipfile.ZipFile(tmp_path / "bundle.zip") as archive:
            unpacked.update(archive)
        found = {path.relative_to(unpacked.folder): path for path in unpacked.folder.rglob("*")}
        assert found.keys() == {part for name, *_ in files for part in (Path(name), *Path(name).parents[:-1])}
        for name, mode, content in files[1:]:
            assert (found[Path(name)].stat().st_mode, found[Path(name)].read_bytes()) == (mode, content)
