"""What is said of a whole table of verdicts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from council.base.notices import Notice, WithNotices, prefixed
from council.display.result import Record, Result, fields_of
from council.grading.cross_fitting import Graded
from council.protocols.order_effects import order_effects
from council.protocols.records import Usage
from council.runs.savings import Savings


class TableSummary(Result, WithNotices):
    """How a table was decided.

    Attributes:
        rows: The rows of the table.
        answers: How many rows got each verdict. This is a count, and a biased estimate of the true rate.
        calibrated: The rows whose confidence can be read as a probability.
        abstained: The rows that are left to a human, under `max_error`.
        failed: The rows that have no verdict.
        labels: The rows that have both a gold and a verdict, less their repeats.
        accuracy: The share of those whose verdict, made without their gold, is right. None if there are none,
            or if the golds are unlike the answers.
        position_bias: On pairs: the share of each seat's votes for the item shown first, less that for the second.
        played: The games played now. Repeated rows, and rows that were played before, take none.
        usage: Their calls, tokens and dollars.
        saved: What the `reply_cache`, the providers' `prompt_cache` and `escalation` saved on them.
        stopped: Why the run ended before every row was played, if it did.
        traces: The file that keeps the games, from which the table can be decided again for nothing.
        fit: The id of the saved fit, if it was used. `fit_created` is when it was made, in seconds since 1970.
        criteria: Each criterion's own summary, if the table has criteria. A row then counts as `calibrated` if all its
            verdicts are, and as `abstained` or `failed` if any is; `labels` and `played` are totals.
        notices: What bears on the whole table, and what was said of its rows. `warnings` is their text.
    """

    __view__ = "council.grading.table_view:summary_view"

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
    saved: Savings = Savings()
    stopped: str | None = None
    traces: Path | None = None
    fit: str | None = None
    fit_created: float | None = None
    criteria: dict[str, "TableSummary"] = Field(default_factory=dict, exclude_if=lambda criteria: not criteria)

    def _failure(self) -> str | None:
        if not self.stopped and all(own.failed == own.rows for own in self.criteria.values() or [self]):
            return "no seat answered any row"
        return self.stopped

    def _records(self) -> Iterator[Record]:
        for name, own in (self.criteria or {"": self}).items():
            counts = fields_of(own, "rows calibrated abstained failed labels accuracy played answers")
            yield ({"criterion": name} if name else {}) | counts | dict(own.usage)


def summarised(graded: Graded, notices: Sequence[Notice], **run: Any) -> TableSummary:
    """The summary of these verdicts. `notices` are any more of them, and `run` its fields about the games."""
    rows = graded.rows
    golds = rows.gold_labels
    labels = Counter((graded.outcome_of[row], golds[row]) for row in rows.labelled if row not in rows.splits)
    split = [row for row in rows.labelled if row in rows.splits] if rows.splits else []
    right_in_part = sum(rows.gold_shares(row).get(graded.outcome(row).answer, 0) for row in split)
    answers: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    rows_with: Counter[str] = Counter()
    first_of_its_kind: dict[str, Notice] = {}
    for number, size in Counter(graded.outcome_of).items():
        outcome = graded.outcomes[number]
        answers[outcome.answer] += size
        counts["calibrated"] += size * outcome.calibrated
        counts["abstained"] += size * outcome.abstained
        counts["right"] += labels[number, outcome.answer]
        for code in {notice.code for notice in outcome.notices}:
            rows_with[code] += size
        for notice in outcome.notices:
            first_of_its_kind.setdefault(notice.code, notice)
    failed = answers.pop("", 0)
    of_rows = [_on_rows(notice, rows_with[code], len(rows) - failed) for code, notice in first_of_its_kind.items()]
    has_an_accuracy = rows.labelled and not rows.are_golds_unlike_answers
    return TableSummary(
        rows=len(rows),
        answers=dict(answers.most_common()),
        calibrated=counts["calibrated"],
        abstained=counts["abstained"],
        failed=failed,
        labels=len(rows.labelled),
        accuracy=(counts["right"] + right_in_part) / len(rows.labelled) if has_an_accuracy else None,
        position_bias=order_effects(rows.games, rows.game_of).position_bias() if rows.task.is_paired else {},
        notices=[*rows.notices, *graded.notices, *notices, *of_rows],
        **run,
    )


def _on_rows(notice: Notice, rows: int, decided: int) -> Notice:
    if rows == decided and notice.code != "no_answer":
        return notice
    where = "on 1 row" if rows == 1 else f"on {rows:,} rows, such as"
    return prefixed(notice, f"{where}: ", rows=rows)
