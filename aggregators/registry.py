"""Decision rules by name."""

from pkgutil import resolve_name
from typing import Any

from council.aggregators.base import Aggregator
from council.protocols.errors import InputError
from council.protocols.settings import build, nearest

DEFAULT = "bda-per-agent"

# Named by path, so that a rule's libraries are imported only when it is used.
_BUILT_IN = {
    "plurality": "plurality:Plurality",
    "bda-shared": "one_coin:SharedBDA",
    "bda-per-agent": "one_coin:PerAgentBDA",
    "bda-confusion": "confusion:ConfusionBDA",
}


def aggregator_class(name: str) -> type[Aggregator]:
    if name not in _BUILT_IN:
        raise InputError(f"unknown aggregator {name!r}; {nearest(name, _BUILT_IN)}")
    found: type[Aggregator] = resolve_name(f"council.aggregators.{_BUILT_IN[name]}")
    return found


def make_aggregator(name: str, /, **settings: Any) -> Aggregator:
    """A new, unfitted rule. A setting that is passed is fixed; one that is not is tuned by `fit`."""
    return build(name, aggregator_class(name), settings)
