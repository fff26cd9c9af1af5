"""A fit vouches only for its own council, its own task and the seats that spoke."""

import json

import pytest

from council import Council, InputError, Trace, make_aggregator, report
from council.calibration.fit_tasks import task_mismatch, tasks_among
from council.protocols.tasks.open_answers import OpenAnswers
from examples.custom_rule import AccuracyWeighted
from tests.provider import honest, numbered, propose
from tests.traces import golds, voters
from tests.world import World, codes


@pytest.mark.parametrize("rule", ["auto", "bda-per-agent", "best-seat"])
@pytest.mark.parametrize("speaking", ["b", "ad", "abcd"])
def test_the_posterior_is_that_of_a_fit_for_the_seats_that_spoke(monkeypatch, tmp_path, rule, speaking):
    world = World(monkeypatch, tmp_path, a=0.9, b=0.85, c=0.8, d=0.8, e=0.95)
    whole = world.calibrated(aggregator=rule)
    alone = world.calibrated(aggregator=rule, seats=list(map(world.seat, speaking)), calibration="alone.json")
    world.accuracy |= {seat: None for seat in world.accuracy if seat not in speaking}
    for ours, theirs in zip(world.ask(whole, range(50, 56)), world.ask(alone, range(50, 56)), strict=True):
        assert (ours.posterior, ours.calibrated) == (pytest.approx(theirs.posterior), True)


def question(candidates):
    return Trace.from_votes(candidates, [{"a": next(iter(candidates))}])


OPTIONS = [{"A": f"x{n}", "B": f"y{n}"} for n in range(9)]
SPAM = {"spam": "unwanted mail", "ham": "wanted mail"}


@pytest.mark.parametrize(
    ("fitted_on", "asked", "covered"),
    [
        ([["pass", "fail"]] * 9, ["FAIL", "Pass"], True),
        ([["pass", "fail"]] * 9, ["yes", "no"], False),
        ([["pass", "fail"]] * 9, ["pass", "fail", "unsure"], False),
        ([["pass", "fail"]] * 9, OPTIONS[0], False),
        ([["yes", "no", "maybe"]] * 9, ["yes", "no"], True),
        ([["yes", "no"], ["spam", "ham"]] * 5, ["spam", "ham"], True),
        ([["yes", "no"], ["spam", "ham"]] * 5, ["yes", "ham"], False),
        (OPTIONS, {"A": "p", "B": "q", "C": "r"}, True),
        (OPTIONS, ["water", "oil"], True),
        (OPTIONS, {"toxic": "rude", "benign": "not rude"}, False),
        (OPTIONS, ["A", "B"], True),
        ([SPAM] * 9, ["toxic", "benign"], False),
        ([SPAM] * 9, ["Spam", "ham"], True),
        ([SPAM] * 9, SPAM | {"spam": "any mail that sells something"}, False),
        ([SPAM] * 9, OPTIONS[0], False),
        ([{"A": "supported", "B": "invented"}] * 9, OPTIONS[0], False),
        ([["是", "否"]] * 9, ["好", "坏"], False),
        (OPTIONS, ["pass", "fail"], False),
        ([["A", "B", "C"]] * 9, OPTIONS[0], True),
        ([list(options.values()) for options in OPTIONS], ["water", "oil"], True),
    ],
)
def test_which_questions_are_of_the_fits_task(fitted_on, asked, covered):
    known = tasks_among(list(map(question, fitted_on)), OpenAnswers())
    assert (task_mismatch(known, question(asked).task, OpenAnswers()) is None) == covered


def test_another_tasks_verdicts_are_not_calibrated_and_teach_nothing(world):
    council = world.calibrated()
    verdict = council.deliberate("Question number 7?", ["yes", "no", "spam"])
    council.feedback(verdict, "spam")
    assert (codes(verdict)[0], council.status().labels_in_use) == ("question_outside_fit", 25)


def test_golds_that_match_no_answer_are_refused_and_no_answer_is_lost(provider, write):
    council = Council.from_yaml(write("c.yaml", {"seats": [provider.seat("a", lambda r: propose(str(r.number + 2)))]}))
    rows = [{"question": f"Two more than number {n}?", "gold": f"{n} and 2 make {n + 2}"} for n in range(6)]
    with pytest.raises(InputError, match=r"6 of 6 gold answers .* '0 and 2 make 2' against \['2'\]"):
        council.calibrate(rows)
    provider.requests.clear()
    council.calibrate([row | {"gold": row["gold"][-1]} for row in rows])
    assert (provider.requests, council.status().calibrated) == ([], True)


def test_a_fit_that_names_no_council_vouches_for_none(world, tmp_path):
    assert "own games" in world.calibrated().fit.origin
    path = tmp_path / "c.fit.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"setup": None}))
    assert codes(world.ask(world.council(), 1)[0]) == ["unknown_origin"]


def test_one_bad_reply_in_calibration_is_not_every_verdicts_concern(provider):
    seat = provider.seat("a", lambda request: "Hmm." if request.number == 3 else honest(request))
    council = Council(seats=[seat, provider.seat("b", honest)], protocol={"rounds": 1})
    assert codes(council.calibrate(numbered(20))) == ["calibration_failures"]
    assert council.deliberate("Question number 101?", ["yes", "no"]).warnings == []


@pytest.mark.parametrize("rule", [make_aggregator("auto"), make_aggregator("stacking"), AccuracyWeighted()])
def test_a_rule_that_comes_fitted_is_said_to_be(provider, rule):
    traces = voters([0.9], 30)
    council = Council(seats=[provider.seat("s0", propose("c0"))], aggregator=rule.fit(traces, golds(traces)))
    verdict = council.deliberate("Well?", ["c0", "c1"])
    assert (verdict.calibrated, codes(verdict)) == (False, ["unknown_origin"])


def test_the_report_asks_the_same_question():
    traces = voters([0.8] * 3, 40)
    two_golds = [*traces[:2], *(trace.blinded() for trace in traces[2:])]
    html = report(two_golds).html
    assert ("the confidence is not calibrated" in html, "a fit needs at least 5" in html) == (True, True)
    assert "is not calibrated" not in report(traces, arms=["auto"]).html


def test_a_fit_that_saw_one_class_does_not_vouch_against_the_seats(world):
    council = world.council()
    council.calibrate([row for row in world.labelled(60) if row["gold"] == "yes"])
    world.accuracy = dict.fromkeys("abc", 1)
    assert [world.ask(council, world.fresh(1, gold))[0].calibrated for gold in ("yes", "no")] == [True, False]


def test_one_question_listed_again_and_again_is_one_label(world):
    council = world.council()
    council.calibrate([row | {"id": f"{row['id']}-{copy}"} for row in world.labelled(2) for copy in range(13)])
    assert (council.status().labels, council.status().calibrated) == (2, False)
    assert "24 of 26 calibration questions repeat another" in council.fit.warnings[0]
