"""A month's bill for synthesized stacks. A resource is priced, known to be free, or named as not priced."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tidegate.config import Site
from tidegate.model.cost.charges import BY_TYPE, FREE, Line, Resource
from tidegate.model.cost.usage import Usage
from tidegate.model.prices import Prices, UnknownPrice
from tidegate.project.assembly import Stack

ALWAYS_LEFT_OUT = (
    "Data transfer between zones, and what nodes send to other services.",
    "Deploys: the image's builder, extra nodes, functions and CDK's assets.",
    "Tax, support plans, domain names and Route 53 zones.",
)


@dataclass(frozen=True)
class Bill:
    usage: Usage
    lines: list[Line]
    # Use that the template does not show.
    unpriced_usage: list[str]
    # Whole resources that the total leaves out.
    unpriced_resources: list[str]

    @property
    def dollars(self) -> float:
        return sum(line.dollars for line in self.lines)

    @property
    def tidegate_dollars(self) -> float:
        return sum(line.dollars for line in self.lines if line.tidegate)


def bill(stacks: Sequence[Stack], site: Site, prices: Prices, usage: Usage) -> Bill:
    lines: dict[str, Line] = {}
    unseen, missing = [], []
    for resource in _resources(stacks, site, prices, usage):
        try:
            for charge in _charges(resource):
                if isinstance(charge, str):
                    unseen.append(charge)
                elif same := lines.get(charge.name):
                    lines[charge.name] = replace(same, quantity=same.quantity + charge.quantity)
                elif charge.quantity:
                    lines[charge.name] = charge
        except UnknownPrice as error:
            missing.append(f"{resource.name} ({resource.type}): {error}")
    costliest_first = sorted(lines.values(), key=lambda line: -line.dollars)
    return Bill(usage, costliest_first, [*dict.fromkeys(unseen), *ALWAYS_LEFT_OUT], missing)


def _resources(stacks: Sequence[Stack], site: Site, prices: Prices, usage: Usage) -> Iterator[Resource]:
    for stack in stacks:
        resources = stack.resources
        for name, body in resources.items():
            if not FREE.fullmatch(body["Type"]):
                yield Resource(name, body["Type"], body.get("Properties", {}), resources, site, prices, usage)


def _charges(resource: Resource) -> list[Line | str]:
    if resource.type not in BY_TYPE:
        raise UnknownPrice("Tidegate has no price for this type.")
    try:
        return list(BY_TYPE[resource.type](resource))
    except (KeyError, TypeError, ValueError):
        # A user's own resource may leave a property out, or fill it in only when it is deployed.
        raise UnknownPrice("The template does not give its size in a form that Tidegate reads.") from None
