"""Feedback belongs to its question, which a changed council is asked again."""

import json
import sqlite3
from contextlib import closing

import pytest

from council import CouncilError, InputError, Question
from tests.world import codes


@pytest.fixture
def taught(world):
    world.accuracy |= {"new": 0.9, "newer": 0.9}
    council = world.calibrated()
    for gold in ["yes", "no"] * 5:
        world.ask(council, world.fresh(1, gold), feedback=True)
    assert council.status().labels_in_use == 35
    world.calls.clear()
    return council


def swapped(world, model="new"):
    seats = [*world.settings["seats"][:2], world.seat("c", model)]
    return world.council(seats=[seat | {"concurrency": 1} for seat in seats])


def left_out(result):
    return {x.data["reason"]: x.data["labels"] for x in result.notices if x.code == "feedback_dropped"}


def stored_text(folder):
    with closing(sqlite3.connect(folder / "c.memory.sqlite")) as memory:
        return "\n".join(memory.iterdump())


def test_it_outlives_two_changes_of_seats_and_is_paid_for_once(world, taught):
    council = swapped(world)
    estimate = council.estimate(world.labelled(), command="calibrate")
    assert (estimate.golds, estimate.total.calls, codes(estimate)) == (35, 105, [])
    with pytest.raises(CouncilError, match="budget"):
        council.calibrate(world.labelled(), budget=0.4)
    for _ in range(2):
        fit = council.calibrate(world.labelled())
        assert (len(fit.examples), codes(fit), world.calls) == (35, [], {"a": 10, "b": 10, "new": 35})
    world.ask(council, 2, feedback=True)
    world.calls.clear()
    assert len(swapped(world, "newer").calibrate(world.labelled()).examples) == 37
    assert world.calls == {"a": 2, "b": 2, "newer": 37}


@pytest.mark.parametrize("change", [{"task": {"instructions": "Be strict."}}, {"protocol": {"rounds": 2}}])
def test_it_outlives_a_new_rubric_or_protocol_and_the_loss_of_the_fit(world, taught, tmp_path, change):
    assert len(world.council(**change).calibrate(world.labelled()).examples) == 35
    (tmp_path / "c.fit.json").unlink()
    assert len(world.council().calibrate(world.labelled()).examples) == 35


def test_an_unfinished_fresh_calibration_goes_on_asking_it(world, taught):
    council = swapped(world, "c")
    with pytest.raises(CouncilError, match="budget"):
        council.calibrate(world.labelled(), fresh=True, budget=0.3)
    assert len(council.calibrate(world.labelled()).examples) == 35
    assert world.calls == dict.fromkeys("abc", 35)


def test_a_question_that_is_in_the_file_too_counts_once(world, taught):
    number = next(n for n in range(1001, 1100) if world.gold(n) == "yes")
    labelled = [*world.labelled(), {"id": "x", "question": f"Question number {number}?", "gold": "yes"}]
    council = swapped(world)
    assert council.estimate(labelled, command="calibrate").golds == 35
    fit = council.calibrate(labelled)
    assert (len(fit.examples), codes(fit)) == (35, [])


def test_a_gold_that_is_no_candidate_is_left_out_until_it_is_one_again(world, taught):
    labelled = [row | {"gold": row["gold"].replace("no", "unsure")} for row in world.labelled()]
    noes = 5
    council = world.council(candidates=["yes", "unsure"])
    assert left_out(council.estimate(labelled, command="calibrate")) == {"no_candidate": noes}
    world.accuracy = dict.fromkeys("abc", 1)
    world.gold = lambda number: "yes"
    fit = council.calibrate(labelled)
    assert (len(fit.examples), left_out(fit)) == (35 - noes, {"no_candidate": noes})
    assert {trace.labels for trace in fit.examples} == {("yes", "unsure")}
    assert len(world.council().calibrate(world.labelled()).examples) == 35


def test_what_was_held_back_stays_out(world, taught):
    world.ask(taught, world.fresh(30, "yes"), feedback=True)
    in_use = taught.status().labels_in_use
    assert in_use < 65
    for model in ("new", "newer"):
        fit = swapped(world, model).calibrate(world.labelled())
        assert (len(fit.examples), left_out(fit)) == (in_use, {"held": 65 - in_use})


def test_only_a_labelled_question_is_written_down(world, taught, tmp_path):
    verdict = taught.deliberate("Question number 77?", context="Some passage.")
    assert "number 77" not in stored_text(tmp_path)
    taught.feedback(verdict.id, "yes")
    assert "number 77" in stored_text(tmp_path)
    assert "Some passage." in stored_text(tmp_path)
    assert "Question number" not in taught.calibrate(world.labelled()).model_dump_json()


def test_another_process_can_be_told_the_question(world, taught, cli):
    first, second = world.ask(taught, [77, 78])
    with pytest.raises(InputError, match="another question"):
        world.council().feedback(first.id, world.gold(77), question=Question(question="Question number 78?"))
    cli("feedback", "c.yaml", first.id, world.gold(77), "--question", "Question number 77?")
    cli("feedback", "c.yaml", second.id, world.gold(78))
    council = swapped(world)
    assert left_out(council.estimate(world.labelled(), command="calibrate")) == {"unknown": 1}
    fit = council.calibrate(world.labelled())
    assert (len(fit.examples), left_out(fit)) == (36, {"unknown": 1})
    assert len(world.council().calibrate(world.labelled()).examples) == 36


def test_between_votes_and_games(world, taught):
    votes = [{"id": n, "gold": world.gold(n), **dict.fromkeys("abc", world.gold(n))} for n in range(25)]
    assert len(taught.calibrate(votes).examples) == 35
    assert left_out(swapped(world).calibrate(votes)) == {"recorded": 10}
    assert not world.calls
    assert len(world.council().calibrate(world.labelled()).examples) == 35


def test_a_swapped_seat_has_no_record(world, taught, cli):
    world.config.write_text(
        json.dumps(world.settings | {"seats": [*world.settings["seats"][:2], world.seat("c", "new")]})
    )
    assert [seat.accuracy is None for seat in world.council().status().seats.values()] == [False, False, True]
    assert " 0%" not in cli("status", "c.yaml").out
