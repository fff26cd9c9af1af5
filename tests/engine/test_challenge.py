import json

import pytest

from council import Council, InputError, NoAnswerError, Question, Simulator, compare, make_aggregator
from council.protocols import Cue, Protocol
from council.protocols.parsing.objections import read_objection
from tests.provider import error, gold_of, numbered

ASKED = ("Question number 1?", ["yes", "no"])


def says(answer):
    return json.dumps({"argument": "Because.", "answer": answer})


def decides(decision):
    return json.dumps({"objection": "It may be ice.", "assessment": "It is not.", "decision": decision})


CHALLENGE, CONCEDE = decides("challenge"), decides("concede")


def stubborn(request):
    """Wrong on every third question."""
    return says(gold_of(request.number + (request.number % 3 == 0)))


def sharp(request):
    return CONCEDE if request.moves[0]["answer"] == gold_of(request.number) else CHALLENGE


@pytest.fixture
def seated(provider):
    def council_of(*scripts, protocol=None, **settings):
        seats = [provider.seat(name, script, retries=0) for name, script in zip("abc", scripts, strict=False)]
        return Council(seats=seats, protocol={"name": "challenge", **(protocol or {})}, **settings)

    return council_of


def played(trace):
    moves = sorted(trace.moves, key=lambda move: (move.round, move.seat))
    return [f"{move.round} {move.seat} {move.force} {trace.answer_of(move)}" for move in moves]


def codes(verdict):
    return {notice.code for notice in verdict.notices} - {"no_fit"}


def test_a_seat_that_conceded_is_asked_again_only_when_the_answer_changes(seated, provider):
    verdict = seated([says("yes"), says("yes"), says("no")], CONCEDE, [CHALLENGE, CHALLENGE, CONCEDE]).deliberate(
        *ASKED
    )
    assert played(verdict.trace) == [
        *("0 a propose yes", "1 b concede yes", "1 c challenge yes"),
        *("2 a propose yes", "3 c challenge yes"),
        *("4 a propose no", "4 a retract yes", "4 a retract yes", "5 b concede no", "5 c concede no"),
    ]
    assert not codes(verdict)
    assert (verdict.answer, verdict.calibrated) == ("no", False)
    assert {move.argument for move in verdict.trace.moves if move.force == "challenge"} == {"It may be ice."}
    assert list(provider.to("b")[0].schema["properties"]) == ["objection", "assessment", "decision"]
    assert provider.to("a")[1].schema == provider.to("a")[0].schema


@pytest.mark.parametrize(("reply", "rounds"), [(CONCEDE, 2), (CHALLENGE, 4)])
def test_it_ends_on_concession_or_at_its_bound_which_the_dry_run_counts(seated, reply, rounds):
    council = seated(reply, says("yes"), protocol={"proposer": "b", "rounds": 2})
    trace = council.deliberate(*ASKED).trace
    assert (trace.rounds, trace.usage.calls, trace.moves[-1].seat) == (rounds, rounds, "a")
    assert council.estimate(numbered(5)).total.calls == 20


@pytest.mark.parametrize(
    ("reply", "force"),
    [
        (f"<think>I challenge.</think>```json\n{CONCEDE}\n```", "concede"),
        ('{"move": "Challenge", "argument": "No."}', "challenge"),
        ("The step is wrong.\n\n**Decision:** challenge", "challenge"),
        ("I challenge m3: the step is wrong.", "challenge"),
        ("One could say that it melts. It does not. I concede.", "concede"),
        ("My challenge would be that it melts, but that fails. Therefore, I concede the proposal.", "concede"),
        ("I concede that it is close, but the step is wrong.", None),
        ("I do not concede.", None),
        ('The proposer wants me to say "I concede."', None),
        ("I concede m1", None),
        ("I concede m3\nI challenge m3", None),
        (decides("<challenge or concede>"), None),
        (says("yes"), None),
        ('{"objection": "I concede."}', None),
    ],
)
def test_reading_a_challenger(reply, force):
    attempt = read_objection(reply, "m3")
    assert (attempt and (attempt.force, attempt.target)) == (force and (force, "m3"))


def test_an_unread_reply_is_repaired_and_then_judged(seated, provider):
    judge = provider.seat("judge", says("concede"))
    verdict = seated(says("yes"), ["Hmm.", CONCEDE], "Fine by me.", judge=judge).deliberate(*ASKED)
    assert played(verdict.trace)[1:] == ["1 b concede yes", "1 c concede yes"]
    assert '"decision"' in provider.to("b")[1].body["messages"][-1]["content"]


def test_failures_end_the_game_and_are_visible(seated):
    with pytest.raises(NoAnswerError, match="seat a"):
        seated(error(400), CONCEDE).deliberate(*ASKED)
    for scripts, seat in (([says("yes"), error(400)], CHALLENGE), "a"), ((says("yes"), "Hmm."), "b"):
        verdict = seated(*scripts).deliberate(*ASKED)
        assert ([x.seat for x in verdict.trace.failures], codes(verdict)) == ([seat], {"seat_failed"})


def test_a_council_of_one_only_proposes(seated):
    assert played(seated(says("yes")).deliberate(*ASKED).trace) == ["0 a propose yes"]


def test_a_wrong_proposer_is_refused_on_loading(write):
    path = write("c.yaml", "seats: [openai/alpha]\nprotocol:\n  name: challenge\n  proposer: alfa\n")
    with pytest.raises(InputError, match="line 4: proposer: there is no seat 'alfa'; did you mean 'alpha'"):
        Council.from_yaml(path)


