import json

import pytest

from tidegate.config import Site
from tidegate.contract.errors import TidegateError
from tidegate.project.build import build_text

OWN = {"name": "a", "app": "php", "variables": {"A": "1"}, "secrets": {"B": "blog/pay"}}


def test_a_new_variable_needs_no_new_image_where_nothing_is_built(tmp_path):
    assert build_text(Site(**OWN), tmp_path) == build_text(Site(name="a", app="php"), tmp_path)


def test_composers_scripts_get_the_variables_and_only_the_names_of_secrets(tmp_path):
    (tmp_path / "composer.lock").touch()
    built = json.loads(build_text(Site(**OWN), tmp_path))
    assert built == {"commands": [], "variables": {"A": "1"}, "secrets": ["B"]}


def test_a_file_that_the_shared_storage_would_hide_is_refused(tmp_path):
    (tmp_path / "storage/app/public").mkdir(parents=True)
    for name in ("artisan", "storage/app/public/.gitignore"):
        (tmp_path / name).touch()
    build_text(Site(**OWN), tmp_path)
    (tmp_path / "storage/app/public/logo.png").touch()
    with pytest.raises(TidegateError, match=r"site/storage/app/public/logo\.png would be hidden"):
        build_text(Site(**OWN), tmp_path)
