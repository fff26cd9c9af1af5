"""The JSON in which a chat completion gives a scorecard."""

from dataclasses import dataclass
from typing import Any

from council.base.cells import column_named
from council.base.errors import InputError
from council.calibration.scorecard import Scorecard
from council.config.schema import CouncilConfig
from council.protocols.labels import match_label
from council.server.shapes import Shape, shape_of

_SERVED = (
    "for a scorecard, give an object with a field for each criterion that you want, which allows all its candidates, "
    "and perhaps a number `score`; or name one `criterion`"
)


@dataclass(frozen=True)
class ScorecardShape:
    """For each field, its criterion and how that verdict fills it in. The field `score` may have none."""

    fields: dict[str, tuple[str, Shape] | None]

    def value(self, card: Scorecard) -> dict[str, Any]:
        return {name: _filled(card, *field) if field else card.score for name, field in self.fields.items()}

    def lacking(self, card: Scorecard) -> list[str]:
        """The criteria that have no answer to act on, though their fields must have one."""
        required = [name for name, shape in filter(None, self.fields.values()) if not shape.is_optional]
        return [name for name in required if card.criteria[name].abstained or not card.criteria[name].answer]


def scorecard_shape_of(schema: Any, config: CouncilConfig, place: str) -> ScorecardShape:
    """The shape that a JSON schema asks for. With none, it has every criterion's answer and the score."""
    criteria = list(config.criteria or ())
    if schema is None:
        return ScorecardShape({"score": None} | {name: (name, Shape(is_optional=True)) for name in criteria})
    properties = schema.get("properties") if isinstance(schema, dict) else None
    if not isinstance(properties, dict) or not properties or not all(isinstance(x, dict) for x in properties.values()):
        raise InputError(f"{place}: {_SERVED}")
    definitions = {section: schema[section] for section in ("$defs", "definitions") if section in schema}
    fields: dict[str, tuple[str, Shape] | None] = {}
    for name, part in properties.items():
        criterion = column_named(name, criteria)
        if criterion is None and name != "score":
            raise InputError(f"{place}: {name!r:.60} is not one of {', '.join(criteria):.200}; {_SERVED}")
        fields[name] = None
        if criterion:
            own = config.of_criterion(criterion)
            fields[name] = (criterion, _under(own.labels, shape_of(definitions | part, own, place), f"{place}: {name}"))
    return ScorecardShape(fields)


def _under(labels: tuple[str, ...], shape: Shape, place: str) -> Shape:
    """The shape with its choices under the criterion's own labels, which are the ones that the seats are offered."""
    if shape.choices is None:
        return shape
    choices = {}
    for label in labels:
        if (choice := match_label(label, shape.choices)) is None:
            raise InputError(f"{place:.100} doesn't allow {label!r:.60}; {_SERVED}")
        choices[label] = shape.choices[choice]
    return Shape(shape.key, choices, shape.is_optional, shape.fillers)


def _filled(card: Scorecard, criterion: str, shape: Shape) -> Any:
    verdict = card.criteria[criterion]
    return shape.value(verdict) if verdict.answer else None
