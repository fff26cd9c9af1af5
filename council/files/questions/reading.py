"""A table of questions."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Unpack

from council.base.cells import Cells, column_key
from council.base.errors import InputError, blamed
from council.base.notices import Notice
from council.files.layout import Columns, Fields, FileSettings, Layout
from council.files.questions.golds import Golds, gold_names
from council.files.questions.options import Options, pair_columns
from council.files.questions.wording import Wording
from council.files.tables.reading import TableSource
from council.files.tables.rows import Table, TableRow
from council.prompts.row_template import RowTemplate
from council.protocols.question import Question, clean_candidates
from council.protocols.text import encodable
from council.protocols.trace import Kind

logger = logging.getLogger(__name__)

# The start of a column key such as "expectedoutput" or "longanswer".
_A_REFERENCE = re.compile(r"expected|reference|true|correct|gold|ideal|long|best|target|human")
# Found in "chosenresponse" or "bestanswer".
_A_RESPONSE = re.compile(r"answer|response|output|completion|generation|summary")


def read_questions(
    path: TableSource, *, columns: Columns | None = None, **settings: Unpack[FileSettings]
) -> Iterator[Question]:
    """The questions of a table, read as they are needed.

    Args:
        path: A CSV, TSV, JSON, JSONL, Parquet or xlsx file, a data frame, or rows. Each row has a `question`, and
            perhaps `id`, `context`, `candidates`, `gold` and `group`. Their usual other names are known.
        columns: The table's names for those fields, such as `{"gold": "label"}` or `{"question": "item.text"}`.
        header: The columns' names, for a file that has no header.
        sheet: Which sheet to read, of a workbook that has several.
        gold_as: `text`, `letter`, `index` or `from-1`, where a gold could name its option in two ways.
        missing: Values that stand for no gold.

    >>> next(read_questions("labelled.jsonl")).labels
    ('yes', 'no')
    """
    table = QuestionTable.open(path, Layout(columns, **settings), Asking())
    for notice in table.notices:
        logger.warning("%s", notice)
    yield from table.distinct()


@dataclass(frozen=True)
class Asking:
    """What a council brings to a table: its `candidates`, for rows that have none, and its task.

    `pair` has the two columns to choose between, and then the tie if one is allowed.
    """

    candidates: Any = None
    has_task: bool = False
    template: str | None = None
    need_gold: bool = False
    kind: Kind | None = None
    pair: tuple[str, ...] = ()


class QuestionTable:
    def __init__(self, table: Table, layout: Layout, asking: Asking, guess_gold: bool = True) -> None:
        self.table = table
        self._asking = asking
        self._fields = fields = Fields(table, layout)
        pair = pair_columns(fields, asking.pair)
        self._wording = Wording(fields, RowTemplate(asking.template) if asking.template else None, pair)
        self._options = Options(fields, asking.candidates, self._wording.in_template, asking.kind, pair, asking.pair)
        fields.claim(*self._wording.in_template)
        may_be_graded = asking.has_task and not self._options.paths and not asking.need_gold
        names = gold_names(may_be_graded) if guess_gold else ()
        self._golds = Golds(fields, self._options, asking.candidates, names, asking.need_gold)
        self._wording.keep_the_gold_out()
        if asking.has_task and (pair or not self._options.paths):
            material = self._wording.unshown_material()
            self._wording.show([column for column in material if not self._may_give_it_away(column)])
        #: Columns that the seats aren't shown, though their names say that they should be.
        self.unshown = self._wording.unshown_material()

    @classmethod
    def open(cls, source: TableSource, layout: Layout, asking: Asking) -> "QuestionTable":
        likely = RowTemplate(asking.template).variables if asking.template else ()
        return cls(layout.open(source, [*likely, *asking.pair]), layout, asking)

    @property
    def gold_column(self) -> str | None:
        return self._golds.path

    @property
    def left_out(self) -> list[str]:
        """The columns that the seats see nothing of."""
        shown = self._fields.columns_of([*self._wording.paths, *self._options.paths])
        return [column for column in self.table.columns if column and column not in shown]

    @property
    def notices(self) -> list[Notice]:
        if not self.unshown:
            return self._golds.notices
        return [*self._golds.notices, Notice(code="column_not_shown", message=self.about_the_unshown())]

    def about_the_unshown(self) -> str:
        name = self.unshown[0]
        could_be_gold = self.gold_column is None and column_key(name).endswith(("answer", "answers", "output"))
        as_gold = f"--column gold={name} makes it the gold, " if could_be_gold else ""
        return (
            f"the seats are not shown {', '.join(map(repr, self.unshown)):.200}; --column context={name} or a "
            f"`task.template` shows it, {as_gold}and --column ignore={name} leaves it out"
        )

    def __iter__(self) -> Iterator[tuple[TableRow, Question]]:
        for row in self.table:
            yield row, self.question_in(row)
        self._wording.require_every_field()

    def question_in(self, row: TableRow) -> Question:
        with blamed(row.place):
            return self._question(row.cells)

    def distinct(self) -> Iterator[Question]:
        """A row that repeats another is passed over. Rows that differ must have different ids."""
        seen: dict[str, int] = {}
        for row, question in self:
            likeness = hash((question.content(), question.gold))
            if question.id not in seen:
                seen[question.id] = likeness
                yield question
            elif seen[question.id] != likeness:
                if self._fields.label(row.cells, "id"):
                    raise InputError(f"{row.place}: the id {question.id!r} is used twice")
                raise InputError(f"{row.place}: this question is asked twice, with different golds")

    def gold_for(self, cells: Cells, written: str) -> str:
        """A gold that was given elsewhere for this row, as its question's label."""
        own = self._options.of(cells)
        candidates = clean_candidates(own.options if own else self._asking.candidates)
        return self._golds.label(written, candidates, own is not None)

    def _may_give_it_away(self, column: str) -> bool:
        key = column_key(column)
        # Beside a pair, another response may be a copy of the better one, or its name.
        if self._options.are_a_pair and _A_RESPONSE.search(key):
            return True
        return bool(_A_REFERENCE.match(key)) or (key == "answer" and self._golds.could_be_in(column))

    def _question(self, cells: Cells) -> Question:
        question = self._wording.question(cells)
        if not question:
            raise ValueError("the question is empty")
        try:
            own = self._options.of(cells)
            candidates = clean_candidates(own.options if own else self._asking.candidates)
        except ValueError as error:
            raise ValueError(f"candidates: {error}{self._options.way_out}") from None
        gold = own.marked if own else None
        if (written := self._golds.written(cells)) is not None:
            gold = self._golds.label(encodable(written, field="gold"), candidates, own is not None)
        if gold is None and self._asking.need_gold:
            advice = "" if self.gold_column else "; name its column with --column gold=NAME"
            raise ValueError(f"`gold` is missing or empty {self._fields.listing()}{advice}")
        return Question(
            id=self._fields.label(cells, "id") or "",
            question=question,
            context=self._wording.context(cells),
            candidates=candidates,
            gold=gold,
            group=self._fields.label(cells, "group"),
        )
