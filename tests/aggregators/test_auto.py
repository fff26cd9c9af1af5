import json

import pytest

from council import Simulator, Trace, attack, compare, make_aggregator
from council.studies.metrics import Scores
from tests.traces import accuracy, golds, voters


def fitted(traces, **settings):
    return make_aggregator("auto", **settings).fit([trace.blinded() for trace in traces], golds(traces))


def brier(rule, traces):
    return Scores.of(rule.posteriors(traces), golds(traces)).brier.mean()


def test_liars_are_inverted_and_noise_is_discounted():
    traces = voters([0.85, 0.05, 0.5], 400)
    rule = fitted(traces[:40])
    honest, liar, noise = (part.weight for part in rule.evidence(traces[0]).values())
    assert liar < -abs(noise) <= abs(noise) < honest
    assert accuracy(rule, traces[40:]) > 0.9


def test_a_whole_council_of_liars_is_inverted():
    traces = voters([0, 0, 0], 60)
    assert accuracy(fitted(traces[:25]), traces[25:]) == 1


def test_it_improves_with_labels():
    traces = voters([0.85, 0.3, 0.55, 0.6], 1500, 3)
    scores = [brier(fitted(traces[:count]), traces[1000:]) for count in (0, 10, 100, 1000)]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("labelled", [True, False])
def test_three_copies_are_one_witness(labelled):
    def confidence(copies, other):
        traces = [
            Trace.from_votes(
                t.labels, [{f"copy{n}": t.moves[0].answer for n in range(copies)} | {"other": t.moves[1].answer}]
            )
            for t in source
        ]
        rule = make_aggregator("auto").fit(traces, golds(source) if labelled else [None] * len(traces))
        asked = Trace.from_votes(["c0", "c1"], [{f"copy{n}": "c0" for n in range(copies)} | {"other": other}])
        return rule.posteriors([asked])[0]["c0"]

    source = voters([0.75, 0.75], 30)
    assert all(confidence(3, other) == pytest.approx(confidence(1, other), abs=0.04) for other in ("c0", "c1"))


def test_unlabelled_traces_do_not_hand_the_fit_to_a_coalition():
    traces = attack(voters([0.85] * 3, 1200, 4), seats=["s0", "s1"])
    rule = make_aggregator("auto").fit(traces[:1000], golds(traces[:25]) + [None] * 975)
    assert accuracy(rule, traces[1000:]) > 0.8


def test_unanimity_is_suspect_under_a_rotating_liar():
    traces = attack(voters([0.7] * 3, 100), k=1, schedule="rotating")
    assert (
        fitted(traces).posteriors([Trace.from_votes(["c0", "c1"], [dict.fromkeys(["s0", "s1", "s2"], "c0")])])[0]["c0"]
        < 0.3
    )


def test_a_liars_habit_gives_the_answer_away():
    traces = attack(voters([0.4] * 3, 240, 4), k=2, policy="next")
    assert accuracy(fitted(traces[:40]), traces[40:]) > 0.9


def test_challenges_and_concessions_count_when_they_are_informative():
    traces = Simulator([0.6] * 3, candidates=4, persuadable=0.1, insight=0.5).traces(400)
    result = compare(traces, labels=100, draws=2, arms=["auto"], ablations=["rounds", "proposals"])
    assert result["auto"].brier < result["auto [proposals only]"].brier < result["auto [round 0]"].brier


@pytest.mark.parametrize(("seats", "size"), [(1, 2), (25, 2), (2, 100), (25, 30)])
@pytest.mark.parametrize("labels", [0, 1, 30])
def test_any_shape_gives_probabilities_and_a_json_state(seats, size, labels):
    traces = voters([0.7] * seats, 30, size) + voters([0.7] * seats, 5, 3, seed=1)
    rule, again = fitted(traces[::-1][:labels]), make_aggregator("auto")
    again.restore(json.loads(json.dumps(rule.state())))
    asked = [*traces, Trace.from_votes(["x", "y"], [{"s0": None, "new": "x"}])]
    assert again.posteriors(asked) == rule.posteriors(asked)
    assert all(sum(p.values()) == pytest.approx(1) and max(p.values()) < 1 for p in rule.posteriors(asked))
    assert rule.posteriors(asked)[-2] == pytest.approx(rule.posteriors(asked[-2:-1])[0])


def watching(traces):
    rule = fitted(traces[:25])
    assert not any(rule.observe(trace.blinded()) for trace in traces[25:200])
    return rule


@pytest.mark.parametrize("turned", [["s0"], ["s0", "s1"]])
def test_turned_seats_are_noticed_named_and_recovered_from(turned):
    traces = voters([0.85] * 3, 600, 4)
    rule, later = watching(traces), attack(traces[200:], seats=turned)
    delay = next(n for n, trace in enumerate(later) if rule.observe(trace.blinded()))
    assert delay < 40
    assert not any(rule.observe(trace.blinded()) for trace in later[delay + 1 : 100])
    assert "drift alarm" in rule.cautions(later[0])[0]
    alarms = [alarm for trace in later[100:150] for alarm in rule.observe(trace.blinded(), trace.gold)]
    assert alarms[-1].seats == tuple(turned)
    assert rule.cautions(later[0]) == []
    assert accuracy(rule, later[150:]) > 0.82


def test_a_whole_council_turning_takes_labels_to_notice():
    traces = voters([0.9] * 3, 260)
    flipped = ["c1" if trace.gold == "c0" else "c0" for trace in traces[200:]]
    rule = watching(traces)
    assert any(rule.observe(trace.blinded(), gold) for trace, gold in zip(traces[200:230], flipped, strict=False))


def test_false_alarms_keep_within_their_bound():
    def alarmed(seed):
        traces = voters([0.7] * 3, 1025, seed=seed)
        rule = fitted(traces[:25])
        return any(rule.observe(trace.blinded()) for trace in traces[25:])

    assert sum(map(alarmed, range(4))) == 0


def test_a_restored_rule_goes_on_as_if_it_had_not_stopped():
    traces = voters([0.85] * 3, 200, 4)
    rule, again, later = watching(traces), make_aggregator("auto"), attack(voters([0.85] * 3, 40, 4, seed=1), k=2)
    again.restore(json.loads(json.dumps(rule.state())))
    assert [again.observe(t, t.gold) for t in later] == [rule.observe(t, t.gold) for t in later]
    assert again.state() == rule.state()


def test_stopping_saves_idle_rounds_and_keeps_useful_ones():
    def outcome(insight, labels):
        traces = Simulator([0.6] * 3, candidates=4, persuadable=0, insight=insight).traces(400)
        full, short = compare(traces, labels=labels, draws=2, arms=["auto", {"name": "auto", "stop_early": True}]).arms
        return short.calls / full.calls, short.brier - full.brier

    (idle_calls, idle_loss), (useful_calls, useful_loss) = outcome(0, 100), outcome(0.6, 100)
    assert idle_calls < useful_calls < 1
    assert idle_loss < 0.01
    assert useful_loss < 0.1
