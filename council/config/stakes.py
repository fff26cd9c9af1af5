"""What a mistake costs, and how common each class really is."""

from collections.abc import Collection, Mapping
from typing import Annotated

from pydantic import AfterValidator

from council.base.errors import InputError
from council.base.settings import nearest
from council.config.section import Section
from council.protocols.labels import match_label
from council.protocols.question import Label

# Shares that a person rounded, such as three of 0.33, still add up to 1.
_ROUNDING = 0.011


def _are_costs(costs: dict[str, float]) -> dict[str, float]:
    for label, cost in costs.items():
        if cost <= 0:
            raise ValueError(f"the cost of {label!r} is {cost:g}, and must be above 0; any that is left out is 1")
    return costs


def _are_shares(shares: dict[str, float]) -> dict[str, float]:
    for label, share in shares.items():
        if not 0 < share < 1:
            raise ValueError(f"the share of {label!r} is {share:g}, and must be between 0 and 1; 3% is 0.03")
    if sum(shares.values()) > 1 + _ROUNDING:
        raise ValueError(f"the shares add up to {sum(shares.values()):g}, which is more than 1")
    return shares


Costs = Annotated[dict[Label, float], AfterValidator(_are_costs)]
BaseRate = Annotated[dict[Label, float], AfterValidator(_are_shares)]


class Stakes(Section):
    """The `costs` of missing each true class, and the `base_rate`: each class's share of the questions to decide."""

    costs: Costs | None = None
    base_rate: BaseRate | None = None

    def among(self, labels: Collection[str]) -> "Stakes":
        """The stakes of just these candidates. The rest are another criterion's."""
        return Stakes(costs=by_label(self.costs, labels) or None, base_rate=by_label(self.base_rate, labels) or None)

    def require_named(self, labels: Collection[str]) -> None:
        for key, values in (("costs", self.costs), ("base_rate", self.base_rate)):
            for name in values or ():
                if match_label(name, labels) is None:
                    raise InputError(f"{key}: {name!r:.80} is not a candidate; {nearest(name, labels)}")

    def require_among(self, labels: Collection[str]) -> None:
        self.require_named(labels)
        named = by_label(self.base_rate, labels)
        total = sum(named.values())
        unnamed = [label for label in labels if label not in named]
        if unnamed and total >= 1:
            raise InputError(f"base_rate: the shares add up to 1, which leaves none for {unnamed[0]!r:.80}")
        if named and not unnamed and total < 1 - _ROUNDING:
            raise InputError(f"base_rate: the shares of all the candidates add up to {total:g}, and not to 1")


def by_label(values: Mapping[str, float] | None, labels: Collection[str]) -> dict[str, float]:
    """The values whose key names one of the labels, under that label's own spelling."""
    return {label: value for name, value in (values or {}).items() if (label := match_label(name, labels))}
