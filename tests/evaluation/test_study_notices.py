import pytest

from council import Trace, attack, compare, stress
from council.studies.stress import Stress
from tests.traces import voters

TRACES = voters([0.8, 0.7], 20)
WITH_A_STRAY = [
    Trace.from_votes(["c0", "c1", "ERROR"], [{"s0": "c0"}], id=trace.id, gold=trace.gold) for trace in TRACES
]


def codes(result):
    assert result.warnings == [notice.message for notice in result.notices]
    return [notice.code for notice in result.notices]


@pytest.mark.parametrize(
    ("traces", "expected"),
    [
        (TRACES, []),
        (TRACES[:19], ["few_clusters"]),
        ([*TRACES, Trace.from_votes(["c0", "c1"], [{"s0": "c0"}], id="unlabelled")], ["no_gold"]),
        (WITH_A_STRAY, ["stray_candidate"]),
        (attack(TRACES, k=1, schedule="sleeper"), ["missing_phase"]),
    ],
)
def test_the_codes_of_a_comparison(traces, expected):
    assert codes(compare(traces, arms=["plurality"])) == expected


def test_a_stress_result_loads_with_or_without_its_codes():
    result = stress(TRACES, labels=5, arms=["plurality"], k=[1], schedules=["shift"], draws=1)
    assert codes(result) == ["no_policy_shift"]
    assert Stress.model_validate_json(result.model_dump_json()) == result
    text_only = Stress.model_validate_json(result.model_dump_json(exclude={"notices"}))
    assert codes(text_only) == ["other"]
    assert text_only.warnings == result.warnings
