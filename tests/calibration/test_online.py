import sqlite3
from functools import partial

import numpy as np
import pytest

from council import Council, InputError, make_aggregator
from council.aggregators.base import fitted
from council.calibration.risk import RiskController
from council.config.stakes import Stakes
from tests.provider import gold_of, honest, liar, numbered
from tests.traces import voters


@pytest.fixture
def config(provider, write):
    seats = [provider.seat(name, honest) for name in "abc"]
    path = write("c.yaml", {"seats": seats, "protocol": {"rounds": 1}, "candidates": ["yes", "no"]})
    Council.from_yaml(path).calibrate(write("l.jsonl", numbered(25)))
    return path


def ask(council, number):
    return council.deliberate(f"Question number {number}?")


def test_an_alarm_and_the_recovery_survive_restarts(config, provider, cli):
    provider.scripts["model-a"] = provider.scripts["model-b"] = [liar]
    one, other = Council.from_yaml(config), Council.from_yaml(config)
    verdicts = {number: ask(one if number % 2 else other, number) for number in range(100, 126)}
    assert (verdicts[100].calibrated, verdicts[125].calibrated) == (True, False)
    assert "drift alarm" in ask(Council.from_yaml(config), 200).warnings[0]
    assert "drift alarm" in ask(one, 201).warnings[0]
    alarms = [alarm for number in range(100, 125) for alarm in one.feedback(verdicts[number], gold_of(number))]
    assert alarms[-1].seats == ("a", "b")
    assert cli("feedback", config, verdicts[125].id, "Yes").out == "Learned.\n"
    for council in (
        other,
        Council.from_yaml(config),
        Council.from_yaml(config, aggregator={"name": "auto", "stop_early": True}),
    ):
        verdict = ask(council, 301)
        assert (verdict.answer, verdict.calibrated, verdict.evidence["a"].stance) == ("yes", True, "inverted")
        assert "changed: a" in verdict.warnings[0]


def test_calibrating_after_an_alarm_plays_the_questions_again(config, provider):
    provider.scripts["model-a"] = [liar]
    council = Council.from_yaml(config)
    assert not [ask(council, number) for number in range(100, 115)][-1].calibrated
    council.calibrate(config.with_name("l.jsonl"))
    verdict = ask(council, 201)
    assert (verdict.calibrated, verdict.evidence["a"].stance) == (True, "inverted")


def test_feedback_counts_once_a_question_and_outlives_recalibration(config):
    council = Council.from_yaml(config)
    for number in (101, 101, 101, 103):
        council.feedback(ask(council, number), "yes")
    assert [len(council.calibrate(config.with_name("l.jsonl")).examples) for _ in range(2)] == [27, 27]


def test_one_question_asked_again_and_again_is_not_drift(config, provider):
    provider.scripts["model-a"] = [liar]
    council = Council.from_yaml(config)
    assert all(ask(council, 99).calibrated for _ in range(15))


def test_bad_feedback_is_refused(config):
    council = Council.from_yaml(config)
    verdict = ask(council, 101)
    assert council.feedback(verdict, "yes") == council.feedback(verdict.id, True) == []
    for target, name, gold, message in [
        (council, verdict, "no", "already has the gold"),
        (council, verdict, "maybe", "not one of the candidates"),
        (council, "nonsense", "yes", "no verdict 'nonsense'"),
        (Council.from_yaml(config, protocol={"rounds": 2}), verdict, "yes", "before the council was changed"),
        (Council.from_yaml(config, aggregator="moa"), verdict, "yes", "takes no feedback"),
    ]:
        with pytest.raises(InputError, match=message):
            target.feedback(name, gold)


def test_a_memory_that_cannot_be_used(config):
    path = config.with_name("c.memory.sqlite")
    sqlite3.connect(path).execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format 99"):
        ask(Council.from_yaml(config), 1)
    path.unlink()
    path.mkdir()
    assert "forgotten on restart" in ask(Council.from_yaml(config), 1).warnings[0]


def test_it_says_how_many_labels_it_needs_and_then_answers(config, write):
    council = Council.from_yaml(config, max_error=0.05)
    verdict = ask(council, 1001)
    assert (verdict.abstained, verdict.answer_set) == (True, ["yes", "no"])
    assert "at least 72 more labels" in verdict.warnings[0]
    council.calibrate(write("more.jsonl", numbered(25 + 71)))
    almost = ask(council, 1003)
    assert almost.abstained
    council.feedback(almost, "yes")
    assert [(v.abstained, v.answer_set) for v in [ask(council, 1005), ask(council, 1006)]] == [
        (False, ["yes"]),
        (False, ["no"]),
    ]
    assert council.deliberate("Question number 7?", ["yes", "no", "maybe"]).abstained
    assert ask(Council.from_yaml(config, max_error=0.05, protocol={"rounds": 2}), 1).abstained


def test_the_error_bound_and_the_answer_set_hold():
    fit_auto = partial(fitted, make_aggregator("auto"))
    test = voters([0.8] * 3, 600, 3, seed=99)
    for seed in range(3):
        certificate = RiskController(fit_auto, voters([0.8] * 3, 600, 3, seed=seed), 0.05, Stakes())
        answered = [trace for trace in test if certificate.certifies(trace)]
        wrong = [
            max(p, key=p.get) != t.gold
            for p, t in zip(certificate.decision.rule.posteriors(answered), answered, strict=True)
        ]
        assert 100 < len(answered) < len(test)
        assert np.mean(wrong) <= 0.05
        assert np.mean([trace.gold in certificate.answer_set(trace) for trace in test]) > 0.92
    assert "won't help" in RiskController(fit_auto, voters([0.6], 400), 0.05, Stakes()).abstention(False).message


def test_a_live_game_stops_early(provider, write):
    seats = [provider.seat(name, honest) for name in "abc"]
    council = Council(seats=seats, aggregator={"name": "auto", "stop_early": True}, candidates=["yes", "no"])
    assert ask(council, 1).usage.calls == 9
    council.calibrate(write("l.jsonl", numbered(16)))
    assert [(v.usage.calls, v.calibrated) for v in (ask(council, 101), ask(council, 102))] == [(3, True)] * 2
