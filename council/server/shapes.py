"""The JSON that a grader asks for: how a verdict or a scorecard fills in its schema."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from council.base.cells import column_named
from council.base.errors import InputError
from council.calibration.scorecard import Scorecard
from council.calibration.verdict import Verdict
from council.config.schema import CouncilConfig
from council.protocols.labels import as_label, label_key, match_label
from council.protocols.tasks.pair import TIE, is_a_tie

MOST_LEVELS = 21
MOST_FIELDS = 100
SERVED = (
    "a council can give one answer (an enum, a boolean, a string, or an integer with a minimum and a maximum "
    f"of up to {MOST_LEVELS} values; any may be optional), alone or in an object with an explanation "
    "(a string named like `reason`), a number named `confidence`, "
    "and, beside a boolean or a rating, a number named `score`"
)
_SCORECARDS_SERVED = (
    "for a scorecard, give an object with a field for each criterion that you want, which allows all its candidates, "
    "and perhaps a number `score`; or name one `criterion`"
)
_DEEPEST_REFERENCE = 10
# Found in "reasoning", "chain_of_thought" or "Justification".
_EXPLANATION = re.compile(
    "reason|expla|rational|justif|analys|thought|think|critique|comment|feedback|evidence|argument|assessment|notes?$"
    "|steps|why$",
    re.IGNORECASE,
)

Schema = Mapping[str, Any]
Filler = Callable[[Verdict], Any]


class _Unserved(ValueError):
    """A schema that a council can't fill in."""


@dataclass(frozen=True)
class Shape:
    """How a verdict fills in a JSON schema.

    The label is the whole JSON value, or the field `key` of an object whose other fields have `fillers`. `choices` maps
    each candidate to the typed value that it stands for. `descriptions` has the label's first.
    """

    key: str | None = None
    choices: dict[str, Any] | None = None
    is_optional: bool = False
    fillers: dict[str, Filler] = field(default_factory=dict)
    descriptions: tuple[str, ...] = ()

    def value(self, verdict: Verdict) -> Any:
        label = self.choices[verdict.answer] if self.choices else verdict.answer
        if verdict.abstained:
            label = None
        if self.key is None:
            return label
        return {name: fill(verdict) for name, fill in self.fillers.items()} | {self.key: label}


def shape_of(schema: Any, config: CouncilConfig, place: str) -> Shape:
    try:
        return _shape(schema, config)
    except _Unserved as problem:
        raise InputError(f"{place}: {problem}; {SERVED}") from None
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise InputError(f"{place}: this is no JSON schema that can be served; {SERVED}") from None


def _shape(root: Schema, config: CouncilConfig) -> Shape:
    schema = _plain(root, root)
    if "properties" not in schema:
        return Shape(None, _label_choices("the schema", schema, config), schema["optional"])
    if len(schema["properties"]) > MOST_FIELDS:
        raise _Unserved(f"it has over {MOST_FIELDS} fields")
    fields = {name: _plain(part, root) for name, part in schema["properties"].items()}
    required = set(schema.get("required", ()))
    key = _label_field(fields, required, config)
    choices = _label_choices(key, fields[key], config)
    fillers = {}
    descriptions = [fields[key].get("description")]
    for name, part in fields.items():
        if name == key:
            continue
        if filler := _filler(name, part, choices, config):
            fillers[name] = filler
            descriptions.append(part.get("description") and f"{name}: {part['description']}")
        elif name in required and part["optional"]:
            fillers[name] = lambda _: None
        elif name in required:
            raise _Unserved(f"there is nothing to put in the field {name!r:.60}")
    return Shape(key, choices, fields[key]["optional"], fillers, tuple(map(str, filter(None, descriptions))))


def _plain(schema: Schema, root: Schema) -> dict[str, Any]:
    """The schema simplified: references followed, one `type`, unions of constants as `enum`, null as `optional`."""
    found: dict[str, Any] = dict(schema) | {"optional": False}
    for _ in range(_DEEPEST_REFERENCE):
        union = next((key for key in ("anyOf", "oneOf", "allOf") if key in found), None)
        if "$ref" in found:
            _, section, name = found.pop("$ref").split("/")
            found = root[section][name] | found
        elif union:
            given = found.pop(union)
            members = [member for member in given if member.get("type") != "null"]
            found["optional"] |= len(members) < len(given)
            if len(members) == 1:
                found = members[0] | found
            elif all("const" in member or "enum" in member for member in members):
                found["enum"] = [value for x in members for value in x.get("enum", [x.get("const")])]
    if isinstance(types := found.get("type"), list):
        others = [name for name in types if name != "null"]
        found["optional"] |= "null" in types
        found["type"] = others[0] if len(others) == 1 else None
    if "const" in found:
        found["enum"] = [found["const"]]
    if "enum" in found:
        found["optional"] |= None in found["enum"]
        found["enum"] = [value for value in found["enum"] if value is not None]
    return found


