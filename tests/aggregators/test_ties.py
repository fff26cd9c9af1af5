"""`auto` on pairs whose golds may be ties."""

from benchmarks.judgements import as_classes, simulated_pairs
from council import make_aggregator


def brier(traces, labels):
    """The Brier score on the last 200 traces, summed over fits on ten sets of labels."""
    test = traces[-200:]
    total = 0
    for start in range(0, 10 * labels, labels):
        train = traces[start : start + labels]
        rule = make_aggregator("auto").fit(train, [trace.gold for trace in train])
        for trace, posterior in zip(test, rule.posteriors(test), strict=True):
            total += sum((chance - (label == trace.gold)) ** 2 for label, chance in posterior.items())
    return total


def test_with_weak_seats_and_many_ties_pairs_do_better_than_plain_classes():
    traces = simulated_pairs(0.35, 0.1, [0.62] * 4, 0.4)
    assert brier(traces, 25) < brier(as_classes(traces), 25)


def test_with_ties_it_still_finds_the_one_good_seat():
    traces = simulated_pairs(0.35, 0.1, [0.95, 0.6, 0.55, 0.5], 0.2)[:100]
    evidence = make_aggregator("auto").fit(traces, [trace.gold for trace in traces]).evidence(traces[0])
    assert evidence["s0"].weight > 3 * max(abs(evidence[seat].weight) for seat in ("s1", "s2", "s3"))
