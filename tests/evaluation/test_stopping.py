import numpy as np
import pytest

from council import Trace, compare
from council.aggregators.base import Aggregator
from council.studies.arms import Arm, Predictor
from council.studies.splits import Split
from tests.traces import voters


class StopsAtYes(Aggregator):
    """Believes the last move, and has heard enough once that is `yes`."""

    def posteriors(self, traces):
        return [{label: float(label == trace.moves[-1].answer) for label in trace.labels} for trace in traces]

    def has_heard_enough(self, trace):
        assert trace.gold is None
        return trace.moves[-1].answer == "yes"


def games(*scripts):
    return [
        Trace.from_votes(["yes", "no"], [{"a": vote} for vote in script.split()], id=f"q{number}", gold="yes")
        for number, script in enumerate(scripts)
    ]


@pytest.mark.parametrize("supervised", [True, False])
def test_any_rule_is_scored_and_charged_where_it_first_stops(supervised):
    rule = StopsAtYes()
    rule.supervised = supervised
    predictor = Predictor(Arm("stops", rule), games("no no no", "yes yes no", "no yes no", "no no no"))
    scores = predictor.score(Split(np.array([0]), np.array([1, 2, 3]), 0))
    assert scores.right.tolist() == [1, 1, 0]
    assert [(row, heard.rounds) for row, heard in predictor.games()] == [(1, 1), (2, 2), (3, 3)]


def test_recalibration_learns_from_the_stopped_games():
    """Played to their end, every one of these labels would be wrong, and the confidence would become 0."""
    predictor = Predictor(Arm("stops", StopsAtYes(), isotonic=True), games(*["yes no"] * 6))
    posteriors, _ = predictor.predict(Split(np.arange(5), np.array([5]), 0))
    assert posteriors == [{"yes": 1, "no": 0}]


def test_auto_pays_for_every_round_unless_it_stops_early():
    traces = [trace.up_to(2 + row % 2) for row, trace in enumerate(voters([0.95] * 3, 60, rounds=3))]
    arms = ["plurality", "auto", {"name": "auto", "stop_early": True}]
    plurality, auto, stopping = compare(traces, labels=25, draws=1, arms=arms).arms
    assert stopping.calls < auto.calls == plurality.calls == 7.5
