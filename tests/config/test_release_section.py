import pytest

from tidegate.config import load_project
from tidegate.contract.errors import TidegateError


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('migrate = ["php", "artisan", "migrate"]', "'php' is not a command. Write each as a list"),
        ('migrate = [["php artisan migrate"]]', "is not a command. Write each as a list"),
        ("migrate = [[]]", "is not a command"),
        ('migrate = [["echo", "{{resolve:ssm:name}}"]]', "is not plain text"),
        ('check_paths = ["shop"]', "is not a path on the site"),
        ('check_paths = ["//example.com/"]', "is not a path on the site"),
        (r'check_paths = ["/a\r\nHost: b"]', "is not a path on the site"),
    ],
)
def test_a_mistake_is_refused_with_the_right_form(tmp_path, line, said):
    (tmp_path / "tidegate.toml").write_text(f'name = "blog"\n[release]\n{line}')
    with pytest.raises(TidegateError, match=rf"release\.{line.split()[0]}.*{said}"):
        load_project(tmp_path)
