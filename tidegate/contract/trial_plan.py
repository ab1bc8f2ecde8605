"""What lambda/trial asks of a trial node. No other node is told a release's commands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass(frozen=True)
class TrialPlan:
    """Its fields join NodeSettings.release. The defaults are a rollback's."""

    migrate: Sequence[Sequence[str]] = ()
    check_paths: Sequence[str] = ()
    # Whether the image is to be checked against what the database needs.
    is_new_code: bool = False
    # Then the node only migrates, and the site check judges the home page.
    is_first_deploy: bool = False

    @classmethod
    def of(cls, release: Mapping[str, Any]) -> Self:
        return cls(**{each.name: release[each.name] for each in fields(cls) if each.name in release})
