"""Alarms belong to the seats, and say which of three things happened."""

import random
import shutil

import pytest

from council.aggregators.drift.novelty import Novelty
from council.aggregators.drift.records import Observation
from tests.world import World, codes


@pytest.mark.parametrize("rule", ["bda-per-agent", "stacking", {"name": "auto", "false_alarm": 0.001}])
def test_an_alarm_survives_a_change_of_rule(world, alarmed, rule):
    assert codes(world.ask(world.council(aggregator=rule), 1)[0]) == ["drift_alarm"]


def test_an_alarm_stands_against_another_fit_from_before_it(world, tmp_path):
    world.calibrated()
    shutil.copy(tmp_path / "c.fit.json", tmp_path / "older.json")
    council = world.council()
    council.calibrate(world.labelled(30))
    world.accuracy |= {"a": 0, "b": 0}
    world.ask(council, 30)
    shutil.copy(tmp_path / "older.json", tmp_path / "c.fit.json")
    assert codes(world.ask(council, 1)[0]) == ["drift_alarm"]


@pytest.mark.parametrize("feedback", [True, False])
@pytest.mark.parametrize("turned", ["ab", "abc"])
def test_a_repeat_whose_answers_changed_is_evidence(world, feedback, turned):
    council = world.calibrated()
    numbers = world.fresh(40)
    world.ask(council, numbers, feedback=True)
    assert all(verdict.calibrated for verdict in world.ask(council, numbers * 2, feedback))
    world.accuracy |= dict.fromkeys(turned, 0)
    again = world.ask(council, numbers * 2, feedback)
    assert not all(verdict.calibrated for verdict in again[:30])
    assert [verdict.calibrated for verdict in again[45:]] == [feedback] * 35
    assert not feedback or world.share_right(again[45:]) == 1


def test_repeats_show_a_turn_that_moves_neither_agreement_nor_a_sure_verdict(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, a=0.7)
    council = world.calibrated()
    numbers = world.fresh(30)
    assert all(verdict.calibrated for verdict in world.ask(council, numbers * 3))
    world.accuracy["a"] = 0.2
    assert not world.ask(council, numbers)[-1].calibrated
    assert "a gave a new answer" in world.council().status().alarms[0].message


@pytest.mark.parametrize("askings_cached", [1, 10])
def test_a_noisy_seat_is_not_taken_for_a_changed_one(askings_cached):
    dice = random.Random(0)
    noise = 0.5 if askings_cached == 1 else 0.1
    novelty = Novelty()
    said = {}
    for time in range(1500):
        asking, question = divmod(time, 100)
        if asking == 0 or asking >= askings_cached:
            said[question] = {seat: dice.choice("BCD") if dice.random() < noise else "A" for seat in "abc"}
        novelty.add(Observation(time=time, serial=time, question=str(question), said=said[question], size=4), True)
        assert time % 5 or novelty.alarm(0, 0.05) is None


def test_an_outage_is_not_drift_and_the_liar_stays_inverted(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, good=0.85, fair=0.8, liar=0.05)
    council = world.calibrated()
    world.accuracy["good"] = None
    during = world.ask(council, 120)
    assert all(verdict.calibrated and verdict.evidence["liar"].stance == "inverted" for verdict in during)
    assert [(x.cause, x.state, x.seats) for x in council.status().alarms] == [("down", "passing", ("good",))]
    assert "seat_down" in codes(during[-1])
    world.accuracy["good"] = 0.85
    assert codes(world.ask(council, 60)[-1]) == council.status().alarms == []


def test_seats_that_turn_during_an_outage_are_noticed(world):
    council = world.calibrated()
    world.accuracy |= {"a": None, "b": 0}
    assert "drift_alarm" in codes(world.ask(council, 40)[-1])


def test_no_alarm_makes_a_known_liar_trusted(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, good=0.9, fair=0.9, liar=0.05)
    council = world.calibrated()
    world.accuracy["fair"] = 0
    verdicts = world.ask(council, 50) + world.ask(world.council(), 1) + world.ask(council, 30, feedback=True)
    assert not verdicts[50].calibrated
    assert all(verdict.evidence["liar"].weight < 0 for verdict in verdicts)


