"""What an EC2 type's name tells of it."""

import re
from typing import Annotated, Literal, NamedTuple

from tidegate.config.fields import AnyCase, shaped

SIZES = r"(micro|small|medium|large|\d*xlarge)"
INSTANCE_TYPE = rf"[a-z]+\d[a-z0-9-]*\.{SIZES}"
InstanceType = Annotated[str, AnyCase, shaped(INSTANCE_TYPE, "an EC2 type from micro up, such as t4g.small")]
# Each size as a multiple of large.
SCALES = {"micro": 1 / 8, "small": 1 / 4, "medium": 1 / 2, "large": 1, "xlarge": 2, "2xlarge": 4}
LARGE_GIB = {"t": 8, "c": 4, "m": 8, "r": 16}
REGULAR_FAMILIES = r"t3a?|t4g|[cmr][5-9][a-z-]*"
FAMILIES_WITH_EVERY_SIZE = r"t3a?|t4g|[cmr][5-9][agi]?"


class Shape(NamedTuple):
    vcpus: float
    gib: float


def architecture(instance_type: str) -> Literal["arm64", "amd64"]:
    # Graviton types have a g straight after the generation; a1 came before that rule.
    return "arm64" if re.match(r"a1\.|[a-z]+\d+g", instance_type) else "amd64"


def is_burstable(instance_type: str) -> bool:
    return bool(re.match(r"t\d", instance_type))


def shape(instance_type: str) -> Shape | None:
    """None for a family whose sizes follow no rule."""
    family, size = instance_type.split(".")
    if not re.fullmatch(REGULAR_FAMILIES, family):
        return None
    scale = SCALES.get(size) or 2 * int(size.removesuffix("xlarge"))
    return Shape(max(2 * scale, 2 if is_burstable(family) else 1), LARGE_GIB[family[0]] * scale)


def next_sizes(instance_type: str) -> list[str]:
    """The larger sizes of its family up to large, or else the next one, up to 2xlarge."""
    family, size = instance_type.split(".")
    own = SCALES.get(size) if re.fullmatch(FAMILIES_WITH_EVERY_SIZE, family) else None
    return [f"{family}.{other}" for other, scale in SCALES.items() if own and own < scale <= max(1, 2 * own)]
