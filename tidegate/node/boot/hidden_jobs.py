"""Keeps site/bin and each job's own files from visitors, who could otherwise run or read them."""

import os
import re
from pathlib import Path

from tidegate.jobs.definitions import Definition

CODE = re.compile(r"\.(php|phar|py|sh|pl|rb)$")


def nginx_locations(jobs: list[Definition], folder: Path, web_root: Path) -> str:
    quoted = (re.sub(r'(["\\])', r"\\\1", path) for path in url_prefixes(jobs, folder, web_root))
    return "".join(f'location ^~ "{path}" {{ return 404; }}\n' for path in quoted)


def url_prefixes(jobs: list[Definition], folder: Path, web_root: Path) -> list[str]:
    named = {word for job in jobs for word in job.command or () if CODE.search(word)}
    named |= {job.command[0] for job in jobs if job.command}
    for module in (job.function.partition(":")[0].replace(".", "/") for job in jobs if job.function):
        named |= {f"{module}.py", f"{module}/__init__.py"}
    root = web_root.resolve()
    # os.path's check, since an argument may be too long for a file's name.
    files = {(folder / name).resolve() for name in named if os.path.isfile(folder / name)}  # noqa: PTH113
    # A front controller may have a command line too.
    served: list[Path | str] = [
        file.relative_to(root) for file in files if file.is_relative_to(root) and file.name != "index.php"
    ]
    if (programs := (folder / "bin").resolve()).is_dir() and programs.is_relative_to(root):
        served.append(f"{programs.relative_to(root)}/")
    return sorted(f"/{path}" for path in served)
