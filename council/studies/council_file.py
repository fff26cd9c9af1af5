"""The council that `select` recommends, as a council file."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from pydantic import TypeAdapter, ValidationError

from council.config.criteria import Criteria, CriterionConfig
from council.protocols.tasks.task import common_task
from council.protocols.trace import Trace
from council.studies.subjects import Subject, Subjects
from council.studies.subsets import Subset

# Values are written as JSON, which is YAML too, so no name can break out.
_quoted = partial(json.dumps, ensure_ascii=False)


def council_file(subset: Subset, example: Trace, subjects: Subjects) -> str:
    """The subset, with the models that played the `example`, and the subjects' tasks and stakes."""
    models: Mapping[str, str] = {seat: x.model for seat, x in example.setup.seats.items()} if example.setup else {}
    lines = ["seats:" if models else "seats:  # give each model as litellm names it, such as openai/gpt-6-luna"]
    lines += [f"  - {{name: {_quoted(seat)}, model: {_quoted(models.get(seat, seat))}}}" for seat in subset.seats]
    lines.append("protocol: {rounds: 1}")
    if subset.escalate:
        lines.append("aggregator: {name: auto, escalate: true}")
    criteria = {name: _settings_of(subject) for name, subject in subjects.criteria.items()}
    # Where each row brings candidates of its own, no criterion can be declared.
    if subjects.whole and not (criteria and all(criteria.values())):
        criteria = {}
        shared = example.task.settings() | subjects.whole.stakes.model_dump(exclude_none=True)
    else:
        own_keys = CriterionConfig.model_fields
        shared = {key: own.pop(key) for own in criteria.values() for key in list(own) if key not in own_keys}
    lines += [f"{key}: {_quoted(value)}" for key, value in shared.items() if value != {}]
    if criteria:
        lines += ["criteria:", *(f"  {_quoted(name)}: {_quoted(own)}" for name, own in _named(criteria).items())]
    return "\n".join(lines) + "\n"


def _settings_of(subject: Subject) -> dict[str, Any]:
    """What is known of a criterion, or nothing if it has no candidates."""
    rows = subject.rows
    task = rows.task if rows.task.labels else common_task(game.task for game in rows.games if game.candidates)
    if not task.labels:
        return {}
    known = subject.criterion.model_dump(exclude={"name"}, exclude_defaults=True) if subject.criterion else {}
    stakes = {key: value for key, value in subject.stakes if value}
    return (task.settings() or {"candidates": task.candidates}) | known | stakes


def _named(criteria: Mapping[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """The criteria. A name that a council file would refuse, such as a whole sentence, becomes the instructions."""
    named = {}
    for number, (name, own) in enumerate(criteria.items(), start=1):
        try:
            TypeAdapter(Criteria).validate_python({name: None})
            named[name] = own
        except ValidationError:
            named[f"criterion_{number}"] = {"instructions": name} | own
    return named
