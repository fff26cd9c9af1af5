import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from council.protocols import Attempt, Move, Prakken, Referee, Trace


@pytest.fixture
def referee():
    referee = Referee(["a", "b", "c"], ["yes", "no"])
    referee.play("a", Attempt("propose", "yes"))
    referee.play("b", Attempt("propose", "no"))
    referee.end_round()
    return referee


@pytest.mark.parametrize(
    ("attempts", "reason"),
    [
        ([Attempt("challenge", target="m9")], "earlier round"),
        ([Attempt("challenge", target="m1")], "its own"),
        ([Attempt("concede", target="m1")], "its own"),
        ([Attempt("retract", target="m2")], "only its own"),
        ([Attempt("concede", target="m2"), Attempt("challenge", target="m2")], "only once a round"),
        ([Attempt("propose", "yes"), Attempt("propose", "yes")], "only once a round"),
        ([Attempt("propose", "yes"), Attempt("retract", target="m3")], "earlier round"),
        ([Attempt("propose", "maybe")], "not a candidate"),
        ([Attempt("shout")], "not a move"),
    ],
)
def test_an_illegal_move_is_recorded_and_not_counted(referee, attempts, reason):
    for attempt in attempts:
        referee.play("a", attempt)
    assert reason in referee.rejected[0].reason
    assert len(referee.moves) == 2 + len(attempts) - 1


def test_status_and_commitments_follow_the_dialogue(referee):
    referee.play("a", Attempt("challenge", target="m2"))
    assert (referee.status("m1"), referee.status("m2")) == ("in", "out")
    referee.end_round()
    referee.play("a", Attempt("concede", target="m2"))
    assert [move.id for move in referee.commitments("a")] == ["m1", "m2"]
    referee.play("a", Attempt("retract", target="m1"))
    assert (referee.status("m1"), referee.status("m2")) == ("out", "in")
    assert [move.id for move in referee.commitments("a")] == ["m2"]
    referee.end_round()
    assert "has conceded" in referee.play("a", Attempt("challenge", target="m2")).reason
    assert [move.id for move in referee.legal_targets("c", "challenge")] == ["m1", "m2"]


def test_a_protocol_narrows_what_is_legal(referee):
    assert "allows no vote" in referee.play("a", Attempt("vote", "yes"), forces=["propose"]).reason
    assert "not shown" in referee.play("a", Attempt("concede", target="m2"), visible=["m1"]).reason


@pytest.mark.parametrize(("visibility", "seen"), [("all", "m1 m2 m3"), ("previous", "m1 m3"), ("none", "m1")])
def test_visibility(referee, visibility, seen):
    referee.play("c", Attempt("propose", "no"))
    referee.end_round()
    assert [move.id for move in Prakken(visibility=visibility).cues(referee)[0].visible] == seen.split()


def test_the_vote_is_a_closing_round(referee):
    assert Prakken(rounds=1).cues(referee) == []
    assert {cue.forces for cue in Prakken(rounds=1, vote=True).cues(referee)} == {("vote",)}


attempts = st.builds(
    Attempt,
    st.sampled_from(["propose", "challenge", "concede", "retract", "vote"]),
    st.sampled_from(["yes", "no", "x", None]),
    st.sampled_from(["m1", "m2", "m3", "m4", None]),
)


@given(st.lists(st.lists(st.tuples(st.sampled_from("ab"), attempts), max_size=8), max_size=4))
def test_any_play_makes_a_valid_trace(rounds):
    referee = Referee(["a", "b"], ["yes", "no"])
    for turns in rounds:
        for seat, attempt in turns:
            referee.play(seat, attempt)
        referee.end_round()
    trace = Trace(candidates=["yes", "no"], seats=["a", "b"], rounds=len(rounds), moves=referee.moves)
    assert len(trace.moves) + len(referee.rejected) == sum(map(len, rounds))
    assert Trace.model_validate_json(trace.model_dump_json()) == trace


def test_traces_are_frozen_and_checked():
    trace = Trace.from_votes(["yes", "no"], [{"a": True, "b": " NO", "c": None}], gold="Yes ")
    assert ([move.answer for move in trace.moves], trace.gold, trace.seats) == (["yes", "no"], "yes", ("a", "b", "c"))
    with pytest.raises(ValidationError, match="frozen"):
        trace.moves[0].answer = "no"
    with pytest.raises(ValidationError, match="must target a proposal"):
        Trace(
            candidates=["x", "y"], seats=["a"], moves=[Move(id="m1", seat="a", round=0, force="concede", target="m1")]
        )
