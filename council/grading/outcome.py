"""What a verdict table says of one row, and of them all."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from council.base.notices import Notice, WithNotices
from council.calibration.fitted_rule import Ruling
from council.calibration.verdict import Verdict
from council.protocols.records import Usage
from council.protocols.trace import Trace


class RowResult(NamedTuple):
    """A row that failed has no `answer`."""

    answer: str
    posterior: dict[str, float]
    calibrated: bool
    abstained: bool
    reason: str
    notices: list[Notice]
    score: float | None = None

    @classmethod
    def of(cls, decided: Ruling | Verdict) -> "RowResult":
        return cls(
            decided.answer,
            decided.posterior,
            decided.calibrated,
            decided.abstained,
            decided.reason,
            decided.notices,
            decided.score,
        )


def no_verdict(verdict_id: str, trace: Trace, rule: str, cause: str) -> Verdict:
    """What stands in the place of a row that failed. It isn't validated, since its trace may have no candidates."""
    return Verdict.model_construct(
        id=verdict_id,
        answer="",
        confidence=None,
        posterior={},
        calibrated=False,
        notices=[Notice(code="no_answer", message=cause)],
        warnings=[cause],
        aggregator=rule,
        evidence={},
        usage=trace.usage,
        trace=trace,
    )


class TableSummary(WithNotices):
    """How a table was decided.

    Attributes:
        rows: The rows of the table.
        answers: How many rows got each verdict. This is a count, and a biased estimate of the true rate.
        calibrated: The rows whose confidence can be read as a probability.
        abstained: The rows that are left to a human, under `max_error`.
        failed: The rows that have no verdict.
        labels: The rows that have both a gold and a verdict.
        accuracy: The share of those whose verdict, made without their gold, is right. None if there are none.
        position_bias: On pairs: the share of each seat's votes for the item shown first, less that for the second.
        played: The games played now. Repeated rows, and rows that were played before, take none.
        usage: Their calls, tokens and dollars.
        stopped: Why the run ended before every row was played, if it did.
        traces: The file that keeps the games, from which the table can be decided again for nothing.
        notices: What bears on the whole table, and what was said of its rows. `warnings` is their text.
    """

    rows: int
    answers: dict[str, int] = Field(default_factory=dict)
    calibrated: int = 0
    abstained: int = 0
    failed: int = 0
    labels: int = 0
    accuracy: float | None = None
    position_bias: dict[str, float] = Field(default_factory=dict)
    played: int = 0
    usage: Usage = Usage()
    stopped: str | None = None
    traces: Path | None = None


def summarised(
    outcome_at: Callable[[int], RowResult],
    outcome_of: Sequence[int],
    golds: Sequence[str | None],
    notices: Sequence[Notice],
    **run: Any,
) -> TableSummary:
    """Row `n` has `golds[n]`, and the outcome at `outcome_of[n]`. `run` are the summary's other fields."""
    answers: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    rows_with: Counter[str] = Counter()
    first_of_its_kind: dict[str, Notice] = {}
    for (number, gold), rows in Counter(zip(outcome_of, golds, strict=True)).items():
        outcome = outcome_at(number)
        answers[outcome.answer] += rows
        counts["calibrated"] += rows * outcome.calibrated
        counts["abstained"] += rows * outcome.abstained
        if gold is not None and outcome.answer:
            counts["labels"] += rows
            counts["right"] += rows * (outcome.answer == gold)
        for code in {notice.code for notice in outcome.notices}:
            rows_with[code] += rows
        for notice in outcome.notices:
            first_of_its_kind.setdefault(notice.code, notice)
    failed = answers.pop("", 0)
    of_rows = [_on_rows(notice, rows_with[code], len(golds) - failed) for code, notice in first_of_its_kind.items()]
    return TableSummary(
        rows=len(golds),
        answers=dict(answers.most_common()),
        calibrated=counts["calibrated"],
        abstained=counts["abstained"],
        failed=failed,
        labels=counts["labels"],
        accuracy=counts["right"] / counts["labels"] if counts["labels"] else None,
        notices=[*notices, *of_rows],
        **run,
    )


def _on_rows(notice: Notice, rows: int, decided: int) -> Notice:
    if rows == decided and notice.code != "no_answer":
        return notice
    where = "on 1 row" if rows == 1 else f"on {rows:,} rows, such as"
    return Notice(code=notice.code, message=f"{where}: {notice.message}")
