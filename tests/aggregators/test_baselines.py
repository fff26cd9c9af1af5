import json

import numpy as np
import pandas as pd
import pytest
from crowdkit.aggregation import DawidSkene
from sklearn.linear_model import LogisticRegression

from council import InputError, Trace, make_aggregator
from council.aggregators.llm.argllms import SEMANTICS
from tests.traces import accuracy, golds, voters

FREE = ["stacking", "gated-vote", "ds-em", "best-seat"]


@pytest.mark.parametrize("size", [2, 4])
def test_ds_em_agrees_with_crowd_kit(size):
    traces = voters([0.85, 0.7, 0.6, 0.75, 0.5], 400, size)
    table = pd.DataFrame(
        [(t.id, m.seat, m.answer) for t in traces for m in t.moves], columns=["task", "worker", "label"]
    )
    theirs = (
        DawidSkene(n_iter=100, tol=-np.inf).fit_predict_proba(table).loc[[t.id for t in traces], list(traces[0].labels)]
    )
    ours = [list(posterior.values()) for posterior in make_aggregator("ds-em").posteriors(traces)]
    assert np.abs(theirs.to_numpy() - ours).max() < 1e-3


def test_ds_em_ignores_labels_and_follows_a_coalition():
    traces = voters([0.9, 0.1, 0.1], 300)
    assert accuracy(make_aggregator("ds-em").fit(traces, golds(traces)), traces) < 0.2


@pytest.mark.parametrize("size", [2, 3])
def test_stacking_is_logistic_regression_on_counts(size):
    traces = voters([0.8, 0.2, 0.6], 300, size)
    counts = [[move.answer == label for move in t.moves for label in t.labels] for t in traces]
    theirs = LogisticRegression(C=1).fit(counts, golds(traces)).predict_proba(counts)
    ours = make_aggregator("stacking", c=1).fit(traces, golds(traces)).posteriors(traces)
    assert np.abs(theirs - [list(posterior.values()) for posterior in ours]).max() < 0.02


def test_the_gate_and_the_best_seat_drop_the_liars():
    traces = voters([0.2, 0.9, 0.2], 200)
    for name in ("gated-vote", "best-seat"):
        rule = make_aggregator(name).fit(traces[:30], golds(traces[:30]))
        assert [max(p, key=p.get) for p in rule.posteriors(traces)] == [t.moves[1].answer for t in traces]
        assert [part.stance for part in rule.evidence(traces[0]).values()] == ["ignored", "trusted", "ignored"]


def test_plurality_counts_last_answers():
    trace = Trace.from_votes(["a", "b"], [{"x": "a", "y": "a", "z": "a"}, {"x": "b", "y": "b", "z": None}])
    assert make_aggregator("plurality").posteriors([trace]) == [pytest.approx({"a": 1 / 3, "b": 2 / 3})]


@pytest.mark.parametrize("name", FREE)
@pytest.mark.parametrize("count", [1, 3, 40])
def test_any_amount_of_labels_any_size_and_a_json_state(name, count):
    traces = voters([0.8, 0.7], 20, 2) + voters([0.8, 0.7], 20, 5)
    rule, again = make_aggregator(name).fit(traces[:count], golds(traces[:count])), make_aggregator(name)
    again.restore(json.loads(json.dumps(rule.state())))
    stranger = Trace.from_votes(["x", "y", "z"], [{"s0": "x", "new": "y"}])
    assert again.posteriors([*traces, stranger]) == rule.posteriors([*traces, stranger])
    assert all(sum(posterior.values()) == pytest.approx(1) for posterior in rule.posteriors([*traces, stranger]))


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [("df-quad", 0.75, 0.4), ("quadratic-energy", 0.6, 0.512), ("euler", 0.588897, 0.738732)],
)
def test_gradual_semantics(name, first, second):
    assert SEMANTICS[name](0.5, [0.8], [0.3]) == pytest.approx(first, abs=1e-6)
    assert SEMANTICS[name](0.8, [0.25], [0.5, 0.5]) == pytest.approx(second, abs=1e-6)


def test_a_rule_that_calls_a_model_says_so():
    with pytest.raises(InputError, match="calls a model"):
        make_aggregator("moa").posteriors(voters([0.8], 1))