def _label_field(fields: Mapping[str, Schema], required: set[str], config: CouncilConfig) -> str:
    closed = [name for name, part in fields.items() if len(_values(part, config)) > 1 and not _is_confidence(name)]
    texts = [name for name, part in fields.items() if part.get("type") == "string" and "enum" not in part]
    answers = [name for name in texts if not _EXPLANATION.search(name)]
    needed = [[name for name in names if name in required] for names in (closed, answers)]
    names = next(filter(None, (*needed, closed, answers)), [])
    if len(names) > 1:
        raise _Unserved(f"each of {', '.join(names):.200} could be the answer, so ask for them one at a time")
    # A lone field is the label, whatever its name.
    names = names or [name for name in fields if len(fields) == 1 or required == {name}]
    if not names:
        raise _Unserved("no field can be the answer")
    return names[0]


def _values(part: Schema, config: CouncilConfig) -> list[Any]:
    """All the values that the field may hold, if they are few."""
    if "enum" in part:
        return list(part["enum"])
    if part.get("type") == "boolean":
        return [True, False]
    if part.get("type") != "integer":
        return []
    low = part["exclusiveMinimum"] + 1 if "exclusiveMinimum" in part else part.get("minimum")
    high = part["exclusiveMaximum"] - 1 if "exclusiveMaximum" in part else part.get("maximum")
    if low is None or high is None:
        return [int(level) for level in config.labels] if config.scale else []
    return list(range(int(low), int(high) + 1)) if high - low < max(MOST_LEVELS, len(config.labels)) else []


def _label_choices(name: str, part: Schema, config: CouncilConfig) -> dict[str, Any] | None:
    values = _values(part, config)
    if not values and part.get("type") == "string":
        return None
    choices = {as_label(value): value for value in values}
    if len(choices) < max(len(values), 2):
        raise _Unserved(f"{name:.60} is not a choice among a few distinct values")
    if config.pair:
        return {TIE if is_a_tie(label) else label: value for label, value in choices.items()}
    if part.get("type") == "boolean" and len(config.labels) == 2:
        # So the fit of a council with the candidates `pass` and `fail` covers a field `pass` or `is_passed`.
        word = name.casefold().removeprefix("is").removeprefix("_")
        for true in config.labels:
            if word in (label_key(true) + ending for ending in ("", "ed", "es")):
                return {label: label == true for label in config.labels}
    return choices


def _filler(name: str, part: Schema, choices: Mapping[str, Any] | None, config: CouncilConfig) -> Filler | None:
    kind = part.get("type")
    if "enum" in part:
        return (lambda _: part["enum"][0]) if len(part["enum"]) == 1 else None
    if _EXPLANATION.search(name) and kind == "string":
        return partial(_explanation, longest=int(part.get("maxLength", 0)) or None)
    if _EXPLANATION.search(name) and kind == "array" and part.get("items", {}).get("type") == "string":
        return lambda verdict: [_explanation(verdict, None)]
    if _is_confidence(name) and kind == "number":
        whole = 100 if part.get("maximum") == 100 else 1
        return lambda verdict: verdict.confidence and whole * verdict.confidence
    if name.casefold() == "score" and kind == "number":
        if true := next((label for label, value in (choices or {}).items() if value is True), None):
            return lambda verdict: verdict.posterior.get(true, float(verdict.answer == true))
        return (lambda verdict: verdict.score) if config.scale else None
    return None


def _is_confidence(name: str) -> bool:
    return name.casefold() in ("confidence", "confidence_score")


def _explanation(verdict: Verdict, longest: int | None) -> str:
    """The verdict's reason with its warnings, since most graders show only this field."""
    warnings = "".join(f" [{warning}]" for warning in verdict.warnings)
    return f"{verdict.reason}{warnings}".strip()[:longest]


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
        raise InputError(f"{place}: {_SCORECARDS_SERVED}")
    definitions = {section: schema[section] for section in ("$defs", "definitions") if section in schema}
    fields: dict[str, tuple[str, Shape] | None] = {}
    for name, part in properties.items():
        criterion = column_named(name, criteria)
        if criterion is None and name != "score":
            raise InputError(f"{place}: {name!r:.60} is not one of {', '.join(criteria):.200}; {_SCORECARDS_SERVED}")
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
            raise InputError(f"{place:.100} doesn't allow {label!r:.60}; {_SCORECARDS_SERVED}")
        choices[label] = shape.choices[choice]
    return Shape(shape.key, choices, shape.is_optional, shape.fillers)


def _filled(card: Scorecard, criterion: str, shape: Shape) -> Any:
    verdict = card.criteria[criterion]
    return shape.value(verdict) if verdict.answer else None
