"""Inspect's logs as tables."""

import pytest

from council import CouncilError, InputError, read_questions, read_traces
from council.files.tables import inspect_logs


@pytest.mark.graders
def test_a_log_has_a_row_for_each_sample(tmp_path):
    from inspect_ai import log as logs
    from inspect_ai.model import ModelOutput
    from inspect_ai.scorer import Score

    def sample(number, reply, mark):
        output = ModelOutput.from_content("m", reply)
        scores = {"strict": Score(value=mark), "kind": Score(value="C")}
        return logs.EvalSample(id=number, epoch=1, input=f"Double {number}", target="", output=output, scores=scores)

    spec = logs.EvalSpec(created="2025-01-01T00:00:00", task="t", dataset={}, model="m", config={})
    path = tmp_path / "run.eval"
    logs.write_eval_log(
        logs.EvalLog(status="success", eval=spec, samples=[sample(1, "2", "C"), sample(2, "5", "I")]), str(path)
    )
    questions = read_questions(path, columns={"context": "output"})
    assert [(x.id, x.question, x.context) for x in questions] == [("1", "Double 1", "2"), ("2", "Double 2", "5")]
    votes = read_traces(path, seats=["scores.strict", "scores.kind"])
    assert [move.answer for move in votes[1].moves] == ["I", "C"]
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="not an Inspect log"):
        read_traces(path)


def test_without_inspect_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(inspect_logs, "find_spec", lambda name: None)
    (tmp_path / "run.eval").write_bytes(b"PK\x03\x04")
    with pytest.raises(CouncilError, match="pip install inspect-ai"):
        read_traces(tmp_path / "run.eval")
