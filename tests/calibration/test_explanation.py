"""Each explanation adds up to its verdict."""

import math

import pytest

from council import Council, Simulator, Trace, aggregate
from council.calibration.verdict import answers_of, stance_of, tied_answers
from tests.provider import honest, numbered, propose
from tests.traces import pair_votes, ratings, voters


def assert_adds_up(verdict, costs=None):
    lead = verdict.explanation
    parts = [part.contribution or 0 for part in verdict.evidence.values()]
    assert sum(parts) + sum(lead.terms.values()) == pytest.approx(lead.total, abs=1e-4)
    assert "other" not in lead.terms
    if lead.unit == "log-odds":
        merits = [verdict.posterior[x] * (costs or {}).get(x, 1) for x in (verdict.answer, lead.runner_up)]
        assert lead.total == pytest.approx(math.log(merits[0] / merits[1]))


@pytest.mark.parametrize("rule", ["auto", "bda-shared", "bda-per-agent", "bda-confusion", "ds-em", "plurality"])
def test_in_a_debate(rule):
    for verdict in aggregate(Simulator([0.8, 0.7, 0.6], candidates=3).traces(30), rule=rule):
        assert_adds_up(verdict)
        assert len(verdict.explanation.earlier) == verdict.trace.rounds - 1


@pytest.mark.parametrize(("rows", "settings"), [(ratings(30), {"scale": range(1, 6)}), (pair_votes(30), {})])
def test_on_scales_and_pairs(rows, settings):
    for verdict in aggregate(rows, **settings):
        assert_adds_up(verdict)


def test_under_costs_and_a_base_rate():
    for verdict in aggregate(voters([0.8, 0.7], 30), costs={"c1": 20}, base_rate={"c1": 0.05}):
        assert_adds_up(verdict, {"c1": 20})
        assert {"costs", "correction"} <= verdict.explanation.terms.keys()


def test_ask_shows_the_base_rate_that_overrules_every_seat(provider, write, cli):
    seats = [provider.seat(name, propose("yes")) for name in "abc"]
    config = write("c.yaml", {"seats": seats, "protocol": {"rounds": 1}, "candidates": ["yes", "no"]})
    Council.from_yaml(config).calibrate(
        [row | {"gold": "no" if n % 8 else "yes"} for n, row in enumerate(numbered(32))]
    )
    verdict = Council.from_yaml(config).deliberate("Question number 99?")
    assert verdict.answer == "no"
    assert_adds_up(verdict)
    lines = [" ".join(line.split()) for line in cli("ask", config, "Question number 99?").out.splitlines()]
    assert f"Base rate {verdict.explanation.terms['base_rate']:+.2f}" in lines
    assert any(line.startswith(f"Total {verdict.explanation.total:+.2f} log-odds for no") for line in lines)
    assert "Base rate" in verdict._repr_html_()


def test_a_tie_is_called_one(provider, write, cli):
    seats = [provider.seat(name, propose(name)) for name in "abc"]
    config = write("c.yaml", {"seats": seats, "protocol": {"rounds": 1}, "aggregator": "plurality"})
    assert "A tie between a, b, c" in cli("ask", config, "Which?", "--candidates", "a,b,c").out
    assert tied_answers(Council(seats=[provider.seat("a", honest)]).deliberate(numbered(1)[0])) == []


def test_a_seat_that_lies_only_in_the_debate():
    def debate(opened):
        wrong = "c1" if opened.gold == "c0" else "c0"
        openings = {move.seat: move.answer for move in opened.moves}
        return Trace.from_votes(opened.labels, [openings, openings | {"s1": wrong}], id=opened.id, gold=opened.gold)

    verdicts = aggregate(list(map(debate, voters([0.7, 0.75], 100))))
    assert all(verdict.explanation.later_weights["s1"] < 0 for verdict in verdicts)
    assert all(stance_of(verdict, "s1").endswith("inverted") for verdict in verdicts)
    turned = next(verdict for verdict in verdicts if verdict.trace.moves[1].answer == verdict.trace.gold == "c0")
    assert answers_of(turned, "s1") == ["c0", "c1"]
    assert len(answers_of(turned, "s0")) == 1
