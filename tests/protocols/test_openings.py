import pytest

from council import Council, Trace, attack, compare, make_aggregator
from council.protocols import Attempt, Cue, Protocol, Referee
from tests.provider import propose
from tests.traces import golds, voters


class OneARound(Protocol):
    def __init__(self, shown):
        self.shown = shown

    def cues(self, referee):
        seats = referee.seats[referee.round : referee.round + 1]
        return [Cue(seat, visible=list(referee.moves) if self.shown else ()) for seat in seats]


def one_a_round(trace, challenge=False):
    referee = Referee(trace.seats, trace.labels)
    for move in trace.moves:
        referee.play(move.seat, Attempt("propose", move.answer), visible=())
        referee.end_round()
    if challenge:
        referee.play(trace.seats[1], Attempt("challenge", target="m1"))
        referee.end_round()
    return Trace.model_validate(trace.model_dump() | {"moves": referee.moves, "rounds": referee.round})


@pytest.mark.parametrize(("shown", "unseen"), [(False, [None, True, True]), (True, [None, None, None])])
def test_a_late_first_answer_opens_only_if_nothing_was_shown(provider, shown, unseen):
    seats = [provider.seat(name, propose("yes")) for name in "abc"]
    trace = Council(seats=seats, protocol=OneARound(shown)).deliberate("Well?", ["yes", "no"]).trace
    assert [move.unseen for move in trace.moves] == unseen


def test_a_second_answer_is_no_opening_and_neither_is_one_whose_view_is_unknown():
    referee = Referee(["a", "b"], ["yes", "no"])
    referee.end_round()
    assert referee.play("a", Attempt("propose", "yes"), visible=()).opens
    assert not referee.play("a", Attempt("vote", "yes"), visible=()).opens
    assert not referee.play("b", Attempt("propose", "yes")).opens


@pytest.mark.parametrize("name", ["auto", "best-seat"])
def test_the_round_of_an_opening_changes_no_posterior(name):
    together = voters([0.6, 0.6, 0.95], 60)
    apart = list(map(one_a_round, together))
    one, other = (make_aggregator(name).fit(x, golds(x)).posteriors(x) for x in (together, apart))
    assert [posterior["c0"] for posterior in other] == pytest.approx([posterior["c0"] for posterior in one])


def test_traces_that_differ_only_in_what_was_seen_are_told_apart():
    unseen = one_a_round(Trace.from_votes(["yes", "no"], [{"a": "yes", "b": "yes"}]))
    seen = unseen.keeping(move.model_copy(update={"unseen": None}) for move in unseen.moves)
    two_openings, one_opening = make_aggregator("auto").posteriors([unseen, seen])
    assert two_openings["yes"] > one_opening["yes"]


@pytest.mark.parametrize("challenge", [False, True])
def test_an_attack_keeps_the_openings(challenge):
    traces = [one_a_round(trace, challenge) for trace in voters([0.9, 0.9, 0.9], 30)]
    for trace in attack(traces, seats=["s2"]):
        assert [move.seat for move in trace.moves if move.opens] == ["s0", "s1", "s2"]


def test_a_comparison_scores_late_openings():
    traces = list(map(one_a_round, voters([1, 1, 1], 40)))
    assert [seat.accuracy for seat in compare(traces, arms=["best-seat"]).seats] == [1, 1, 1]
