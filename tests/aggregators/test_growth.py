import tracemalloc

import numpy as np
import pytest

from council import Trace, make_aggregator
from council.aggregators._core.tally import Tally
from tests.traces import golds, voters

RULES = ["auto", "plurality", "bda-per-agent", "bda-confusion", "ds-em", "stacking", "gated-vote", "best-seat"]


@pytest.mark.parametrize("name", RULES)
def test_a_weight_is_the_mean_lead_of_a_lone_proposal(name):
    traces = voters([0.8, 0.5, 0.1], 40, size=4)
    rule = make_aggregator(name).fit(traces, golds(traces))
    model = rule._stages[0].model.classes if name == "auto" else rule
    labels = ["c2", "unheard of", "c0", "c3"]
    evidence = rule.evidence(Trace.from_votes(labels, [{"s0": "c0", "s1": "c2", "s2": None, "new": "c3"}]))
    for seat, part in evidence.items():
        alone = Tally.of([Trace.from_votes(labels, [{seat: label}]) for label in labels])
        scores = model.seat_scores(alone)[:, 0]
        leads = scores.diagonal()[:, None] - scores
        assert part.weight == pytest.approx(leads[~np.eye(4, dtype=bool)].mean(), abs=1e-9)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("name", RULES)
def test_a_verdict_among_many_candidates_builds_no_square(name):
    traces = voters([0.8] * 10, 5, size=1000)
    rule = make_aggregator(name, **({"c": 1} if name == "stacking" else {})).fit(traces, golds(traces))
    tracemalloc.start()
    rule.evidence(traces[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < np.zeros((1000, 1000)).nbytes / 2
