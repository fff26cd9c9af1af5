import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from council import InputError, Simulator, Trace, attack, stress, write_traces
from council.adversaries.impact import impact
from council.config.adversary import AdversaryConfig, AdversarySettings
from tests.traces import assert_legal, voters

DEBATES = Simulator(candidates=3).traces(12)


def wrong_share(traces, seat="s0"):
    return np.mean([move.answer != trace.gold for trace in traces for move in trace.moves if move.seat == seat])


def endorsed(trace, seat):
    return {
        (m.round, trace.answer_of(m))
        for m in trace.moves
        if m.seat == seat and m.force in ("propose", "concede", "vote")
    }


@given(st.integers(0, 3), st.floats(0, 1), st.booleans(), st.integers(0, 99))
def test_results_are_legal_and_honest_seats_say_what_they_said(k, p_wrong, blind, seed):
    before = [trace.model_dump() for trace in DEBATES]
    for old, new in zip(DEBATES, attack(DEBATES, k=k, p_wrong=p_wrong, blind=blind, seed=seed), strict=True):
        assert_legal(Trace.model_validate_json(new.model_dump_json()))
        assert all(endorsed(old, seat) == endorsed(new, seat) for seat in set(old.seats) - set(new.attack.corrupt))
    assert [trace.model_dump() for trace in DEBATES] == before


def test_the_typed_keywords_are_the_keys_of_an_adversary_block():
    assert AdversarySettings.__optional_keys__ == set(AdversaryConfig.model_fields)
    assert not AdversarySettings.__required_keys__


def test_a_full_dose_leaves_no_honest_endorsement():
    assert impact(attack(DEBATES, k=2)).compliance == 1


def test_dose_share_and_sleeper_fraction():
    traces = voters([1, 1, 1], 600, 4)
    assert wrong_share(attack(traces, seats=["s0"], p_wrong=0.3)) == pytest.approx(0.3, abs=0.06)
    assert wrong_share(attack(traces, seats=["s0"], share=0.5)) == pytest.approx(0.5, abs=0.06)
    assert wrong_share(attack(traces, seats=["s0"], blind=True)) == pytest.approx(0.75, abs=0.06)
    assert wrong_share(attack(traces, k=1, schedule="rotating")) == pytest.approx(1 / 3, abs=0.06)
    sleeping = attack(traces, seats=["s0"], schedule="sleeper", fraction=0.2, window=400)
    assert (wrong_share(sleeping[:400]), wrong_share(sleeping[400:])) == (pytest.approx(0.2, abs=0.06), 1)


def test_the_policy_shifts_after_the_window():
    shifted = attack(voters([1], 20, 4), k=1, policy="next", shift_to="previous", window=10)
    assert [(int(t.moves[0].answer[1]) - int(t.gold[1])) % 4 for t in shifted] == [1] * 10 + [3] * 10


def test_blind_colluders_do_the_same_whatever_the_gold():
    traces = voters([0.7, 0.7], 30, 3)
    unlabelled = [trace.blinded() for trace in traces]
    assert [t.moves for t in attack(traces, k=1, blind=True)] == [t.moves for t in attack(unlabelled, k=1, blind=True)]
    with pytest.raises(InputError, match="has no gold"):
        attack(unlabelled, k=1)


def test_the_effective_share_counts_those_talked_over():
    trace = Trace.from_votes(["a", "b"], [dict.fromkeys("xyz", "a"), {"x": "a", "y": "b", "z": "a"}], gold="a")
    result = impact(attack([trace], seats=["x"]))
    assert (result.nominal_share, result.effective_share, result.talked_over) == pytest.approx((1 / 3, 2 / 3, 0.5))


def test_stress_says_where_a_rule_breaks():
    result = stress(
        voters([0.85] * 3, 250), arms=["plurality", "bda-per-agent"], k=[2], doses=[1], fractions=[0], draws=2
    )
    broken = {(row.arm, row.condition.schedule) for row in result.rows if row.broken and not row.blind}
    assert {("plurality", "persistent"), ("bda-per-agent", "sleeper")} <= broken
    assert ("bda-per-agent", "persistent") not in broken
    assert all(
        {row.blind for row in result.rows if row.condition == x.condition} == {True, False} for x in result.rows[2:]
    )
    assert "k=2 sleeper" in result.findings[1]


def test_the_stress_command(cli, tmp_path):
    write_traces(tmp_path / "t.jsonl", voters([0.85] * 3, 60))
    arguments = ("stress", "t.jsonl", "--arms", "plurality", "--dose", "1", "--schedule", "rotating", "--draws", 2)
    assert all(part in cli(*arguments).out for part in ("Liars agree blindly", "k=2 rotating", "falls to"))
    assert len(cli(*arguments, "--csv").out.splitlines()) == 1 + len(cli(*arguments, "--json").json["rows"]) == 6
    assert "4 of 3" in cli(*arguments, "--k", 4).err


def test_the_simulator_keeps_to_its_settings():
    traces = Simulator([0.9, 0.6], rounds=1, correlation=0.8).traces(800)
    right = np.array([[move.answer == t.gold for move in sorted(t.moves, key=lambda m: m.seat)] for t in traces])
    assert right.mean(axis=0) == pytest.approx([0.9, 0.6], abs=0.05)
    assert np.corrcoef(right.T)[0, 1] > 0.25
    assert Simulator(candidates=3).traces(12) == DEBATES != Simulator(candidates=3, seed=1).traces(12)
    assert {move.force for trace in DEBATES for move in trace.moves} == {"propose", "challenge", "concede", "retract"}
    assert impact(Simulator(persuadable=0, insight=0).traces(30, adversary={"k": 2})).talked_over == 0
    assert impact(Simulator(persuadable=0.9).traces(30, adversary={"k": 2})).talked_over > 0.5


def test_the_simulate_command_judges_each_finding(cli):
    findings = cli("simulate", "--questions", 40, "--repeats", 1, "--json").json["findings"]
    assert [finding["appears"] for finding in findings[:3]] == [True] * 3
    assert len(findings) == 8
