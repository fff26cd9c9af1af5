"""Argumentative LLMs (Freedman et al. 2025), built from the published formulas."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field

from council.aggregators.base import leaders
from council.aggregators.llm.base import Completer, Decision, LLMAggregator, ModelSpec
from council.aggregators.llm.semantics import SEMANTICS
from council.base.concurrency import together
from council.base.settings import checked
from council.protocols.labels import label_key
from council.protocols.parsing.prose import without_reasoning
from council.protocols.parsing.replies import as_text, json_values, strict_object
from council.protocols.trace import Trace

_AFFIRMATIVE = ("yes", "true", "valid")
_DECLINED = ("", "n/a", "na", "none", "null")
_ARGUMENT = strict_object({"argument": {"type": "string"}})
_SCORE = strict_object({"score": {"type": "integer", "enum": list(range(0, 101, 5))}})

Node = dict[str, Any]


class ArgLLMs(LLMAggregator):
    """`writer` argues for and against a claim, `model` scores each argument, and a gradual semantics weighs the tree.

    With two candidates, the claim is the affirmative one (else the first), and holds if its strength is above 0.5.
    With more, each candidate has a tree, and the strengths are normalised. It doesn't read the council.
    """

    name = "argllms"
    rounds_read = 0

    @checked
    def __init__(
        self,
        *,
        model: ModelSpec = None,
        writer: ModelSpec = None,
        depth: Annotated[int, Field(ge=1, le=3)] = 1,
        breadth: Annotated[int, Field(ge=1, le=3)] = 1,
        base_score: Literal["neutral", "estimated"] | Annotated[float, Field(ge=0, le=1)] = "neutral",
        semantics: Literal["df-quad", "quadratic-energy", "euler"] = "df-quad",
        temperature: Annotated[float, Field(ge=0, le=2)] = 0.7,
    ) -> None:
        self.model = model
        self.writer = writer
        self._depth = depth
        self._breadth = breadth
        self._base_score = 0.5 if base_score == "neutral" else base_score
        self._strength = SEMANTICS[semantics]
        self._temperature = temperature

    async def decide(self, trace: Trace, complete: Completer) -> Decision:
        claims = list(trace.labels)
        if len(claims) == 2:
            claims = [next((label for label in claims if label_key(label) in _AFFIRMATIVE), claims[0])]
        trees = dict(zip(claims, await together(self._tree(trace, label, complete) for label in claims), strict=True))
        details = {"trees": trees}
        if all(child.get("failed") for tree in trees.values() for child in tree["supporters"] + tree["attackers"]):
            return Decision(None, details=details)
        strengths = {label: float(tree["strength"]) for label, tree in trees.items()}
        if len(claims) == 1:
            ((claim, strength),) = strengths.items()
            posterior = {label: strength if label == claim else 1 - strength for label in trace.labels}
            answer = next(label for label in trace.labels if (label == claim) == (strength > 0.5))
            return Decision(answer, posterior, details)
        total = sum(strengths.values())
        posterior = {label: strength / total if total else 1 / len(claims) for label, strength in strengths.items()}
        return Decision(leaders(posterior)[0], posterior, details)

    async def _tree(self, trace: Trace, label: str, complete: Completer) -> Node:
        claim = f"The right answer is: {trace.text_of(label)}"
        base = await _score(complete, label, claim, None, None) if self._base_score == "estimated" else self._base_score
        return await self._grown(complete, label, claim, 0.5 if base is None else float(base), self._depth)

    async def _grown(self, complete: Completer, path: str, text: str, base: float, depth: int) -> Node:
        sides = [side for side in ("support", "attack") for _ in range(self._breadth if depth else 0)]
        children = await together(
            self._child(complete, f"{path}/{n}", text, side, depth) for n, side in enumerate(sides)
        )
        supporters, attackers = children[: self._breadth], children[self._breadth :]
        strength = self._strength(base, [x["strength"] for x in supporters], [x["strength"] for x in attackers])
        return {
            "text": text,
            "base_score": base,
            "strength": strength,
            "supporters": supporters,
            "attackers": attackers,
        }

    async def _child(self, complete: Completer, path: str, parent: str, side: str, depth: int) -> Node:
        reply = await complete("writer", "argue", path, _ARGUMENT, self._temperature, statement=parent, side=side)
        text = as_text(str(_field(reply[0], "argument") or "")) if reply else ""
        if reply and text.lower().rstrip(".") in _DECLINED:
            return await self._grown(complete, path, "", 0.0, 0)
        base = await _score(complete, path, text, parent, side) if reply else None
        if base is None:
            return await self._grown(complete, path, text, 0.0, 0) | {"failed": True}
        return await self._grown(complete, path, text, base, depth - 1)


def _field(reply: str, key: str) -> Any:
    """A field of the reply's JSON, or the whole reply if it is prose."""
    found = (value[key] for value in json_values(reply) if isinstance(value, dict) and key in value)
    return next(found, without_reasoning(reply))


async def _score(complete: Completer, path: str, text: str, parent: str | None, side: str | None) -> float | None:
    reply = await complete("model", "weigh", path, _SCORE, 0, statement=text, parent=parent, side=side)
    if reply is None:
        return None
    numbers = re.findall(r"-?\d+(?:\.\d+)?", re.sub(r"(?:/|out of) ?100", "", str(_field(reply[0], "score"))))
    if len(numbers) != 1 or not 0 <= float(numbers[0]) <= 100:
        await complete.unreadable("model", reply[0])
        return None
    score = float(numbers[0])
    return score if "." in numbers[0] and score <= 1 else score / 100
