import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from council import InputError, Trace, make_aggregator
from council.aggregators._core.labelled import stratified_folds
from council.protocols import Move
from tests.traces import accuracy, from_notation, golds, voters

BDA = ["bda-shared", "bda-per-agent", "bda-confusion"]


def coins(mus, s):
    rule = make_aggregator("bda-per-agent")
    rule.restore({"b": 0.5, "kappa": 0, "s": s, "tau": 1, "mu": {f"s{n}": mu for n, mu in enumerate(mus)}})
    return rule


def chances(rule, trace):
    return list(rule.posteriors([trace])[0].values())


@pytest.mark.parametrize(
    ("mus", "s", "notation", "expected"),
    [
        ([0.6] * 3, 8, "e0 / e0 / e1", [0.6, 0.4]),
        ([0.5] * 3, 8, "e0 e0 e0 / e0 e0 e0 / e0 e0 e0", [0.5, 0.5]),
        ([0.8, 0.2, 0.2], 16, "e0 / e1 / e1", [0.984615, 0.015385]),
        ([0.6] * 3, 8, "e0 x1 / e0 e0 / e1 e0", [0.810993, 0.189007]),
        ([0.5] * 3, 8, "e0 x1 / e1 e0 / e2", [0.571429, 0.142857, 0.285714]),
    ],
)
def test_one_coin_matches_numerical_integration(mus, s, notation, expected):
    assert chances(coins(mus, s), from_notation(len(expected), notation)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("notation", "expected"), [("e2", [0.417738, 0.241181, 0.341081]), ("e2 x0", [0.386653, 0.315701, 0.297646])]
)
def test_confusion_matches_worked_values(notation, expected):
    seen = [Trace.from_votes(["c0", "c1", "c2"], [{"s0": said}]) for said in ["c2"] * 4 + ["c0"] * 2]
    rule = make_aggregator("bda-confusion", lam=4, tau=0.5).fit(seen, ["c0"] * 4 + ["c2"] * 2)
    assert chances(rule, from_notation(3, notation)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("size", [2, 4])
def test_confidence_is_calibrated_on_data_from_the_model(size):
    rng, mus = np.random.default_rng(1), [0.7, 0.55, 0.3]
    traces = [voters([rng.beta(8 * mu, 8 - 8 * mu) for mu in mus], 1, size, 3, seed)[0] for seed in range(3000)]
    posteriors = coins(mus, 8).posteriors(traces)
    confidence = np.array([max(p.values()) for p in posteriors])
    right = np.array([max(p, key=p.get) == t.gold for p, t in zip(posteriors, traces, strict=True)])
    for part in np.array_split(np.argsort(confidence), 4):
        assert right[part].mean() == pytest.approx(confidence[part].mean(), abs=0.045)


@given(st.lists(st.lists(st.sampled_from(["e0", "e1", "x0", "x1"]), max_size=8), min_size=1, max_size=4))
def test_a_symmetric_prior_never_moves_with_two_candidates(seats):
    trace = from_notation(2, "/".join(map(" ".join, seats)))
    assert chances(coins([0.5] * 4, 8), trace) == pytest.approx([0.5, 0.5])


def test_repetition_is_bounded_for_two_candidates_but_not_for_more():
    def after(repeats, labels):
        trace = Trace.from_votes(labels, [{"s0": "a"}, {"s0": "a"}, {"s0": "b"}] * repeats)
        return max(chances(coins([0.6], 8), trace))

    assert after(500, ["a", "b"]) < 0.76
    assert after(500, ["a", "b", "c"]) > 0.999
    assert chances(coins([0.5], 8), from_notation(3, "e0"))[0] > 1 / 3


@pytest.mark.parametrize("name", [*BDA, "plurality", "auto"])
@given(prose=st.text())
def test_prose_changes_nothing(name, prose):
    trace = from_notation(3, "e0 x1 / e1 e0 / e2")
    moves = tuple(move.model_copy(update={"argument": f"{prose} Confidence: 0.99"}) for move in trace.moves)
    rule = make_aggregator(name)
    assert rule.posteriors([trace]) == rule.posteriors([trace.model_copy(update={"moves": moves})])


@given(st.floats(0.2, 0.8))
def test_a_small_change_of_prior_moves_the_posterior_little(mu):
    trace = from_notation(2, "e0 x1 / e0 e0 / e1")
    assert abs(chances(coins([mu] * 3, 8), trace)[0] - chances(coins([mu + 0.001] * 3, 8), trace)[0]) < 0.005


@pytest.mark.parametrize("count", [4, 40, 400])
def test_confusion_forgets_its_prior(count):
    seen = [Trace.from_votes(["a", "b"], [{"s": label}]) for label in "ab" * count]
    rule = make_aggregator("bda-confusion", lam=4, tau=1).fit(seen, list("ab" * count))
    assert 1 - rule.evidence(seen[0])["s"].reliability == pytest.approx(0.4 * 4 / (4 + count))


@pytest.mark.parametrize("name", ["bda-per-agent", "bda-confusion", "auto"])
def test_seats_below_chance_are_inverted(name):
    traces = voters([0.85, 0.1, 0.1], 325)
    rule = make_aggregator(name).fit(traces[:50], golds(traces[:50]))
    assert accuracy(rule, traces[50:]) > 0.85 > 0.2 > accuracy(make_aggregator("plurality"), traces[50:])
    assert [part.stance for part in rule.evidence(traces[30]).values()] == ["trusted", "inverted", "inverted"]


def test_one_move_each_is_a_weighted_vote_and_contributions_add_up():
    mus, trace = [0.8, 0.3, 0.6], Trace.from_votes(["a", "b"], [{"s0": "a", "s1": "b", "s2": "b"}])
    evidence = coins(mus, 8).evidence(trace).values()
    assert [part.weight for part in evidence] == pytest.approx([math.log(mu / (1 - mu)) for mu in mus])
    first, second = chances(coins(mus, 8), trace)
    assert sum(part.contribution for part in evidence) == pytest.approx(math.log(first / second))


@pytest.mark.parametrize("name", [*BDA, "plurality", "auto"])
def test_seat_order_changes_nothing(name):
    votes = {"a": "A", "b": None, "c": "B"}
    both = [Trace.from_votes(["A", "B"], [order]) for order in (votes, dict(reversed(votes.items())))]
    forward, backward = (make_aggregator(name).posteriors([trace])[0] for trace in both)
    assert forward == backward == {"A": 0.5, "B": 0.5}


def test_retractions_and_self_concessions_count_for_nothing():
    opening = Trace.from_votes(["a", "b"], [{"s": "a"}, {}])
    idle = [Move(id=force, seat="s", round=1, force=force, target="m1") for force in ("concede", "retract")]
    longer = opening.model_copy(update={"moves": (*opening.moves, *idle)})
    assert chances(make_aggregator("bda-shared"), longer) == chances(make_aggregator("bda-shared"), opening)


@pytest.mark.parametrize("name", BDA)
def test_questions_may_differ_in_size_and_state_survives_json(name):
    traces = voters([0.8, 0.7], 20, 2) + voters([0.8, 0.7], 20, 5)
    rule, again = make_aggregator(name).fit(traces, golds(traces)), make_aggregator(name)
    again.restore(json.loads(json.dumps(rule.state())))
    together = rule.posteriors(traces)
    assert again.posteriors(traces) == together
    for trace, posterior in zip(traces, together, strict=True):
        assert posterior == pytest.approx(rule.posteriors([trace])[0])
        assert (tuple(posterior), sum(posterior.values())) == (trace.labels, pytest.approx(1))


@pytest.mark.parametrize("name", BDA)
@pytest.mark.parametrize(
    ("labels", "silent", "warning"),
    [
        ("aba", False, "only 3 labels"),
        ("a", False, "only 1"),
        ("a" * 20, False, "every calibration label"),
        ("ab" * 10, False, "has the answer 'c'"),
        ("abc" * 7, True, "seat t made no move"),
    ],
)
def test_thin_calibration_gives_finite_probabilities_and_a_warning(name, labels, silent, warning):
    seen = [Trace.from_votes(list("abc"), [{"s": gold, "t": None if silent else gold}]) for gold in labels]
    rule = make_aggregator(name).fit(seen, list(labels))
    assert all(0 < p < 1 for p in chances(rule, Trace.from_votes(list("abc"), [{"s": "c", "t": "a", "new": "c"}])))
    assert warning in " ".join(rule.warnings_)


def test_a_setting_that_is_passed_is_fixed_and_the_rest_are_tuned():
    traces = voters([0.9, 0.2, 0.6], 60)
    state = make_aggregator("bda-per-agent", b=0.51, s=5).fit(traces, golds(traces)).state()
    assert (state["b"], state["s"], state["tau"]) == (0.51, 5, 1)
    assert state["kappa"] > 0


def test_temperature_is_tuned_on_request():
    copies = [Trace.from_votes(t.labels, [{"s": t.moves[0].answer}] * 6, gold=t.gold) for t in voters([0.6], 200, 4)]
    assert make_aggregator("bda-shared", tau="tune").fit(copies, golds(copies)).state()["tau"] < 0.5


def test_a_prior_holds_when_no_one_speaks():
    rule = make_aggregator("bda-shared", prior={"yes": 3, "no": 1})
    assert chances(rule, Trace.from_votes(["yes", "no"], [{"s": None}])) == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("bda-confuson", {}, "'bda-confusion'"),
        ("bda-shared", {"b": 1.5}, "b: "),
        ("bda-confusion", {"lambda": 2}, "'lam'"),
    ],
)
def test_bad_names_and_settings_are_explained(name, settings, message):
    with pytest.raises(InputError, match=message):
        make_aggregator(name, **settings)


def test_folds_keep_groups_whole_and_classes_even():
    groups = np.repeat(np.arange(20), 3)
    folds = stratified_folds(groups % 2, groups, 5)
    assert all(len(set(folds[groups == group])) == 1 for group in range(20))
    assert all((groups[folds == fold] % 2).mean() == 0.5 for fold in range(5))
