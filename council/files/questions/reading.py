"""A table of questions."""

import logging
import re
import shlex
from array import array
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Unpack

from council.base.cells import Cells, column_key, pick, plain_text
from council.base.errors import InputError, blamed
from council.base.frozen import digest
from council.base.notices import Notice, notice_of
from council.files.fingerprints import exact_fingerprint
from council.files.image_store import ImageStore
from council.files.layout import Columns, Fields, FileSettings, Layout, holds_traces
from council.files.questions.attachments import Attachments, is_a_picture
from council.files.questions.gold_column import GoldColumn, gold_names
from council.files.questions.options import OptionColumns, pair_columns
from council.files.questions.wording import Wording
from council.files.tables.reading import TableSource
from council.files.tables.rows import Table, TableRow
from council.files.tables.spool import Spool, SpooledTable
from council.prompts.row_template import RowTemplate, refuse_columns_in
from council.protocols.images import Image
from council.protocols.question import Question
from council.protocols.rows import Rows
from council.protocols.tasks.open_answers import OpenAnswers
from council.protocols.tasks.task import Task, common_task
from council.protocols.text import encodable

logger = logging.getLogger(__name__)

# The start of a column key such as "expectedoutput" or "longanswer".
_A_REFERENCE = re.compile(r"expected|reference|true|correct|gold|ideal|long|best|target|human")
# Found in "chosenresponse" or "bestanswer".
_A_RESPONSE = re.compile(r"answer|response|output|completion|generation|summary")
# The end of "reviewernotes".
_A_REMARK = re.compile(r"(note|comment|remark|explanation|rationale)s?$")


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
    table = QuestionTable.open(path, Layout(columns, **settings), OpenAnswers())
    for notice in table.notices:
        logger.warning("%s", notice)
    yield from table.distinct()


