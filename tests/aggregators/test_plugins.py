from pathlib import Path

import pytest

from council import Council, CouncilError, compare, write_traces
from examples.custom_rule import AccuracyWeighted
from tests.provider import honest, liar, numbered
from tests.traces import voters


def test_the_example_runs(python, tmp_path):
    write_traces(tmp_path / "t.jsonl", voters([0.9, 0.3, 0.6], 80))
    assert "plain vote" in python(Path(__file__).parents[2] / "examples/custom_rule.py", "t.jsonl").out


def test_an_object_is_calibrated_and_reloaded(provider, write):
    config = write(
        "c.yaml", {"seats": [provider.seat("a", honest), provider.seat("b", liar)], "protocol": {"rounds": 1}}
    )
    Council.from_yaml(config, aggregator=AccuracyWeighted()).calibrate(write("l.jsonl", numbered(16)))
    verdict = Council.from_yaml(config, aggregator=AccuracyWeighted()).deliberate("Question number 1?", ["yes", "no"])
    assert (verdict.answer, verdict.calibrated, verdict.aggregator) == ("yes", True, "AccuracyWeighted")


def test_entry_points(provider, tmp_path, monkeypatch):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[council.aggregators]\nlast = mine:Last\n[council.protocols]\nonce = mine:Once\n"
    )
    (tmp_path / "mine.py").write_text("""
from council.protocols import Cue, Protocol
class Last:
    def __init__(self, sure=1): self.sure = sure
    def posteriors(self, traces): return [{t.labels[-1]: self.sure, t.labels[0]: 1 - self.sure} for t in traces]
class Once(Protocol):
    def cues(self, referee): return [] if referee.round else [Cue(referee.seats[0])]
""")
    monkeypatch.syspath_prepend(tmp_path)
    council = Council(seats=[provider.seat("a", honest)], protocol="once", aggregator={"name": "last", "sure": 0.75})
    verdict = council.deliberate("Question number 1?", ["yes", "no"])
    assert (verdict.answer, verdict.confidence, verdict.calibrated, verdict.usage.calls) == ("no", 0.75, False, 1)


def test_a_rule_that_returns_no_probabilities_is_named():
    class Sloppy:
        def posteriors(self, traces):
            return [{"c0": 3} for _ in traces]

    with pytest.raises(CouncilError, match="Sloppy gave"):
        compare(voters([0.8], 20), arms=[Sloppy()])


def test_a_saved_state_is_restored_and_not_refitted(provider, write):
    class Counting:
        def fit(self, traces, golds):
            self.words = sum(len(trace.question.split()) for trace in traces)

        def state(self):
            return {"words": self.words}

        def restore(self, state):
            self.words = state["words"]

        def posteriors(self, traces):
            return [{"yes": self.words / 100, "no": 1 - self.words / 100}] * len(traces)

    config = write("c.yaml", {"seats": [provider.seat("a", honest)], "protocol": {"rounds": 1}})
    Council.from_yaml(config, aggregator=Counting()).calibrate(write("l.jsonl", numbered(20)))
    assert (
        Council.from_yaml(config, aggregator=Counting()).deliberate("Question number 1?", ["yes", "no"]).confidence
        == 0.6
    )
