"""A council's settings, with its protocol and its rule made from their names."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from council.aggregators.base import Aggregator
from council.aggregators.llm.base import LLMAggregator
from council.aggregators.plugin import adopt
from council.aggregators.registry import make_aggregator
from council.base.errors import InputError, blamed
from council.base.names import Names
from council.config.loader import Source
from council.config.schema import Choice, CouncilConfig, ProtocolChoice
from council.config.stakes import Stakes
from council.protocols.protocol import Protocol
from council.protocols.trace import Trace

PROTOCOLS = Names(
    "protocol", {name: f"council.protocols.{name}:{name.title()}" for name in ("prakken", "layers", "challenge")}
)


class Resolved(NamedTuple):
    """A validated config, with its protocol and its rule built."""

    config: CouncilConfig
    protocol: Protocol
    rule: Aggregator
    #: None for a built-in rule that was passed as an object, whose settings can't be seen.
    rule_settings: dict[str, Any] | None


def resolve(source: Source) -> Resolved:
    objects = {
        key: value
        for key, value in source.settings.items()
        if key in ("protocol", "aggregator") and not isinstance(value, str | int | float | list | Mapping)
    }
    plain = {key: value for key, value in source.settings.items() if key not in objects}
    config = replace(source, settings=plain).validate()
    if config.calibration is None and source.path:
        config = config.model_copy(update={"calibration": source.path.absolute().with_suffix(".fit.json")})
    within: tuple[str, ...] = ()
    if source.criterion is not None:
        within = ("criteria", source.criterion)
        with source.blaming(*within), blamed(f"criterion {source.criterion}"):
            config = config.of_criterion(source.criterion)
    with source.blaming("protocol"):
        protocol = objects.get("protocol") or make_protocol(config.protocol.name, **config.protocol.settings)
        if not isinstance(protocol, Protocol):
            raise InputError("a protocol is a name, or an instance of a subclass of council.protocols.Protocol")
    with source.blaming("aggregator"):
        rule = adopt(objects.get("aggregator") or make_aggregator(config.aggregator.name, **config.aggregator.settings))
    of_criteria = (label for own in (config.criteria or {}).values() for label in own.scale or own.candidates or ())
    labels = list(dict.fromkeys([*config.labels, *of_criteria]))
    for key in ("max_error", "pair", "costs", "base_rate"):
        with source.blaming(*within, key):
            if getattr(config, key) and isinstance(rule, LLMAggregator):
                raise InputError(f"`{key}` needs a rule that is fitted on labels, and {rule.name} is not")
            if key in Stakes.model_fields and labels:
                stakes = Stakes(**{key: getattr(config, key)})
                (stakes.require_named if config.criteria else stakes.require_among)(labels)
    if "aggregator" in objects and rule.needs_fit and not rule.fitted_:
        rule.fitted_ = _can_decide(rule, config)
    settings = None if rule is objects.get("aggregator") else config.aggregator.settings

    in_force: dict[str, Any] = {}
    if "protocol" in objects:
        in_force["protocol"] = ProtocolChoice.model_validate(protocol.settings())
    if "aggregator" in objects:
        in_force["aggregator"] = Choice(name=rule.name)
    return Resolved(config.model_copy(update=in_force), protocol, rule, settings)


def _can_decide(rule: Aggregator, config: CouncilConfig) -> bool:
    """Whether a rule works on a trial question. A user's rule needn't say whether it has been fitted."""
    candidates = list(config.labels or ("yes", "no"))
    trace = Trace.from_votes(candidates, [{seat.name: candidates[0] for seat in config.seats}])
    try:
        rule.posteriors([trace])
    except Exception:  # Whatever an unfitted rule raises.
        return False
    return True


def make_protocol(name: str, /, **settings: Any) -> Protocol:
    protocol = PROTOCOLS.make(name, settings)
    if not isinstance(protocol, Protocol):
        raise InputError(f"the installed protocol {name!r} must subclass council.protocols.Protocol")
    if protocol.name != name:
        protocol.name = name
    return protocol
