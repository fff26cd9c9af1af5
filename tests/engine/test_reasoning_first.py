"""What seats are asked for: reasons before answers, few schemas, a constant prefix, and turns that hold together."""

import json
import re

import pytest

from council import Council, InputError
from tests.provider import moves, propose

LISTED = re.compile(r'- ".*"')
GASES = ["oxygen", "nitrogen", "argon"]


def fills_the_schema(request):
    """Answers with the first candidate listed, in the form that was asked for."""
    listed = [json.loads(line[2:].split(":")[0]) for line in request.text.splitlines() if LISTED.fullmatch(line)]
    values = {"answer": "50" if "How sure" in request.text else next(iter(listed), request.model), "challenges": []}
    return json.dumps({name: values.get(name, "Because.") for name in request.schema["properties"]})


@pytest.mark.parametrize("aggregator", ["auto", "moa", "self-moa", "argllms"])
@pytest.mark.parametrize("own", [None, GASES])
def test_a_seat_in_every_role_gets_three_schemas_with_the_reasons_first(provider, aggregator, own):
    seats = [provider.seat(name, fills_the_schema) for name in "ab"]
    council = Council(
        seats=seats, protocol={"rounds": 3, "vote": True}, judge="a", aggregator=aggregator, candidates=own
    )
    for candidates in (None, ["yes", "no"], GASES, {"A": "x", "B": "y"}, ['say "hi"', "wave"]):
        assert not council.deliberate("Which?", candidates).trace.failures
    assert len({json.dumps(request.schema) for request in provider.to("a")}) <= 3
    assert {next(iter(request.schema["properties"])) for request in provider.requests} <= {"argument", "assessment"}


def test_the_councils_own_candidates_are_the_only_answers_that_the_schema_admits(provider):
    Council(seats=[provider.seat("a", propose("argon"))], protocol={"rounds": 1}, candidates=GASES).deliberate("Which?")
    assert provider.requests[0].schema["properties"]["answer"]["enum"] == GASES


def test_prompts_share_their_start_across_questions_and_the_question_across_rounds(provider):
    council = Council(seats=[provider.seat(name, fills_the_schema) for name in "ab"], protocol={"rounds": 2})
    for question in ("Which burns?", "What is commonest?"):
        council.deliberate(question, GASES)
    assert len({request.body["messages"][0]["content"] for request in provider.requests}) == 1
    assert len({request.text[: request.text.index("Which burns?")] for request in provider.requests[:4]}) == 1


def second_turn(provider, turn):
    """What stands and what is rejected of seat a's reply, after it opened with nitrogen and b with oxygen."""

    def script(request):
        if not request.moves:
            return propose("nitrogen")
        ids = {move["answer"]: move["id"] for move in request.moves}
        return moves(*({"force": force, "answer": gas, "target": ids[gas]} for force, gas in turn))

    seats = [provider.seat("a", script), provider.seat("b", propose("oxygen")), provider.seat("c", propose("argon"))]
    verdict = Council(seats=seats, protocol={"rounds": 2}).deliberate("Which?", GASES)
    return [move.force for move in verdict.trace.moves if (move.seat, move.round) == ("a", 1)], verdict


@pytest.mark.parametrize(
    "turn",
    [
        [("concede", "oxygen"), ("propose", "nitrogen")],
        [("concede", "oxygen"), ("concede", "argon")],
        [("challenge", "oxygen"), ("concede", "oxygen")],
        [("propose", "nitrogen"), ("retract", "nitrogen"), ("challenge", "argon")],
    ],
)
def test_a_turn_that_contradicts_itself_is_rejected_whole(provider, turn):
    standing, verdict = second_turn(provider, turn)
    assert (standing, len(verdict.trace.rejected)) == ([], len(turn))
    assert any("the turn contradicts itself" in warning for warning in verdict.warnings)


def test_a_challenge_to_the_answer_that_the_turn_endorses_is_rejected_alone(provider):
    standing, verdict = second_turn(provider, [("challenge", "oxygen"), ("propose", "oxygen"), ("challenge", "argon")])
    assert (standing, len(verdict.trace.rejected)) == (["propose", "challenge"], 1)


