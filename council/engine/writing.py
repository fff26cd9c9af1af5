"""The turn of a model that writes its moves."""

from dataclasses import replace

from council.engine.judge import Judge
from council.engine.turn import Outcome, Turn, briefing, complete_fitting
from council.models.client import Client
from council.models.request import CallFailed, Request
from council.prompts.loader import Prompts
from council.protocols.moves import ANSWERING, Attempt
from council.protocols.parsing.objections import DECISION, read_objection
from council.protocols.parsing.open_answers import NONE_OF_THESE
from council.protocols.parsing.reasoning import without_reasoning
from council.protocols.parsing.replies import read_moves, states_a_view
from council.protocols.parsing.schemas import objection_schema
from council.protocols.records import Call

ROLES = ("system", "question", "propose", "respond", "repair")
_QUOTED_IN_REPAIR = 6000


def request_for(prompts: Prompts, turn: Turn, argument_length: int) -> Request:
    turn = _as_put_to_a_writer(turn)
    values = turn.values(argument_length)
    role = turn.prompt or ("propose" if not turn.moves and "propose" in turn.forces else "respond")
    private = briefing(prompts, turn.question, turn.role) if turn.role else None
    messages, shared = prompts.for_a_writer(role, turn.question, values, private)
    schema = prompts.schemas_for(role).turn(turn.question.labels, turn.forces, turn.targets)
    return Request(
        messages,
        turn.temperature,
        objection_schema() if role == "challenge" else schema,
        seed=turn.seed,
        round=turn.round,
        insists_on_temperature=prompts.is_first_version,
        images=turn.question.images,
        shared=shared,
    )


def _as_put_to_a_writer(turn: Turn) -> Turn:
    """A defender is asked only for an answer, from which its retractions follow. On an open question, any answer."""
    if turn.prompt != "defend":
        return turn
    question = turn.question.model_copy(update={"candidates": None}) if turn.may_add_an_answer else turn.question
    return replace(turn, question=question, forces=("propose",), targets={force: [] for force in turn.targets})


async def write_moves(client: Client, prompts: Prompts, judge: Judge | None, turn: Turn, outcome: Outcome) -> None:
    """Read the reply; failing that, ask once for a repair; failing that, let the helper model read it."""
    turn = _as_put_to_a_writer(turn)
    is_a_challenger = turn.prompt == "challenge"
    request, call = await complete_fitting(client, turn.moves, lambda length: request_for(prompts, turn, length))
    if _take(call, turn, outcome, prompts.is_first_version):
        return
    if call.cut_off:
        await client.forget(request)
        outcome.fail(client, turn.round, "truncated", "the reply was cut off before any move; raise `max_tokens`")
        return
    said = without_reasoning(call.reply)
    conversation = [
        *request.messages,
        {"role": "assistant", "content": said[-_QUOTED_IN_REPAIR:] or "(no reply)"},
        *prompts.ask(
            "repair_challenge" if is_a_challenger else "repair",
            turn.question,
            force=turn.answering_force,
            targets=turn.targets,
        ),
    ]
    repair = replace(request, messages=conversation, purpose="repair")
    try:
        if _take(await client.complete(repair), turn, outcome, prompts.is_first_version):
            return
    except CallFailed as failure:
        outcome.record(client, turn.round, failure, "asking for a repair")
    answer = None
    if judge and said:
        answer = await judge.read(said, DECISION if is_a_challenger else turn.question, turn.round, outcome)
    if answer is None:
        await client.forget(request)
        await client.forget(repair)
        outcome.fail(client, turn.round, "unparsed", f"no move could be read in {said!r:.120}")
    elif is_a_challenger:
        outcome.attempts = [Attempt(answer, target=turn.standing, argument=said)]
    else:
        outcome.attempts = [Attempt(turn.answering_force, answer, argument=said)]
        outcome.states_a_view |= turn.prompt == "defend"


def _take(call: Call, turn: Turn, outcome: Outcome, first_version: bool) -> bool:
    """Record a reply and its moves, and say whether they are enough."""
    outcome.calls.append(call)
    if turn.prompt == "challenge":
        objection = read_objection(call.reply, turn.standing, truncated=call.cut_off)
        outcome.attempts = [objection] if objection else []
        return objection is not None
    attempts = read_moves(call.reply, turn.question, turn.answering_forces, truncated=call.cut_off)
    if attempts is None:
        return False
    answers = [attempt for attempt in attempts if attempt.force in ANSWERING]
    if not first_version:
        # The referee would reject both of two openings, and leave the seat without one.
        if not turn.moves and len({attempt.answer for attempt in answers}) > 1:
            return False
        outcome.states_a_view = bool(turn.moves) and states_a_view(call.reply)
    if turn.prompt == "defend":
        attempts = answers
        outcome.states_a_view = True
    outcome.attempts = attempts
    if outcome.states_a_view:
        return any(_is_usable(attempt, turn) for attempt in answers)
    if not attempts:
        # A seat may pass in a debate, but not when it is asked only for its answer.
        return any(force not in ANSWERING for force in turn.forces)
    return any(_is_usable(attempt, turn) for attempt in attempts)


def _is_usable(attempt: Attempt, turn: Turn) -> bool:
    if attempt.force not in ANSWERING:
        return attempt.force in turn.targets and attempt.force in turn.forces
    any_answer_will_do = not turn.question.candidates or NONE_OF_THESE in turn.question.labels
    return attempt.answer is not None and (any_answer_will_do or attempt.answer in turn.question.labels)
