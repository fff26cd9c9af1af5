"""Calibrating again asks the seats what has to be asked, and nothing else."""

import pytest

from council import CouncilError
from council.protocols import Cue, Protocol
from tests.world import World, codes


def calls_to_calibrate(world, council, count=25, **options):
    world.calls.clear()
    council.calibrate(world.labelled(count), **options)
    return dict(world.calls)


def test_after_an_alarm_no_kept_or_cached_answer_is_used(world):
    council = world.council(cache="cache.sqlite")
    council.calibrate(world.labelled(40))
    early = world.fresh(20)
    world.ask(council, early)
    world.accuracy |= {"a": 0, "b": 0}
    world.ask(council, 30)
    assert calls_to_calibrate(world, council) == dict.fromkeys("abc", 25)
    assert calls_to_calibrate(world, council) == {}
    assert calls_to_calibrate(world, council, 40) == dict.fromkeys("abc", 15)
    verdicts = world.ask(council, early)
    assert (all(verdict.calibrated for verdict in verdicts), world.share_right(verdicts)) == (True, 1)


def test_so_too_if_the_fit_is_gone_or_the_council_changed(world, alarmed, tmp_path):
    (tmp_path / "c.fit.json").unlink()
    smaller = world.council(cache="cache.sqlite", seats=world.settings["seats"][:2])
    assert calls_to_calibrate(world, smaller) == {"a": 25, "b": 25}


def test_fresh_bypasses_the_cache_and_resumes_without_paying_twice(world):
    council = world.calibrated(
        cache="cache.sqlite", seats=[seat | {"concurrency": 1} for seat in world.settings["seats"]]
    )
    world.calls.clear()
    with pytest.raises(CouncilError, match="budget"):
        council.calibrate(world.labelled(), fresh=True, budget=0.3)
    council.calibrate(world.labelled(), fresh=True)
    assert world.calls == dict.fromkeys("abc", 25)
    assert calls_to_calibrate(world, council, fresh=True) == dict.fromkeys("abc", 25)


def test_calibrating_undoes_a_mistaken_dismissal(world, alarmed):
    alarmed.dismiss()
    assert calls_to_calibrate(world, alarmed) == dict.fromkeys("abc", 25)
    assert world.share_right(world.ask(alarmed, 10)) == 1


@pytest.mark.parametrize(
    ("mended", "is_on_record", "labels"), [(False, False, 55), (True, False, 25), (False, True, 55), (True, True, 55)]
)
def test_feedback_is_asked_again_or_else_kept_if_the_seats_are_like_that(world, alarmed, mended, is_on_record, labels):
    elsewhere = world.council()
    for number in world.fresh(30):
        verdict = world.ask(alarmed, [number])[0]
        elsewhere.feedback(verdict if is_on_record else verdict.id, world.gold(number))
    if mended:
        world.accuracy |= {"a": 0.9, "b": 0.9}
    estimate = alarmed.estimate(world.labelled(), command="calibrate")
    assert (estimate.golds, codes(estimate)) == ((55, []) if is_on_record else (25, ["feedback_dropped"]))
    fit = alarmed.calibrate(world.labelled())
    assert (len(fit.examples), "feedback_dropped" in codes(fit)) == (labels, labels == 25)
    assert world.share_right(world.ask(alarmed, 20)) > 0.85


@pytest.mark.parametrize(
    ("protocol", "calls"),
    [
        ({"rounds": 1}, {"new": 25}),
        ({"rounds": 2, "visibility": "none"}, {"new": 50}),
        ({"rounds": 2}, {"new": 50, "a": 25, "b": 25}),
    ],
)
def test_after_a_swap_only_what_depended_on_that_seat_is_asked(world, protocol, calls):
    world.accuracy |= {"c": 1, "new": 0}
    world.calibrated(protocol=protocol)
    council = world.council(protocol=protocol, seats=[*world.settings["seats"][:2], world.seat("c", "new")])
    assert calls_to_calibrate(world, council) == calls
    assert council.status().seats["c"].weight < 0 < council.status().seats["a"].accuracy
    assert world.ask(council, 1)[0].calibrated


class OneAtATime(Protocol):
    def cues(self, referee):
        return [Cue(seat) for seat in referee.seats[referee.round :][:1]]


def test_a_seat_may_open_in_any_round(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, a=0.7, b=0.7, c=0.95)
    at_once = world.calibrated().status().seats
    council = world.calibrated(protocol=OneAtATime())
    assert [x.weight for x in council.status().seats.values()] == pytest.approx([x.weight for x in at_once.values()])
    world.accuracy |= {"b": 0, "c": 0}
    assert not world.ask(council, 60)[-1].calibrated