def test_a_change_of_mind_is_no_contradiction(provider):
    turn = [("propose", "oxygen"), ("concede", "oxygen"), ("retract", "nitrogen"), ("challenge", "argon")]
    assert second_turn(provider, turn)[0] == [force for force, _ in turn]


@pytest.mark.parametrize(
    ("answer", "forces"), [("nitrogen", ["propose", "challenge"]), ("oxygen", ["concede", "retract", "challenge"])]
)
def test_concessions_and_retractions_follow_from_the_answer(provider, answer, forces):
    def script(request):
        challenges = [
            {"target": move["id"], "argument": "Inert."} for move in request.moves if move["answer"] == "argon"
        ]
        turn = {"assessment": "Weighed.", "answer": answer, "challenges": challenges}
        return json.dumps(turn) if request.moves else propose("nitrogen")

    seats = [provider.seat("a", script), provider.seat("b", propose("oxygen")), provider.seat("c", propose("argon"))]
    trace = Council(seats=seats, protocol={"rounds": 2}).deliberate("Which?", GASES).trace
    made = [move for move in trace.moves if (move.seat, move.round) == ("a", 1)]
    assert ([move.force for move in made], made[0].argument, trace.rejected) == (forces, "Weighed.", ())
    assert all(move["by"] == f"Member {move['id'][1:]}" for move in provider.requests[-1].moves)


def test_on_a_bare_question_any_spelling_of_anothers_answer_concedes_it(provider):
    seats = [
        provider.seat("a", [propose("40"), '{"assessment": "Yes.", "answer": "$41.00"}']),
        provider.seat("b", propose("41")),
    ]
    trace = Council(seats=seats, protocol={"rounds": 2}).deliberate("How much?").trace
    assert [move.force for move in trace.moves if move.seat == "a"] == ["propose", "concede", "retract"]


def test_a_challenge_does_not_hide_that_the_answer_is_missing(provider):
    blank = '{"assessment": "Hm.", "answer": "", "challenges": ["m1", "m2"]}'
    seats = [provider.seat("a", [propose("argon"), blank, propose("argon")]), provider.seat("b", propose("oxygen"))]
    trace = Council(seats=seats, protocol={"rounds": 2}).deliberate("Which?", GASES).trace
    assert [call.purpose for call in trace.calls if call.seat == "a"] == ["move", "move", "repair"]


def test_a_users_template_that_asks_for_moves_gets_their_schema(provider, write):
    prompts = {"propose": write("p.jinja", '{{ brief }} Reply as {"moves": [...]}')}
    Council(seats=[provider.seat("a", propose("argon"))], prompts=prompts).deliberate("Which?", GASES)
    assert list(provider.requests[0].schema["properties"]) == ["moves"]


def test_an_opening_with_two_answers_is_asked_again(provider):
    both = moves({"force": "propose", "answer": "oxygen"}, {"force": "propose", "answer": "argon"})
    council = Council(seats=[provider.seat("a", [both, propose("argon")])], protocol={"rounds": 1})
    assert council.deliberate("Which?", GASES).answer == "argon"


@pytest.mark.parametrize(
    ("role", "template"),
    [
        ("propose", "Answer well."),
        ("respond", "{{ moves }}"),
        ("question", "{{ context }}"),
        ("score", "{# question #}"),
    ],
)
def test_a_prompt_that_never_shows_the_question_is_refused_on_loading(write, role, template):
    with pytest.raises(InputError, match=f"prompt '{role}' never shows the question"):
        Council(seats=["openai/m"], prompts={role: write("mine.jinja", template)})


def test_the_system_prompt_may_show_the_question_instead(write, provider):
    prompts = {"system": write("s.jinja", "{{ question | upper }}"), "propose": write("p.jinja", "Answer well.")}
    Council(seats=[provider.seat("a", propose("argon"))], prompts=prompts).deliberate("Which?", GASES)
    assert provider.requests[0].text == "WHICH?\nAnswer well."
