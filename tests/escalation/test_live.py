"""A live council that asks its seats in turn."""

from collections import Counter
from statistics import fmean

import pytest

from council import Aggregator, Council, InputError
from tests.escalation.conftest import ESCALATE, ask, judge
from tests.grading.test_pairs import PAIR, fair, pairs, swayed
from tests.grading.test_scales import LEVELS, rated, rater
from tests.provider import error, honest, numbered
from tests.world import World, codes


def test_the_calls_reported_are_the_calls_made(escalating, provider):
    council = escalating({"aggregator": ESCALATE | {"audit": 0.2}})
    council.calibrate(numbered(40))
    assert len(provider.requests) == 120
    provider.requests.clear()
    verdicts = ask(council, 40)
    made = Counter((request.number, request.model.removeprefix("model-")) for request in provider.requests)
    reported = [(1000 + n, seat) for n, verdict in enumerate(verdicts) for seat in verdict.trace.escalation.asked]
    assert made == Counter(reported)
    assert sum(verdict.usage.calls for verdict in verdicts) == len(provider.requests) < 80
    assert not any(request.moves for request in provider.requests)
    assert all(verdict.calibrated and not verdict.notices for verdict in verdicts)
    audits = [verdict for verdict in verdicts if verdict.trace.escalation.why == "audit"]
    assert 0 < len(audits) < 20
    assert {verdict.usage.calls for verdict in audits} == {3}


def test_a_seat_that_was_not_asked_has_not_failed(escalating, cli):
    council = escalating()
    council.calibrate(numbered(40))
    verdict = ask(council, 8)[-1]
    assert verdict.trace.escalation.asked == ("strong",)
    assert set(verdict.not_asked) == set(verdict.trace.not_asked) == {"weak", "fair"}
    assert [part.stance for part in verdict.evidence.values()] == ["not asked", "trusted", "not asked"]
    assert (verdict.trace.failures, council.status().alarms) == ((), [])
    ran = cli("ask", "c.yaml", "Question number 7?")
    assert "Not asked: " in ran.out
    assert not ran.err


def test_of_two_equal_seats_the_cheaper_is_asked(escalating):
    for cheap in "ab":
        council = escalating(prices={"a": 10, "b": 10, cheap: 1}, a=honest, b=honest)
        council.calibrate(numbered(30))
        assert ask(council, 1)[0].trace.escalation.asked == (cheap,)


def test_with_no_fit_for_the_question_everyone_is_asked(escalating):
    council = escalating({"candidates": None})
    assert council.deliberate("Question number 1?", ["yes", "no"]).trace.escalation.why == "no_fit"
    council.calibrate(numbered(30))
    for candidates in (["yes", "no", "maybe"], None):
        assert council.deliberate("Question number 1?", candidates).usage.calls == 3


def test_a_seat_that_is_down_is_passed_over(escalating, provider):
    council = escalating()
    council.calibrate(numbered(40))
    usual = ask(council, 1)[0]
    provider.scripts["model-strong"] = [error(503)]
    verdicts = ask(council, 6)
    assert all(verdict.calibrated and "seat_failed" in codes(verdict) for verdict in verdicts)
    assert all(verdict.evidence["strong"].stance == "silent" for verdict in verdicts)
    assert fmean(verdict.confidence for verdict in verdicts) < usual.confidence
    assert [(alarm.cause, *alarm.seats) for alarm in council.status().alarms] == [("down", "strong")]


def test_there_is_a_debate_only_after_every_opening(escalating, provider):
    council = escalating({"protocol": {"rounds": 2}}, a=0.8, b=0.8, c=0.8)
    council.calibrate(numbered(40))
    provider.requests.clear()
    traces = [verdict.trace for verdict in ask(council, 30)]
    assert {trace.rounds for trace in traces if trace.not_asked} == {1}
    assert sum(len(trace.calls) for trace in traces) == len(provider.requests) < 30 * 3


def test_a_scale(escalating):
    council = escalating({"candidates": None, "scale": LEVELS}, a=rater(-1), b=rater(0), c=rater(0))
    council.calibrate(rated(30, 30))
    rows = rated(40, 40)[30:]
    verdicts = [council.deliberate(row) for row in rows]
    assert [verdict.score for verdict in verdicts] == pytest.approx([int(row["gold"]) for row in rows], abs=0.4)
    assert all(verdict.calibrated for verdict in verdicts)
    assert fmean(verdict.usage.calls for verdict in verdicts) < 2.5


def test_a_seat_sees_a_pair_in_both_orders_or_not_at_all(escalating, provider):
    council = escalating({"candidates": None, "pair": PAIR}, b=swayed, a=fair)
    council.calibrate(pairs(30, 30))
    provider.requests.clear()
    verdict = council.deliberate(pairs(32)[31])
    assert (verdict.answer, verdict.calibrated, verdict.warnings) == ("response_a", True, [])
    assert (list(verdict.not_asked), len(provider.to("a")), len(provider.requests)) == (["b"], 2, 2)


