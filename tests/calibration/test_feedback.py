"""Feedback as people give it teaches no "always X", and passes for no recovery."""

from statistics import fmean

import pytest

from council import Council
from tests.provider import propose
from tests.world import World, codes


@pytest.fixture
def world(monkeypatch, tmp_path):
    return World(monkeypatch, tmp_path, a=0.7, b=0.7, c=0.7)


def assert_sound(world, council, at_least):
    verdicts = world.ask(council, 100)
    assert all(verdict.calibrated for verdict in verdicts)
    assert 0.25 < fmean(verdict.answer == "yes" for verdict in verdicts) < 0.75
    assert world.share_right(verdicts) > at_least
    assert fmean(verdict.confidence for verdict in verdicts) < world.share_right(verdicts) + 0.12


def test_labels_of_one_class_wait_for_the_other(world):
    council = world.calibrated()
    world.ask(council, world.fresh(70, "no"), feedback=True)
    assert (council.status().alarms, codes(council.status())) == ([], ["feedback_held"])
    assert_sound(world, council, 0.65)
    world.ask(council, world.fresh(70, "yes"), feedback=True)
    assert council.status().labels_in_use > 25 + 100
    assert world.ask(council, [7])[0].posterior == world.ask(world.council(), [7])[0].posterior
    assert_sound(world, council, 0.65)


@pytest.mark.parametrize("right", [False, True])
def test_labels_picked_by_their_outcome_are_held_back(world, cli, right):
    council = world.calibrated()
    picked = [verdict for verdict in world.ask(council, 200) if (verdict.answer == world.truth(verdict)) == right]
    assert world.tell(council, picked[:-1]) == []
    ran = cli("feedback", world.config, picked[-1].id, world.truth(picked[-1]))
    assert (ran.out, "only on mistakes" in ran.err) == ("Recorded.\n", True)
    assert_sound(world, council, 0.65)


def test_a_sparse_fair_sample_is_learned(world):
    council = world.calibrated()
    world.tell(council, world.ask(council, 300)[::5])
    assert council.status().labels_in_use > 25 + 50


@pytest.mark.parametrize("chosen", ["one class", "mistakes", "one question", "before the change"])
def test_these_are_no_recovery(monkeypatch, tmp_path, chosen):
    world = World(monkeypatch, tmp_path, a=0.9, b=0.9, c=0.9)
    council = world.calibrated()
    before = world.ask(council, 40)
    world.accuracy |= {"a": 0.15, "b": 0.15}
    after = world.ask(council, 100)
    verdicts = {
        "one class": [verdict for verdict in after if world.truth(verdict) == "yes"],
        "mistakes": [verdict for verdict in after if verdict.answer != world.truth(verdict)][::2],
        "one question": world.ask(council, [7] * 40),
        "before the change": before,
    }[chosen]
    world.tell(council, verdicts)
    assert not council.status().calibrated
    world.tell(council, after)
    assert (council.status().calibrated, council.status().alarms[-1].seats) == (True, ("a", "b"))


@pytest.mark.parametrize("every", [1, 4])
def test_a_whole_council_that_turns_is_found_by_its_labels(monkeypatch, tmp_path, every):
    world = World(monkeypatch, tmp_path, a=0.8, b=0.8, c=0.8)
    council = world.calibrated()
    world.accuracy = dict.fromkeys("abc", 0.2)
    for _ in range(60):
        if world.tell(council, world.ask(council, every)[-1:]):
            break
    assert "in a row" in council.status().warnings[0]
    world.ask(council, 30, feedback=True)
    assert_sound(world, council, 0.75)


def test_late_feedback_counts_after_calibrating_again_and_twice_counts_once(world):
    council = world.calibrated()
    verdicts = world.ask(council, 4)
    council.calibrate(world.labelled(30))
    world.tell(council, verdicts * 2)
    assert (world.council().status().labels, world.council().status().labels_in_use) == (30, 34)


def test_held_labels_outlive_a_calibration(world):
    council = world.calibrated()
    world.ask(council, world.fresh(30, "yes"), feedback=True)
    council.calibrate(world.labelled(26))
    world.ask(council, world.fresh(30, "no"), feedback=True)
    assert world.council().status().labels_in_use > 26 + 45


def test_late_feedback_raises_an_alarm_after_calibrating_again(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, a=0.9, b=0.9, c=0.9)
    council = world.calibrated()
    world.accuracy = dict.fromkeys("abc", 0.1)
    verdicts = world.ask(council, 30)
    council.calibrate(world.labelled(26))
    assert world.tell(council, verdicts)
    assert not council.status().calibrated


def test_a_thin_sample_of_mistakes_raises_an_alarm_once_they_are_too_many(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, a=1, b=1, c=1)
    council = world.calibrated()
    world.accuracy = dict.fromkeys("abc", 0)
    assert world.tell(council, world.ask(council, 210)[::3])


def test_labels_on_bare_questions_raise_an_alarm(provider):
    council = Council(
        seats=[provider.seat("a", lambda r: propose(f"City {min(r.number, 99)}"))], protocol={"rounds": 1}
    )
    council.calibrate([{"question": f"Place number {n}?", "gold": f"City {n}"} for n in range(20)])
    for number in range(100, 112):
        council.feedback(council.deliberate(f"Place number {number}?"), f"City {number}")
    assert codes(council.status()) == ["drift_alarm"]
