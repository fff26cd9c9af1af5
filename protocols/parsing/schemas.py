"""The JSON schemas that ask a model for a structured reply.

A model writes the fields in a schema's order, so its reasons come before what it commits to. Providers compile and
cache each new schema, and some limit how many they take a minute, so a council has only a few.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from council.protocols.moves import ANSWERING, Force

Schema = dict[str, Any]
Targets = Mapping[Force, Sequence[str]]


def answer_schema(labels: Sequence[str] = ()) -> Schema:
    """The schema of an argument and then an answer: one of the labels, or any text if there are none."""
    return _strict_object({"argument": _text(), "answer": _text(labels)})


def objection_schema() -> Schema:
    """The schema of a seat that gives no answer, and may only challenge or concede."""
    return _strict_object({"objection": _text(), "assessment": _text(), "decision": _text(["challenge", "concede"])})


class Schemas:
    """A council's three schemas: an answer from its `labels`, any other answer, and a debate turn among `seats`.

    Schemas that criteria have `shared` name no candidate and no move: providers put the schema before the messages, so
    one that differed would keep their caches from serving the row.
    """

    def __init__(self, labels: Sequence[str] = (), seats: int = 1, shared: bool = False) -> None:
        self._shared = shared
        self._seats = seats
        self._labels = tuple(labels) or ("yes", "no")
        challenge = _strict_object({"target": _text(), "argument": _text()})
        # Without a limit, a small model may repeat its moves until it runs out of tokens.
        challenges = {"type": "array", "items": challenge, "maxItems": seats}
        # Given a free choice of moves, a small model picks nearly at random. So it is asked only for what its answer
        # doesn't imply, and its concessions and retractions follow from that.
        self._debate = _strict_object({"assessment": _text(), "answer": _text(), "challenges": challenges})

    def answer(self, labels: Sequence[str]) -> Schema:
        return answer_schema(self._labels if set(labels) == set(self._labels) and not self._shared else ())

    def turn(self, labels: Sequence[str], forces: Sequence[Force], targets: Targets) -> Schema:
        return self._debate if any(targets.values()) else self.answer(labels)

    def reading(self, labels: Sequence[str]) -> Schema:
        """The schema for the judge's reading of a reply, in which it must be able to name no answer."""
        return answer_schema()

    def grouping(self) -> Schema:
        return answer_schema()


class FirstSchemas(Schemas):
    """The schemas of version 1 of the prompts, which older fits were calibrated on: one a turn, answer first."""

    def turn(self, labels: Sequence[str], forces: Sequence[Force], targets: Targets) -> Schema:
        variants = []
        for force in forces:
            fields = {"force": _text([force])}
            if force in ANSWERING:
                fields["answer"] = _text(() if self._shared else labels)
            elif self._shared or targets.get(force):
                fields["target"] = _text(() if self._shared else targets[force])
            else:
                continue
            if force in ("propose", "challenge"):
                fields["argument"] = _text()
            variants.append(_strict_object(fields))
        # One answer, and one reply to each target.
        max_moves = 1 + len({target for ids in targets.values() for target in ids})
        if self._shared and len(variants) > 1:
            max_moves = 1 + 2 * self._seats
        items = variants[0] if len(variants) == 1 else {"anyOf": variants}
        return _strict_object({"moves": {"type": "array", "items": items, "minItems": 1, "maxItems": max_moves}})

    def reading(self, labels: Sequence[str]) -> Schema:
        return _strict_object({"answer": {"anyOf": [_text(labels), {"type": "null"}]}})

    def grouping(self) -> Schema:
        return _strict_object({"groups": {"type": "array", "items": {"type": "array", "items": {"type": "integer"}}}})


def _text(choices: Sequence[str] = ()) -> Schema:
    return {"type": "string", "enum": list(choices)} if choices else {"type": "string"}


def _strict_object(fields: dict[str, Schema]) -> Schema:
    """An object that has all of these fields and no others."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