@pytest.fixture
def world(monkeypatch, tmp_path):
    return World(monkeypatch, tmp_path, a=0.92, b=0.8, c=0.8, d=0.8)


def calibrated(world, labels=100, **settings):
    council = world.council(**{"aggregator": ESCALATE} | settings)
    council.calibrate(world.labelled(labels))
    return council


def calls(verdicts):
    return fmean(verdict.usage.calls for verdict in verdicts)


def test_the_confidence_holds_wherever_it_stopped(world):
    verdicts = world.ask(calibrated(world, 300), 500)
    assert calls(verdicts) < 3
    for stopped_early in (True, False):
        some = [verdict for verdict in verdicts if bool(verdict.not_asked) == stopped_early]
        if len(some) >= 100:
            assert fmean(verdict.confidence for verdict in some) == pytest.approx(world.share_right(some), abs=0.06)


def test_costs_make_it_look_harder_before_the_risky_answer(world):
    verdicts = world.ask(calibrated(world, costs={"no": 20}), 100)
    yes, no = ([verdict for verdict in verdicts if verdict.answer == answer] for answer in ("yes", "no"))
    assert calls(yes) > calls(no)
    assert all(verdict.posterior["no"] < 1 / 21 for verdict in yes)


def test_it_does_not_stop_where_it_would_have_to_abstain(world):
    verdicts = world.ask(calibrated(world, 300, max_error=0.08), 200)
    answered = [verdict for verdict in verdicts if not verdict.abstained]
    assert not any(verdict.not_asked for verdict in verdicts if verdict.abstained)
    assert len(answered) > 80
    assert calls(answered) < 4
    assert world.share_right(answered) > 0.92


def test_audits_catch_a_first_seat_that_turns(world):
    world.accuracy.update(a=1, b=0.85, c=0.85, d=0.85)
    council = calibrated(world, 40, aggregator=ESCALATE | {"audit": 0.2})
    assert calls(world.ask(council, 60)) < 2.2
    world.accuracy["a"] = 0
    verdicts = world.ask(council, 120)
    assert "drift_alarm" in codes(verdicts[-1])
    assert (verdicts[-1].trace.escalation.why, verdicts[-1].usage.calls) == ("alarm", 4)
    assert world.ask(world.council(aggregator=ESCALATE), 1)[0].trace.escalation.why == "alarm"


def test_feedback_on_escalated_verdicts_keeps_it_calibrated_and_cheap(world):
    council = calibrated(world, 40, aggregator=ESCALATE | {"audit": 0.05})
    verdicts = world.ask(council, 150, feedback=True)
    assert all(verdict.calibrated for verdict in verdicts)
    assert calls(verdicts[100:]) < 3.2
    assert council.status().seats["d"].accuracy > 0.6


class UntilTwoAgree(Aggregator):
    audit = 0

    def fit(self, traces, golds):
        return self

    def posteriors(self, traces):
        return [{x: (1 + sum(m.answer == x for m in t.moves)) / (2 + len(t.moves)) for x in t.labels} for t in traces]

    def seats_in_order(self, prices, costs):
        return sorted(prices, key=prices.get)

    def has_heard_enough(self, trace):
        assert trace.gold is None
        return max(Counter(move.answer for move in trace.moves).values()) >= 2


def test_a_users_rule_can_escalate(escalating, tmp_path):
    escalating(prices={"a": 3, "b": 2, "c": 1}, a=honest, b=honest, c=judge("c", 0.7))
    council = Council.from_yaml(tmp_path / "c.yaml", aggregator=UntilTwoAgree())
    council.calibrate(numbered(25))
    assert {verdict.trace.escalation.asked for verdict in ask(council, 20)} == {("c", "b"), ("c", "b", "a")}


def test_a_quote_shows_a_users_rule_no_gold(escalating, tmp_path):
    escalating({"calibration": "c.fit.json"}, a=honest, b=honest, c=honest)
    council = Council.from_yaml(tmp_path / "c.yaml", aggregator=UntilTwoAgree())
    council.calibrate(numbered(25))
    rows = [{"question": f"Question number {number}?"} for number in range(100, 110)]
    assert council.estimate(rows, command="decide").total.calls == 20


@pytest.mark.parametrize("audit", [-0.1, 5, "some"])
def test_an_audit_is_a_share(escalating, audit):
    with pytest.raises(InputError, match="audit"):
        escalating({"aggregator": ESCALATE | {"audit": audit}})


def test_the_status_says_when_the_labels_are_too_few_to_escalate(world):
    council = calibrated(world, 8)
    assert "not_escalating" in codes(council.status())
    assert world.ask(council, 1)[0].trace.escalation.why == "too_few_labels"


def test_one_id_for_every_question_does_not_keep_them_from_audit(world):
    council = calibrated(world, 30, aggregator=ESCALATE | {"audit": 0.3})
    verdicts = [council.deliberate({"id": "ticket", "question": f"Question number {n}?"}) for n in world.fresh(30)]
    assert 0 < sum(verdict.trace.escalation.why == "audit" for verdict in verdicts) < 20
