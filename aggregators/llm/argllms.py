"""Argumentative LLMs (Freedman et al. 2025), built from the published formulas."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from council.aggregators.base import leaders
from council.aggregators.llm.base import Completer, LLMAggregator, LLMDecision, ModelSpec
from council.base.concurrency import together
from council.base.settings import checked
from council.protocols.labels import label_key
from council.protocols.parsing.json_text import encodable_text, json_fields
from council.protocols.parsing.reasoning import without_reasoning
from council.protocols.parsing.schemas import answer_schema
from council.protocols.trace import Trace

_AFFIRMATIVE = ("yes", "true", "valid")
_DECLINED = ("", "n/a", "na", "none", "null")
_SCORE = answer_schema([str(score) for score in range(0, 101, 5)])
# "85" or "-0.5"
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
# The scale in "85/100" or "85 out of 100".
_OUT_OF_100 = re.compile(r"(?:/|out of) ?100")

Node = dict[str, Any]


def df_quad(base: float, supporters: Sequence[float], attackers: Sequence[float]) -> float:
    balance = math.prod(1 - a for a in attackers) - math.prod(1 - s for s in supporters)
    return base + balance * (1 - base if balance > 0 else base)


def quadratic_energy(base: float, supporters: Sequence[float], attackers: Sequence[float]) -> float:
    energy = sum(supporters) - sum(attackers)
    pull = energy**2 / (1 + energy**2)
    return base + pull * (1 - base if energy > 0 else -base)


def euler(base: float, supporters: Sequence[float], attackers: Sequence[float]) -> float:
    return 1 - (1 - base**2) / (1 + base * math.exp(sum(supporters) - sum(attackers)))


#: Gradual semantics: an argument's strength from its base score and the strengths of its supporters and attackers.
SEMANTICS: dict[str, Callable[[float, Sequence[float], Sequence[float]], float]] = {
    "df-quad": df_quad,
    "quadratic-energy": quadratic_energy,
    "euler": euler,
}


class ArgLLMs(LLMAggregator):
    """`writer` argues for and against a claim, `model` scores each argument, and a gradual semantics weighs the tree.

    With two candidates, the claim is the affirmative one (else the first), and holds if its strength is above 0.5.
    With more, each candidate has a tree, and the strengths are normalised. It doesn't read the council.
    The confidence is a strength, not a probability. The trees are in the verdict's `details`.

    Source: Freedman et al. (2025). One tree for each of more than two candidates is ours.

    Args:
        model: The model that scores, as a seat's name, a model string or a seat's mapping. By default the council's
            judge, or else its first seat.
        writer: The model that argues, named in the same way. By default `model`.
        depth: How many levels of arguments grow under the claim, from 1 to 3. Default 1.
        breadth: How many supporters each node gets, and as many attackers, from 1 to 3. Default 1.
        base_score: The claim's strength before any argument: "neutral" (0.5, the default), "estimated" by `model`,
            or a number from 0 to 1.
        semantics: How strengths combine: "df-quad" (the default), "quadratic-energy" or "euler".
        temperature: The temperature at which `writer` argues. Default 0.7.

    Example:
        Outside a council, any async function can play the models. This one scores support 80, and attack 30.

        >>> import asyncio
        >>> from council import Trace, make_aggregator
        >>> async def complete(helper, role, sample, schema, temperature, *, side, **values):
        ...     scores = {"support": "80", "attack": "30"}
        ...     reply = "An argument." if helper == "writer" else scores[side]
        ...     return reply, False
        >>> trace = Trace(question="Is ice lighter than water?", candidates=["yes", "no"], seats=[])
        >>> decision = asyncio.run(make_aggregator("argllms").decide(trace, complete))
        >>> decision.answer, round(decision.posterior["yes"], 2)
        ('yes', 0.75)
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

    async def decide(self, trace: Trace, complete: Completer) -> LLMDecision:
        claims = list(trace.labels)
        if len(claims) == 2:
            affirmative = [label for label in claims if label_key(label) in _AFFIRMATIVE]
            claims = affirmative[:1] or claims[:1]
        grown = await together(self._tree(trace, label, complete) for label in claims)
        trees = dict(zip(claims, grown, strict=True))
        details = {"trees": trees}
        if all(child.get("failed") for tree in grown for child in tree["supporters"] + tree["attackers"]):
            return LLMDecision(None, details=details)
        strengths = {label: float(tree["strength"]) for label, tree in trees.items()}
        if len(claims) == 1:
            claim = claims[0]
            rival = next(label for label in trace.labels if label != claim)
            strength = strengths[claim]
            posterior = {label: strength if label == claim else 1 - strength for label in trace.labels}
            answer = claim if strength > 0.5 else rival
            return LLMDecision(answer, posterior, details)
        total = sum(strengths.values())
        posterior = {label: strength / total if total else 1 / len(claims) for label, strength in strengths.items()}
        return LLMDecision(leaders(posterior)[0], posterior, details)

    async def _tree(self, trace: Trace, label: str, complete: Completer) -> Node:
        claim = f"The right answer is: {trace.text_of(label)}"
        if self._base_score == "estimated":
            estimate = await _score(complete, label, claim, parent=None, side=None)
            base = 0.5 if estimate is None else estimate
        else:
            base = float(self._base_score)
        return await self._grown(complete, label, claim, base, self._depth)

    async def _grown(self, complete: Completer, path: str, text: str, base: float, depth: int) -> Node:
        breadth = self._breadth if depth else 0
        sides = ["support"] * breadth + ["attack"] * breadth
        children = await together(
            self._child(complete, f"{path}/{number}", text, side, depth) for number, side in enumerate(sides)
        )
        supporters = children[:breadth]
        attackers = children[breadth:]
        strength = self._strength(base, [x["strength"] for x in supporters], [x["strength"] for x in attackers])
        return {
            "text": text,
            "base_score": base,
            "strength": strength,
            "supporters": supporters,
            "attackers": attackers,
        }

    async def _child(self, complete: Completer, path: str, parent: str, side: str, depth: int) -> Node:
        schema = answer_schema(("yes", "no"))
        reply = await complete("writer", "argue", path, schema, self._temperature, statement=parent, side=side)
        text = ""
        if reply:
            text = encodable_text(str(_field(reply[0], "argument") or ""))
            if text.lower().rstrip(".") in _DECLINED or str(_field(reply[0], "answer")).lower() in ("no", "false"):
                return await self._grown(complete, path, "", base=0.0, depth=0)
            base = await _score(complete, path, text, parent, side)
            if base is not None:
                return await self._grown(complete, path, text, base, depth - 1)
        leaf = await self._grown(complete, path, text, base=0.0, depth=0)
        return leaf | {"failed": True}


def _field(reply: str, *keys: str) -> Any:
    """The first of these fields in the reply's JSON, or the whole reply if it is prose."""
    found = json_fields(reply, *keys)
    return found[0] if found else without_reasoning(reply)


async def _score(complete: Completer, path: str, text: str, parent: str | None, side: str | None) -> float | None:
    reply = await complete("model", "weigh", path, _SCORE, 0, statement=text, parent=parent, side=side)
    if reply is None:
        return None
    said = str(_field(reply[0], "score", "answer"))
    numbers = _NUMBER.findall(_OUT_OF_100.sub("", said))
    if len(numbers) != 1 or not 0 <= float(numbers[0]) <= 100:
        await complete.unreadable("model", reply[0])
        return None
    score = float(numbers[0])
    is_fraction = "." in numbers[0] and score <= 1
    return score if is_fraction else score / 100
