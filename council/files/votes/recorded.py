"""Answers that were given earlier, row by row."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from council.base.errors import InputError
from council.base.notices import Notice
from council.files.tables.held import HeldTable
from council.files.votes.usage import calls_in
from council.protocols.trace import Trace


@dataclass(frozen=True)
class Recorded:
    """Rows that were answered alike share one of the `patterns`. Every other list has an entry for each row."""

    table: HeldTable
    patterns: list[Trace]
    pattern_of: list[int]
    ids: list[str]
    #: The same for rows that ask the same: the id or, where there is none, the text.
    questions: list[str]
    golds: list[str | None]
    groups: list[str | None]
    #: `question` and `context`, if the table has them, and the `gold_text` of open answers.
    texts: dict[str, list[str | None]] = field(default_factory=dict)
    gold_column: str | None = None
    #: The candidates, if they are only the answers that the seats gave.
    inferred: Sequence[str] = ()
    notices: Sequence[Notice] = ()
    #: The column that says what each row's votes cost.
    usage_column: str | None = None

    def trace(self, row: int) -> Trace:
        own = {"id": self.ids[row], "gold": self.golds[row], "group": self.groups[row]}
        texts = {name: values[row] for name, values in self.texts.items() if values[row] is not None}
        pattern = self.patterns[self.pattern_of[row]]
        calls = {}
        if self.usage_column and pattern.rounds == 1:
            calls["calls"] = calls_in(self.table[row].get(self.usage_column), pattern.seats)
        return pattern.model_copy(update=own | texts | calls)

    def labels(self) -> list[str]:
        """Every candidate of any row."""
        return list(dict.fromkeys(label for labels in {x.labels: None for x in self.patterns} for label in labels))

    def distinct_rows(self) -> Sequence[int]:
        """The rows that don't repeat an earlier one. Rows that differ must have different ids."""
        if len(set(self.ids)) == len(self.ids):
            return range(len(self.ids))
        first: dict[str, int] = {}
        for row, name in enumerate(self.ids):
            earlier = first.setdefault(name, row)
            if (self.pattern_of[earlier], self.golds[earlier]) != (self.pattern_of[row], self.golds[row]):
                raise InputError(
                    f"{self.table.place_of(row)}: the id {name!r} is used twice; if each row is one vote, "
                    "name its columns with --column seat=NAME --column vote=NAME"
                )
        return list(first.values())

    def answered_rows(self) -> list[int]:
        has_moves = [bool(trace.moves) for trace in self.patterns]
        return [row for row, pattern in enumerate(self.pattern_of) if has_moves[pattern]]

    def labelled_rows(self) -> list[int]:
        """Those with a gold and a vote. A question that is listed twice and answered alike is one label."""
        rows = [row for row in self.answered_rows() if self.golds[row] is not None]
        if len({self.questions[row] for row in rows}) == len(rows):
            return rows
        return sorted(
            {(self.questions[row], self.pattern_of[row], self.golds[row]): row for row in rows[::-1]}.values()
        )

    def fold_keys(self) -> list[str]:
        """What each row is kept with in cross-fitting: its group, or else its question."""
        return [group or question for group, question in zip(self.groups, self.questions, strict=True)]
