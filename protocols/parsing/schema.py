"""The JSON schemas that ask a model for a structured reply."""

from collections.abc import Mapping, Sequence
from typing import Any

from council.protocols.moves import ANSWERING, Force


def reply_schema(
    labels: Sequence[str], forces: Sequence[Force], targets: Mapping[Force, Sequence[str]]
) -> dict[str, Any]:
    """A strict schema that admits only the forces, answers and targets that are legal this turn."""
    variants = []
    for force in forces:
        fields: dict[str, Any] = {"force": {"type": "string", "enum": [force]}}
        if force in ANSWERING:
            fields["answer"] = answer_schema(labels)
        elif targets.get(force):
            fields["target"] = {"type": "string", "enum": list(targets[force])}
        else:
            continue
        if force in ("propose", "challenge"):
            fields["argument"] = {"type": "string"}
        variants.append(strict_object(fields))
    # One answer, and one reply to each target.
    max_moves = 1 + len({target for ids in targets.values() for target in ids})
    items = variants[0] if len(variants) == 1 else {"anyOf": variants}
    return strict_object({"moves": {"type": "array", "items": items, "minItems": 1, "maxItems": max_moves}})


def answer_schema(labels: Sequence[str]) -> dict[str, Any]:
    """One of the labels, or any text if there are none."""
    if labels:
        return {"type": "string", "enum": list(labels)}
    return {"type": "string"}


def strict_object(fields: dict[str, Any]) -> dict[str, Any]:
    """An object that has all of these fields and no others."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
