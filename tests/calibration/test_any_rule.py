"""What `auto` can do, any rule can: learn online, stop early, be watched for drift, and change its stored state."""

import json
from pathlib import Path

import pytest

from council import Aggregator, Council, InputError, compare, make_aggregator
from examples.online_rule import RunningRecord
from tests.provider import gold_of, honest, liar, numbered
from tests.traces import voters


@pytest.fixture
def config(provider, write):
    write("l.jsonl", numbered(25))
    seats = [provider.seat(name, honest) for name in "abc"]
    return write("c.yaml", {"seats": seats, "protocol": {"rounds": 2}, "candidates": ["yes", "no"]})


def calibrated(config, rule, **overrides):
    council = Council.from_yaml(config, aggregator=rule, **overrides)
    council.calibrate(config.with_name("l.jsonl"))
    return council


def ask(council, number):
    return council.deliberate(f"Question number {number}?")


def test_a_users_rule_learns_from_feedback_in_every_process_and_stops_early(config):
    one = calibrated(config, RunningRecord())
    other = Council.from_yaml(config, aggregator=RunningRecord())
    first = ask(other, 100)
    assert (first.usage.calls, first.calibrated, first.confidence) == (3, True, pytest.approx(26**3 / (26**3 + 1)))
    one.feedback(first, gold_of(100))
    for council in (one, other, Council.from_yaml(config, aggregator=RunningRecord())):
        assert ask(council, 101).confidence == pytest.approx(27**3 / (27**3 + 1), abs=1e-12)


def test_a_label_that_the_rule_cannot_learn_is_not_stored(config):
    class Picky(RunningRecord):
        def learn_from_feedback(self, traces, golds):
            if len(traces) == 1:
                raise RuntimeError("not this one")
            super().learn_from_feedback(traces, golds)

    council = calibrated(config, Picky())
    with pytest.raises(RuntimeError, match="not this one"):
        council.feedback(ask(council, 100), "no")
    assert ask(council, 101).calibrated
    assert ask(Council.from_yaml(config, aggregator=Picky()), 102).calibrated


def test_the_example_runs(config, write, python):
    ran = python(Path(__file__).parents[2] / "examples/online_rule.py", config, write("more.jsonl", numbered(27)))
    assert ran.out.splitlines() == ["yes at 0.9999; the answer was yes", "no at 0.9999; the answer was no"]


def test_a_users_rule_stops_early_in_a_comparison():
    result = compare(voters([0.8] * 3, 60, rounds=3), labels=20, draws=1, arms=[RunningRecord(), "plurality"])
    assert [arm.calls for arm in result.arms] == [3, 9]


def test_a_users_rule_is_shown_each_new_question_once(config):
    class Counting:
        def fit(self, traces, golds):
            self.seen = 0

        def learn_from_unlabelled(self, traces):
            assert all(trace.gold is None for trace in traces)
            self.seen += len(traces)

        def posteriors(self, traces):
            return [{"yes": self.seen / 100, "no": 1 - self.seen / 100} for _ in traces]

    council = calibrated(config, Counting())
    assert [ask(council, number).posterior["yes"] for number in (100, 101, 101, 102)] == [0, 0.01, 0.02, 0.02]
    assert ask(Council.from_yaml(config, aggregator=Counting()), 103).posterior["yes"] == 0.03


def test_a_wrapper_keeps_what_it_wraps_able(config):
    class Wrapper:
        def __init__(self):
            self.wrapped = make_aggregator("auto", stop_early=True)

        def __getattr__(self, name):
            if name == "wrapped" or name.startswith("__"):
                raise AttributeError(name)
            return getattr(self.wrapped, name)

    council = calibrated(config, Wrapper())
    before = ask(council, 100)
    for number in range(101, 105):
        council.feedback(ask(council, number), gold_of(number))
    assert (before.usage.calls, before.calibrated) == (3, True)
    assert ask(council, 106).confidence > before.confidence


@pytest.mark.parametrize("rule", ["bda-per-agent", "bda-confusion", "stacking", "best-seat", RunningRecord()])
def test_drift_is_noticed_and_recovered_from_under_every_fitted_rule(config, provider, rule):
    council = calibrated(config, rule, protocol={"rounds": 1})
    provider.scripts["model-a"] = provider.scripts["model-b"] = [liar]
    verdicts = {number: ask(council, number) for number in range(100, 130)}
    assert (verdicts[129].calibrated, verdicts[129].notices[0].code) == (False, "drift_alarm")
    for number, verdict in verdicts.items():
        council.feedback(verdict, gold_of(number))
    assert [(v.answer, v.calibrated) for v in (ask(council, 201), ask(council, 202))] == [("yes", True), ("no", True)]


class Old(Aggregator):
    name = "mine"

    def fit(self, traces, golds):
        self.sure = 0.6
        return self

    def posteriors(self, traces):
        return [{"yes": self.sure, "no": 1 - self.sure} for _ in traces]

    def state(self):
        return {"chance": 0.55}

    def restore(self, state):
        self.sure = state["chance"]


class Renamed(Old):
    state_version = 2

    def state(self):
        return {"sure": self.sure}

    def restore(self, state):
        self.sure = state["sure"]


class Migrating(Renamed):
    def migrate_state(self, state, version):
        return {"sure": state["chance"]}


def test_an_old_state_is_migrated_or_else_fitted_again(config):
    assert calibrated(config, Old()).fit.state_version == 1
    verdicts = [ask(Council.from_yaml(config, aggregator=rule), 101) for rule in (Migrating(), Renamed())]
    assert [(verdict.confidence, verdict.calibrated) for verdict in verdicts] == [(0.55, True), (0.6, True)]


def test_a_newer_state_is_refused(config):
    calibrated(config, Renamed())
    with pytest.raises(InputError, match="version 2 of mine's state"):
        ask(Council.from_yaml(config, aggregator=Old()), 101)


@pytest.mark.parametrize("rule", ["auto", "bda-per-agent"])
def test_a_state_that_cannot_be_read_is_made_again_from_the_examples(config, rule):
    before = ask(calibrated(config, rule), 101)
    path = config.with_name("c.fit.json")
    fit = json.loads(path.read_text())
    fit["state"] = {f"old_{key}": value for key, value in fit["state"].items()}
    path.write_text(json.dumps(fit))
    after = ask(Council.from_yaml(config, aggregator=rule), 101)
    assert (after.posterior, after.calibrated) == (before.posterior, True)
