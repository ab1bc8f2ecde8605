"""The key wordpress.writable."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from tidegate.config.fields import AnyCase, Conflict, shaped

# What WordPress loads code from, and the uploads.
RESERVED = ("plugins", "mu-plugins", "themes", "languages", "uploads")
NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]*"


def _check(folders: dict[str, str]) -> dict[str, str]:
    for path in folders:
        if (top := path.partition("/")[0]) in RESERVED:
            why = "is writable already" if top == "uploads" else "holds code, which is never writable"
            raise Conflict(path, f"{top}/ {why}. Remove it.")
        if top == "wp-content":
            raise Conflict(path, "is taken to be within wp-content. Leave that part out.")
        for other in folders:
            if path.startswith(f"{other}/"):
                raise Conflict(path, f"lies within {other}. Remove one of them.")
    return folders


WritableFolders = Annotated[
    dict[
        Annotated[str, shaped(rf"{NAME}(/{NAME})*", "a folder within wp-content, such as cache/fonts")],
        Annotated[Literal["public", "private"], AnyCase],
    ],
    AfterValidator(_check),
]
