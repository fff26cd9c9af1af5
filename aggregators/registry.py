"""Decision rules by name."""

import re
from collections.abc import Mapping
from typing import Any

from council.aggregators.base import Aggregator
from council.aggregators.plugin import adopt
from council.base.names import Names

DEFAULT = "auto"
# A colon that `key=` follows: the first in "moa:model=ollama/qwen3:8b", but not the second.
_BEFORE_A_SETTING = re.compile(r":(?=\w+=)")

#: A name with any settings, as in `auto:by=system`; a mapping as in a council file; or a rule.
RuleSpec = str | Mapping[str, Any] | Aggregator

# Named by path, so that a rule's libraries are imported only when it is used.
_BUILT_IN = {
    "auto": "auto.rule:Auto",
    "plurality": "plurality:Plurality",
    "bda-shared": "one_coin:SharedBDA",
    "bda-per-agent": "one_coin:PerAgentBDA",
    "bda-confusion": "confusion:ConfusionBDA",
    "stacking": "stacking:Stacking",
    "gated-vote": "gated_vote:GatedVote",
    "ds-em": "dawid_skene:DawidSkene",
    "best-seat": "best_seat:BestSeat",
    "base-rate": "base_rate:BaseRate",
    "moa": "llm.moa:MixtureOfAgents",
    "moa-lite": "llm.moa:MixtureOfAgentsLite",
    "self-moa": "llm.self_moa:SelfMixtureOfAgents",
    "argllms": "llm.argllms:ArgLLMs",
}
RULES = Names("aggregator", {name: f"council.aggregators.{path}" for name, path in _BUILT_IN.items()})


def make_aggregator(name: str, /, **settings: Any) -> Aggregator:
    """A new, unfitted decision rule.

    Args:
        name: `auto`, `bda-per-agent`, `bda-shared`, `bda-confusion`, `plurality`, `gated-vote`, `best-seat`,
            `base-rate`, `stacking`, `ds-em`, `moa`, `moa-lite`, `self-moa`, `argllms`, a rule of a plugin that has
            been loaded, or an entry point of the group `council.aggregators`.
        settings: The rule's own, which `help` on the result lists. One that is passed is fixed; `fit` tunes the rest.

    >>> from council import Trace
    >>> trace = Trace.from_votes(["yes", "no"], [{"a": "yes", "b": "yes", "c": "yes", "d": "no"}])
    >>> make_aggregator("plurality").posteriors([trace])
    [{'yes': 0.75, 'no': 0.25}]
    """
    rule: Aggregator = RULES.make(name, settings)
    return rule if name in RULES.built_in else adopt(rule, name)


def settings_in(text: str) -> dict[str, str]:
    """A rule such as `bda-shared:b=0.6:s=8`, as the mapping that a council file would have."""
    name, *settings = _BEFORE_A_SETTING.split(text)
    return {"name": name} | dict(setting.split("=", 1) for setting in settings)


def rule_from(spec: RuleSpec) -> Aggregator:
    if isinstance(spec, str):
        spec = settings_in(spec)
    if isinstance(spec, Mapping):
        settings = dict(spec)
        return make_aggregator(str(settings.pop("name", DEFAULT)), **settings)
    return adopt(spec)