def test_harder_questions_are_named_as_such(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, a=0.99, b=0.99, c=0.99)
    council = world.calibrated()
    world.ask(council, 100)
    world.accuracy = dict.fromkeys("abc", 0.85)
    assert codes(world.ask(council, 100)[-1]) == ["questions_changed"]
    assert [alarm.cause for alarm in council.dismiss()] == ["questions"]
    assert codes(world.ask(council, 20)[-1]) == []


def test_an_operator_sees_an_alarm_and_dismisses_it(world, alarmed, cli):
    status = cli("status", world.config, "--json").json
    (alarm,) = status["alarms"]
    assert (status["calibrated"], status["labels"], list(status["seats"])) == (False, 25, ["a", "b", "c"])
    assert 0 < status["age"] < 600
    assert (alarm["cause"], alarm["state"]) == ("turned", "standing")
    assert alarm["evidence"]["agreement_since"] < alarm["evidence"]["agreement_before"]
    assert cli("dismiss", world.config, "--reason", "a new \x1b[2J topic").out.startswith("Dismissed: a seat has")
    assert all(verdict.calibrated for verdict in world.ask(alarmed, 40))
    shown = cli("status", world.config).out
    assert all(part in shown for part in ("Calibrated.", "Alarm, dismissed", "a new", "Weight", "log evidence"))
    assert "\x1b" not in shown
    assert cli("dismiss", world.config).out == "There is no alarm to dismiss.\n"


def test_a_running_council_takes_up_a_new_fit(world, alarmed, tmp_path):
    world.calibrated()
    verdicts = world.ask(alarmed, 10)
    assert (all(verdict.calibrated for verdict in verdicts), world.share_right(verdicts)) == (True, 1)
    fit = tmp_path / "c.fit.json"
    whole = fit.read_text()
    fit.write_text(whole[:100])
    assert codes(world.ask(alarmed, 1)[0]) == ["fit_unreadable"]
    fit.write_text(whole)
    assert world.ask(alarmed, 1)[0].calibrated
    fit.unlink()
    assert codes(world.ask(alarmed, 1)[0]) == ["no_fit"]


def test_a_dozen_questions_asked_over_and_over_show_a_turn(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, a=1, b=1, c=1)
    council = world.calibrated()
    numbers = world.fresh(12)
    world.ask(council, numbers)
    world.accuracy = dict.fromkeys("abc", 0)
    assert not world.ask(council, numbers)[-1].calibrated


def test_a_liar_that_was_down_during_the_recovery_is_not_trusted_after_it(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, good=0.9, fair=0.9, liar=0.05)
    council = world.calibrated()
    world.accuracy |= {"fair": 0, "liar": None}
    world.ask(council, 60, feedback=True)
    assert council.status().alarms[0].state == "recovered"
    world.accuracy["liar"] = 0.05
    verdicts = world.ask(council, 12, feedback=True)
    assert (verdicts[0].calibrated, verdicts[-1].calibrated) == (False, True)
    assert all(verdict.evidence["liar"].stance != "trusted" for verdict in verdicts)
    assert council.status().seats["liar"].weight is None


def test_a_fit_made_after_the_change_is_not_condemned_by_a_late_alarm(world, tmp_path):
    old = world.calibrated()
    world.accuracy |= {"a": 0, "b": 0}
    world.ask(old, 5)
    world.council(calibration="new.json").calibrate(world.labelled())
    assert not world.ask(old, 25)[-1].calibrated
    shutil.copy(tmp_path / "new.json", tmp_path / "c.fit.json")
    assert world.ask(old, 1)[0].calibrated


def test_an_alarm_does_not_go_with_a_memory_that_is_deleted_under_a_running_council(world, alarmed, tmp_path):
    for path in tmp_path.glob("c.memory.sqlite*"):
        path.unlink()
    assert not alarmed.status().calibrated
    assert not world.council().status().calibrated