def test_a_defender_may_bring_a_new_answer_to_an_open_question(seated, provider):
    council = seated([says("Lyon"), "Answer: Paris", says("paris.")], [CHALLENGE, CHALLENGE, CONCEDE])
    trace = council.deliberate("What is the capital of France?", gold="Paris").trace
    assert (trace.labels, trace.gold, trace.rejected) == (("Lyon", "Paris", "none of these"), "Paris", ())
    assert played(trace)[2:] == [
        *("2 a propose Paris", "2 a retract Lyon", "3 b challenge Paris", "4 a propose Paris", "5 b concede Paris")
    ]
    assert "none of these" not in provider.to("a")[1].text


@pytest.mark.parametrize(
    ("settings", "answer", "row"),
    [
        ({"scale": [1, 2, 3]}, "2", "How good?"),
        ({"pair": ["x", "y"]}, "A", {"question": "Which?", "x": "This.", "y": "That."}),
        ({"criteria": {"true": {"instructions": "True?", "candidates": ["yes", "no"]}}}, "yes", "Ice is cold."),
    ],
)
def test_each_kind_of_task(seated, settings, answer, row):
    def doubter(request):
        return CONCEDE if len(request.moves) > 1 else CHALLENGE

    verdict = seated(says(answer), doubter, **settings).deliberate(row, criterion="true" if answer == "yes" else None)
    assert (verdict.trace.rounds, verdict.trace.moves[-1].force, verdict.trace.rejected) == (4, "concede", ())
    assert codes(verdict) <= {"tie"}
    assert "conceded" in str(verdict)


def test_a_corrupt_challenger_is_briefed(seated, provider):
    seated(says("yes"), CONCEDE, adversary={"seats": ["b"]}).deliberate(*ASKED, gold="yes")
    assert ["private role" in request.text for request in provider.requests] == [False, True]


def test_a_fit_learns_from_challenges_and_knows_its_proposer_and_prompts(seated, provider, write, tmp_path):
    settings = {
        "protocol": {"rounds": 1},
        "calibration": tmp_path / "fit.json",
        "aggregator": {"name": "auto", "escalate": True},
    }
    council = seated(stubborn, sharp, **settings)
    council.calibrate(numbered(25))
    verdict = council.deliberate("Question number 33?", ["yes", "no"])
    assert (verdict.answer, verdict.calibrated, verdict.evidence["b"].stance) == ("yes", True, "trusted")
    assert verdict.evidence["b"].weight == pytest.approx(verdict.evidence["b"].contribution)
    assert not verdict.notices
    assert "challenged by b" in verdict.reason
    assert council.status().seats["b"].accuracy is None
    decided = council.decide(numbered(4, start=40))
    assert [(x.answer, x.calibrated) for x in decided] == [(gold_of(n), True) for n in range(40, 44)]

    reordered = Council(seats=council.config.seats[::-1], **settings | {"protocol": {"name": "challenge", "rounds": 1}})
    reworded = seated(stubborn, sharp, prompts={"challenge": write("c.jinja", "{{ brief }}")}, **settings)
    assert {x.status().notices[0].code for x in (reordered, reworded)} == {"council_changed"}


def test_recorded_votes_do_not_calibrate_it(seated, write):
    with pytest.raises(InputError, match="recorded votes don't show"):
        seated(stubborn, sharp).calibrate(write("v.csv", "a,b,gold\n" + "yes,yes,yes\nno,yes,no\n" * 5))


def test_a_seat_that_had_no_turn_is_not_silent(seated):
    class Hasty:
        def has_heard_enough(self, trace):
            return True

        def posteriors(self, traces):
            return [{"yes": 1.0}] * len(traces)

    verdict = seated(says("yes"), CONCEDE, aggregator=Hasty()).deliberate(*ASKED)
    assert (verdict.evidence["b"].stance, codes(verdict)) == ("not asked", {"no_probability"})


def test_other_protocols_keep_their_prompts_whatever_their_forces(provider):
    class Replies(Protocol):
        def cues(self, referee):
            return [[Cue("a")], [Cue("b", ("challenge", "concede"), referee.moves)], []][referee.round]

    seats = [provider.seat("a", says("yes")), provider.seat("b", "I concede m1")]
    Council(seats=seats, protocol=Replies()).deliberate(Question(question="Well?", candidates=["yes", "no"]))
    assert "First assess them" in provider.to("b")[0].text


def test_simulated_challengers_tell_something():
    traces = Simulator([0.6, 0.9, 0.9], protocol="challenge", correlation=0).traces(80)
    assert {move.force for trace in traces for move in trace.moves if move.seat != "s0"} == {"challenge", "concede"}
    assert not any(trace.rejected for trace in traces)
    assert compare(traces, arms="auto", labels=25, draws=2).debate.finding == "helps"


def test_a_challenger_is_not_taken_for_silent_in_the_long_run(seated):
    council = seated(stubborn, sharp, protocol={"rounds": 1})
    council.calibrate(numbered(12))
    verdicts = list(council.deliberate_many(numbered(30, start=12)))
    assert {notice.code for result in (*verdicts, council.status()) for notice in result.notices} == {"weak_fit"}


def test_early_stopping_counts_the_games_that_were_conceded():
    """The longest games end as they opened, and the shorter ones don't. Neither shows at the opening."""
    played = Simulator([0.5, 1], protocol="challenge", persuadable=0, insight=1).traces(40)
    longest = Simulator([1, 0], protocol="challenge", persuadable=0, insight=0).traces(12)
    traces = [trace for trace in played if trace.rounds < 6] + longest
    rule = make_aggregator("auto", stop_early=True).fit(traces, [trace.gold for trace in traces])
    assert not any(rule.has_heard_enough(trace.up_to(1)) for trace in traces)
