"""A new kind of task is one class, which every command then knows."""

import pytest

from council import Council, InputError, compare, measure, report
from council.protocols.tasks.task import Task
from tests.provider import propose
from tests.reports.conftest import rows_in


class Severity(Task):
    """Ordered classes whose values grow tenfold, and whose golds may be written as exclamation marks."""

    name = "severity"
    is_ordered = True

    def values(self):
        return {label: 10.0**place for place, label in enumerate(self.labels)}

    def read_gold(self, written, reading=None, is_guessed=False):
        return self.labels[len(written) - 1] if set(written) == {"!"} else super().read_gold(written, reading)


def test_it_is_decided_measured_compared_and_reported(provider, write, tmp_path):
    levels = ["low", "medium", "high"]
    seats = [provider.seat("a", lambda request: propose(levels[request.number % 3]))]
    path = write("c.yaml", {"seats": seats, "protocol": {"rounds": 1}, "kind": "severity", "candidates": levels})
    rows = [{"question": f"Fault number {n}", "gold": "!" * (n % 3 + 1)} for n in range(18)]
    verdicts = Council.from_yaml(path).decide(rows, tmp_path / "out.csv")
    assert (verdicts.summary.accuracy, verdicts[2].trace.kind, verdicts[2].score > 50) == (1, "severity", True)
    assert measure(tmp_path / "out.csv").value == pytest.approx(37)
    assert compare(tmp_path / "out.csv", arms=["auto"])["auto"].rps < 0.1
    assert rows_in(report(tmp_path / "out.csv", arms=["auto"]))[2]["gold"] == "high"
    Council.from_yaml(path).calibrate(rows)
    assert Council.from_yaml(path).deliberate("Fault number 20").calibrated


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "severty"}, "did you mean 'severity'"),
        ({"kind": "scale"}, "give the key `scale`"),
        ({"kind": "options", "scale": [1, 2]}, "leave `kind` out"),
        ({"kind": "open", "candidates": ["a", "b"]}, "have no `candidates`"),
    ],
)
def test_a_kind_that_cannot_be_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Council(seats=["openai/x"], **settings)
