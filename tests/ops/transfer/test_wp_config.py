import random
import string
import subprocess
import zipfile

import pytest

from tidegate.contract.errors import TidegateError
from tidegate.ops.transfer import sources, wp_config


def read(tmp_path, text):
    (file := tmp_path / "wp-config.php").write_text(text)
    return wp_config.read_salts(file)


def as_php_reads(file):
    code = 'require $argv[1]; echo AUTH_KEY, "\\n", NONCE_SALT;'
    said = subprocess.check_output(["php", "-n", "-r", code, file], text=True)
    return dict(zip(("AUTH_KEY", "NONCE_SALT"), said.split("\n"), strict=True))


@pytest.mark.parametrize("seed", range(10))
def test_any_salt_is_written_and_read_as_php_reads_it(tmp_path, seed):
    dice, pieces = random.Random(seed), [*string.punctuation, "//", "/*", "*/", "?>", "');", " ", "é", "a"]
    salts = {name: "".join(dice.choices(pieces, k=64)) for name in ("AUTH_KEY", "NONCE_SALT")}
    wp_config.write_salts(file := tmp_path / "wp-config.php", salts)
    assert wp_config.read_salts(file) == as_php_reads(file) == salts
    assert file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff<?php\r\nDEFINE ( \"AUTH_KEY\" ,\r\n \"a#\\$b\" ) ; // it's\r\n@define('NONCE_SALT','c\\d');",
        "<?php /* define('AUTH_KEY', 'old'); */ # define('AUTH_KEY', 'older');\n"
        "const AUTH_KEY = 'a#$b'; defined('NONCE_SALT') || define('NONCE_SALT', 'c\\\\d', false);"
        "define('JWT_AUTH_KEY', getenv('KEY'));",
        "WP_HOME='https://example.com'\r\nAUTH_KEY='a#$b'\r\nNONCE_SALT='c\\d' # Bedrock's\r\n",
    ],
)
def test_salts_are_read_however_they_are_spelt(tmp_path, text):
    assert read(tmp_path, text) == {"AUTH_KEY": "a#$b", "NONCE_SALT": "c\\d"}


@pytest.mark.parametrize(
    "value",
    [
        "getenv('KEY')",
        "'a' . 'b'",
        '"a$b"',
        "'dev'); else define('AUTH_KEY', 'live'",
        "'put your unique phrase here'); require('wp-salt.php'",
        "'a'); const LOGGED_IN_KEY = 'b', LOGGED_IN_SALT = ('c'",
    ],
)
def test_a_salt_that_only_php_could_tell_is_never_guessed(tmp_path, value):
    with pytest.raises(TidegateError, match="does not spell out its salts"):
        read(tmp_path, f"<?php define('NONCE_SALT', 'plain'); define('AUTH_KEY', {value});")


@pytest.mark.parametrize("place", ["home/www/wp-config.php", "home/wp-config.php", "wp-config.php"])
def test_a_whole_site_brings_its_own_salts_and_no_other_sites(tmp_path, place):
    with zipfile.ZipFile(tmp_path / "site.zip", "w") as archive:
        archive.writestr("home/www/staging/wp-config.php", "<?php define('AUTH_KEY', 'other');")
        archive.writestr(place, "<?php define('AUTH_KEY', 'own');")
        archive.writestr("site.sql", "")
        archive.writestr("home/www/wp-content/uploads/a", "")
    assert wp_config.find_salts(*sources.find(tmp_path / "site.zip", None)) == {"AUTH_KEY": "own"}


@pytest.mark.parametrize("dump", ["site.sql", "www/site.sql"])
def test_bedrock_brings_the_salts_in_its_env_file(tmp_path, dump):
    with zipfile.ZipFile(tmp_path / "site.zip", "w") as archive:
        archive.writestr("www/web/wp-config.php", "<?php require '../config/application.php';")
        archive.writestr("www/.env", "# It's ours\nWP_HOME=https://a.test\nAUTH_KEY='a#$b'\n")
        archive.writestr(dump, "")
        archive.writestr("www/web/app/uploads/a", "")
    assert wp_config.find_salts(*sources.find(tmp_path / "site.zip", None)) == {"AUTH_KEY": "a#$b"}
