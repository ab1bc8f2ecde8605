import json
import random
import shutil
import subprocess

import pytest

from tidegate.config import load_project
from tidegate.config.php import php_ini
from tidegate.contract.errors import TidegateError


def options(tmp_path, text):
    (tmp_path / "tidegate.toml").write_text(f'name = "a"\n{text}')
    return load_project(tmp_path).environments["dev"].php


def test_options_are_written_as_in_php_ini_and_overridden_one_by_one(tmp_path):
    text = '[php]\nopcache.jit = "off"\n"apc.enabled" = true\nprecision = 5\n[env.dev.php]\nprecision = 6'
    assert options(tmp_path, text) == {"opcache.jit": "off", "apc.enabled": "1", "precision": "6"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("php.max_execution_time = 300", "php.max_execution_time: cannot be set, .* request_seconds"),
        ('php.session.save_path = "/tmp"', "php.session.save_path: .* share the sessions"),
        ('php.upload_max_filesize = "1G"', '"64M" or less'),
        ('php.memory_limit = "512MB"', "is not a size"),
        ("php.memory_limit = 512", "is not a size"),
        ('php.error_reporting = "all; x"', "is not a level"),
        ('php.user_agent = "a\\nb"', "one line"),
        ('php."a=b" = 1', "is not the name"),
        ('php = "8.4"', "is a section"),
        ('app = "gunicorn"\nphp.precision = 5', "has no effect"),
    ],
)
def test_an_option_that_would_do_harm_is_refused_with_the_reason(tmp_path, text, message):
    with pytest.raises(TidegateError, match=message):
        options(tmp_path, text)


@pytest.mark.skipif(not shutil.which("php"), reason="needs PHP")
def test_php_reads_any_value_as_it_was_given():
    rng = random.Random(1)
    pieces = [*"\"'\\$;=&|~{}[] é#", "${HOME}", "E_ALL", "off"]
    given = {f"a{n}": "".join(rng.choices(pieces, k=rng.randrange(6))) for n in range(500)}
    ini = php_ini(given | {"error_reporting": "E_ERROR | E_PARSE"})
    code = "echo json_encode(parse_ini_string(stream_get_contents(STDIN)));"
    read = subprocess.run(["php", "-r", code], input=ini, capture_output=True, text=True, check=True)
    assert json.loads(read.stdout) == given | {"error_reporting": "5"}
