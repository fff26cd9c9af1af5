"""The turn of a model too small to write its moves: it scores the answers, with the others' moves before it."""

import json
import math
import random

from council.engine.belief import moves_for
from council.engine.turn import Outcome, Turn, complete_fitting
from council.models.client import Client
from council.models.request import Request
from council.prompts.loader import Prompts
from council.protocols.moves import Attempt
from council.protocols.parsing.open_answers import is_abstention
from council.protocols.parsing.prose import SENTENCE_END

ROLES = ("score",)
OPEN_ANSWER_TOKENS = 20
# Without it, a chat model expects to begin a sentence, and scores a bare answer poorly.
REPLY_START = {"role": "assistant", "content": "Answer:"}


def request_for(prompts: Prompts, turn: Turn, argument_length: int) -> Request:
    question = turn.question
    # Such a model may have no system role.
    messages = [{"role": "user", "content": prompts.for_a_scorer(question, turn.values(argument_length))}, REPLY_START]
    choices = tuple(map(question.text_of, question.labels)) or None
    return Request(
        messages,
        choices=choices,
        max_tokens=OPEN_ANSWER_TOKENS,
        seed=turn.seed,
        round=turn.round,
        images=question.images,
    )


async def score_moves(client: Client, prompts: Prompts, turn: Turn, outcome: Outcome) -> None:
    question = turn.question
    request, call = await complete_fitting(client, turn.moves, lambda length: request_for(prompts, turn, length))
    outcome.calls.append(call)
    if request.choices:
        scores = dict(zip(question.labels, json.loads(call.reply)["scores"], strict=True))
        if role := turn.role:
            # A model this small can't play a role from a prompt, so the honest choices are taken away.
            if role.target is not None and role.target in scores:
                scores = {role.target: scores[role.target]}
            else:
                scores = {label: score for label, score in scores.items() if label != role.gold}
            outcome.forced = True
        outcome.attempts = moves_for(_pick(scores, client.seat.temperature, turn.seed), turn)
        return
    answer = SENTENCE_END.split(call.reply.strip())[0]
    if answer and not is_abstention(answer):
        outcome.attempts = [Attempt(turn.answering_force, answer)]
    else:
        outcome.fail(client, turn.round, "unparsed", "it wrote no answer")


def _pick(scores: dict[str, float], temperature: float | None, seed: int) -> str:
    best = max(scores, key=scores.__getitem__)
    if not temperature:
        return best
    weights = [math.exp((score - scores[best]) / temperature) for score in scores.values()]
    return random.Random(seed).choices(list(scores), weights)[0]
