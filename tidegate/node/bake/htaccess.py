"""Tells an .htaccess file that only routes to the app from one that may guard or alter a file on disk."""

import re

HARMLESS = re.compile(
    r"#.*|</?ifmodule\b.*|(rewriteengine|rewritebase|options|directoryindex|errordocument|fallbackresource)\s.*|"
)
IS_NO_FILE = re.compile(r"%\{(request|script)_filename\} (!-f|-d)|%\{request_uri\} (?!!)[^\s|]*/\$")


def leaves_files_alone(text: str) -> bool:
    """False for anything that it does not know."""
    conditions: list[str] = []
    for line in text.lower().splitlines():
        directive, *words = line.split() or [""]
        if directive == "rewritecond":
            conditions.append(" ".join(words))
        elif directive == "rewriterule":
            if not (_skips_files(conditions) or _changes_nothing(words)):
                return False
            conditions = []
        elif not HARMLESS.fullmatch(line.strip()):
            return False
    return True


def _skips_files(conditions: list[str]) -> bool:
    has_alternatives = any(re.search(r"[\[,](or|ornext)[\],]", condition) for condition in conditions)
    return not has_alternatives and any(map(IS_NO_FILE.fullmatch, conditions))


def _changes_nothing(rule: list[str]) -> bool:
    flags = "".join(rule[2:]).strip("[]").split(",")
    return rule[1:2] == ["-"] and all(re.fullmatch(r"|l|nc|end|e=.*", flag) for flag in flags)