class QuestionTable:
    """A table, read as questions of a council's task. With `need_gold`, a row that has no gold is refused."""

    def __init__(
        self, table: Table, layout: Layout, task: Task, need_gold: bool = False, guess_gold: bool = True
    ) -> None:
        self.table = table
        self._need_gold = need_gold
        has_a_rubric = bool(task.instructions or task.template or task.criterion)
        for instructions in (task.instructions, task.criterion.instructions if task.criterion else None):
            refuse_columns_in(instructions or "", table.columns)
        self._fields = fields = Fields(table, layout)
        pair = pair_columns(fields, task)
        self._wording = Wording(fields, RowTemplate(task.template) if task.template else None, pair)
        self._options = OptionColumns(fields, task, self._wording.in_template, pair)
        fields.claim(*self._wording.in_template)
        may_be_graded = has_a_rubric and not self._options.paths and not need_gold
        names = gold_names(may_be_graded) if guess_gold else ()
        self._golds = GoldColumn(fields, self._options, names, need_gold)
        self._show_pictures()
        self._wording.keep_the_gold_out()
        prose = []
        if has_a_rubric and (pair or not self._options.paths):
            material = [x for x in self._wording.unshown_material() if not self._may_give_it_away(x)]
            self._wording.show(material)
            if not pair and not any(_A_RESPONSE.search(column_key(column)) for column in material):
                # No name says what the rubric is to grade, so it may be in any column of prose.
                self._wording.show([x for x in self._wording.unshown_conversations() if not self._is_an_aside(x)])
                prose = self._wording.unshown_prose()
        #: Columns of conversations or pictures that the seats aren't shown.
        self.unshown_media = [*self._wording.unshown_conversations(), *self._wording.unshown_pictures()]
        #: Columns that the seats aren't shown, though their names or their prose say that they should be.
        self.unshown = list(dict.fromkeys([*self._wording.unshown_material(), *prose, *self.unshown_media]))
        #: Whether one of them may be the very thing to grade.
        self.may_lack_the_answer = bool(self._wording.unshown_material()) or not all(map(self._is_an_aside, prose))
        own_fields = fields.columns_of([*fields["question"], *fields["context"]])
        shown = [column for column in self._wording.paths if column not in own_fields or task.template]
        # They may hold a picture's bytes.
        shown = [column for column in shown if column not in fields["image"]]
        # A file of traces has each row's other columns in a field of their own.
        self._holds_traces = holds_traces(table)
        if not guess_gold:
            # One row can't show whether such a column is a gold, so no rule sees it.
            fields.claim(*fields.named(gold_names(may_be_graded)))
        self._roles = fields.roles([] if self._holds_traces else [*fields.free(), *shown])
        self._shown_keys = set(map(column_key, self.shown))
        self._unseen = [] if task.template else [x for x in fields.free() if x not in self.unshown]

    @classmethod
    def open(cls, source: TableSource, layout: Layout, task: Task, need_gold: bool = False) -> "QuestionTable":
        likely = RowTemplate(task.template).variables if task.template else ()
        return cls(layout.open(source, [*likely, *(task.labels if task.is_paired else ())]), layout, task, need_gold)

    @property
    def layout(self) -> Layout:
        """The layout as it was read, with whatever was found out."""
        return self._fields.layout_as_read(self._golds.reading)

    @property
    def gold_column(self) -> str | None:
        return self._golds.path

    @property
    def left_out(self) -> list[str]:
        """The columns that the seats see nothing of."""
        shown = self.shown
        return [column for column in self.table.columns if column and column not in shown]

    @property
    def shown(self) -> list[str]:
        """The columns that the seats see something of."""
        return list(dict.fromkeys(self._fields.columns_of([*self._wording.paths, *self._options.paths])))

    @property
    def notices(self) -> list[Notice]:
        notices = list(self._golds.notices)
        if self.unshown:
            notices.append(notice_of("column_not_shown", self.about_the_unshown(), columns=self.unshown))
        if files := self._wording.unnamed_pictures():
            message = (
                f"the seats are not shown the images in {files[0]!r:.80}; {_flags('image', files):.600} shows them"
            )
            notices.append(notice_of("column_not_shown", message, columns=files))
        return notices

    def about_the_unshown(self) -> str:
        name = self.unshown[0]
        could_be_gold = self.gold_column is None and column_key(name).endswith(("answer", "answers", "output"))
        as_gold = f"{_flags('gold', [name])} makes it the gold, " if could_be_gold else ""
        # Once one column is named as the context, no more are asked about, so the hint has to name them all.
        show = _flags("context", [*self._fields["context"], *self.unshown])
        them = "them" if len(self.unshown) > 1 else "it"
        return (
            f"the seats are not shown {', '.join(map(repr, self.unshown)):.200}; {show:.600} or a "
            f"`task.template` shows {them}, {as_gold}and {_flags('ignore', self.unshown):.600} leaves {them} out"
        )

    def __iter__(self) -> Iterator[tuple[TableRow, Question]]:
        for row in self.table:
            yield row, self.question_in(row)
        self._wording.require_every_field()

    def question_in(self, row: TableRow) -> Question:
        with blamed(row.place):
            return self._question(row.cells)

    def distinct(self) -> Iterator[Question]:
        """The questions, less any row that repeats another's id. Rows that differ must have different ids.

        Where several systems answer under one id, each answer is named with its system, and the id is their group.
        """
        seen: dict[str, int] = {}
        rows = self.table.readable_rows() if self._roles.systems else ()
        named = {(name, self._system_of(row)) for row in rows if (name := self._id_of(row))}
        are_ids_shared = len({name for name, _ in named}) < len(named)
        for row, question in self:
            if are_ids_shared:
                own = {"id": f"{question.id}/{self._system_of(row)}", "group": question.group or question.id}
                question = question.model_copy(update=own)
            likeness = hash((question.content(), question.gold))
            if question.id not in seen:
                seen[question.id] = likeness
                yield question
            elif seen[question.id] != likeness:
                if self._id_of(row):
                    raise InputError(f"{row.place}: the id {question.id!r} is used twice")
                raise InputError(f"{row.place}: this question is asked twice, with different golds")

    def read(self) -> tuple[Rows, Spool[Question]]:
        """The rows, which have no games yet, and the question of each game to come. Both are kept on disk."""
        cells = SpooledTable(self.table.name, self.table.columns)
        questions: Spool[Question] = Spool()
        numbers: dict[str, int] = {}
        game_of = array("q")
        names, groups, golds = [], [], []
        pictures = {}
        for row, question in self:
            game_of.append(numbers.setdefault(question.content(), len(numbers)))
            if len(numbers) > len(questions):
                questions.append(question)
            cells.append(row.cells)
            names.append(question.id)
            groups.append(question.group)
            golds.append(question.gold)
            if self._roles.images:
                pictures[exact_fingerprint(row.cells, self._roles.images)] = self._in_the_files(row)

        def task_at(row: int) -> Task:
            return self._options.task_with(self._options.of(cells[row]))

        declared = self._options.declared
        has_one_task = not declared.is_implicit or not self._options.paths
        rows = Rows(
            table=cells,
            roles=self._roles,
            task=declared if has_one_task else common_task(map(task_at, range(len(cells)))),
            names=names,
            given_groups=groups,
            given_golds=golds,
            read_gold=lambda row, written: self._golds.label(written, task_at(row)),
            wordings=list(map(list(numbers).__getitem__, game_of)),
            is_all_worded=True,
            game_of=game_of,
            pictures=pictures,
            reading_notices=self.notices,
        )
        return rows, questions

    def _id_of(self, row: TableRow) -> str | None:
        with blamed(row.place):
            return self._fields.label(row.cells, "id")

    def _system_of(self, row: TableRow) -> str:
        return "/".join(plain_text(pick(row.cells, path)) for path in self._roles.systems).strip()

    def _show_pictures(self) -> None:
        """Show the columns that were named as images and have no place yet, and any others of data URLs."""
        placed = [*self._wording.paths, *self._options.paths]
        found = [x for x in self._wording.unshown_pictures() if not _A_REFERENCE.match(column_key(x))]
        self._wording.show_pictures([*(x for x in self._fields["image"] if x not in placed), *found])

    def _in_the_files(self, row: TableRow) -> str:
        """A fingerprint of the pictures that a row names. Its letter keeps a spreadsheet from making it a number."""
        attachments = self._attachments()
        named = [attachments.named(pick(row.cells, path)) for path in self._roles.images]
        with blamed(row.place):
            images = attachments.numbered({"question": str(named)}).get("images", ())
        return f"p{digest([image.fingerprint for image in images])}"

    def _attachments(self) -> Attachments:
        return Attachments(self.table.path.parent if self.table.path else None)

    def _is_an_aside(self, column: str) -> bool:
        """Whether a column is a reference or a remark, by its name or because most rows leave it empty."""
        key = column_key(column)
        return bool(_A_REFERENCE.match(key) or _A_REMARK.search(key)) or self._wording.is_mostly_empty(column)

    def _may_give_it_away(self, column: str) -> bool:
        key = column_key(column)
        # Beside a pair, another response may be a copy of the better one, or its name.
        if self._options.are_a_pair and _A_RESPONSE.search(key):
            return True
        return bool(_A_REFERENCE.match(key)) or (key == "answer" and self._golds.could_be_in(column))

    def _marked(self, cells: Cells, attachments: Attachments) -> Cells:
        """The row with a placeholder for each attachment in the cells that are shown."""
        for column in self._unseen:
            # Only the first rows were looked at for pictures.
            if is_a_picture(cells.get(column)):
                show, ignore = (_flags(field, [column]) for field in ("image", "ignore"))
                raise InputError(f"{column!r} holds an image; {show} shows it, and {ignore} leaves it out")
        named = {path: attachments.named(pick(cells, path)) for path in self._fields["image"]}
        shown = [name for name in cells if column_key(name) in self._shown_keys and name not in named]
        return {**cells, **{name: attachments.marked(cells[name]) for name in shown}, **named}

    def _images_marked_in(self, cells: Cells) -> tuple[Image, ...]:
        """The images of a row that was a `Question` or a trace, whose text marks them already."""
        listed = cells.get("images")
        if not isinstance(listed, list) or not all(isinstance(x, Mapping) and "fingerprint" in x for x in listed):
            return ()
        images = [Image.of(str(x["url"])) if x.get("url") else Image(fingerprint=x["fingerprint"]) for x in listed]
        asked = Question(question="", images=tuple(images))
        if self._holds_traces and self.table.path:
            asked = ImageStore(self.table.path).attached(asked)
        return tuple(image.in_memory() for image in asked.images)

    def _question(self, given: Cells) -> Question:
        attachments = self._attachments()
        cells = given if self._holds_traces and "seats" in given else self._marked(given, attachments)
        question = self._wording.question(cells)
        if not question:
            raise ValueError("the question is empty")
        try:
            own = self._options.of(cells)
            task = self._options.task_with(own)
        except ValueError as error:
            raise ValueError(f"candidates: {error}{self._options.way_out}") from None
        gold = own.marked if own else None
        if (written := self._golds.written(given)) is not None:
            gold = self._golds.label(encodable(written, field="gold"), task)
        if gold is None and self._need_gold:
            advice = "" if self.gold_column else "; name its column with --column gold=NAME"
            raise ValueError(f"`gold` is missing or empty {self._fields.listing()}{advice}")
        shown: dict[str, Any] = {
            "question": question,
            "context": self._wording.context(cells),
            "candidates": task.candidates if own else task.default_candidates,
            "images": self._images_marked_in(given),
        }
        return Question(
            id=self._fields.label(given, "id") or "",
            **attachments.numbered(shown),
            gold=gold,
            group=self._fields.label(given, "group"),
            row=given.get("row", {}) if self._holds_traces else self._roles.other_columns(given),
        )


def _flags(field: str, columns: Iterable[str]) -> str:
    """The flags that read a field from these columns, as a shell takes them."""
    return " ".join(f"--column {shlex.quote(f'{field}={column}')}" for column in columns)
