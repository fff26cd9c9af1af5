"""What a rater is asked about a row: what the seats read, as far as that is known, and nothing else."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import combinations

from council.base.cells import Cells, cell_text, column_key, column_named, pick, plain_text, structured
from council.base.errors import blamed
from council.files.layout import QUESTION_NAMES, Fields, is_material
from council.files.loading import Reading
from council.files.questions.attachments import Attachments
from council.files.questions.options import OptionColumns
from council.files.questions.reading import QuestionTable
from council.files.questions.wording import Wording
from council.files.tables.rows import TableRow
from council.labels.sampling import Population
from council.prompts.conversations import parsed_if_a_conversation, turns_of
from council.prompts.values import as_text, labelled
from council.protocols.labels import label_key
from council.protocols.question import Question
from council.protocols.tasks.classes import Classes
from council.protocols.tasks.open_answers import OpenAnswers
from council.protocols.tasks.pair import POSITIONS, TIE, Pair, are_marked, is_a_tie, items_meant, pair_order
from council.protocols.tasks.task import Task

_OF_A_TRACE: tuple[str, ...] = ("question", "context", "candidates")
# A column key such as "expectedoutput" or "judgereason": an answer to the rater's question, or an opinion on it.
_TELLING = re.compile(
    r"^(expected|reference|gold|true|correct|judge|grader)|(reason|reasoning|rationale|explanation|comment)s?$"
)


class BlindRows:
    """A part's rows as questions. `task` is a council's, if one was named. Only `allowed` columns are looked at.

    Attributes:
        task: The task, with its rubric. It is a pair whenever there are two items to choose between.
        is_known: Whether anything says what the task is. If not, it is taken to be open.
        sides_are_classes: Whether the source itself takes a pair's sides for classes, and so knows no letters for them.
        shown: The columns that the questions are made of.
        has_text: Whether those say what was judged. If not, a question only names its row.
    """

    def __init__(self, part: Population, reading: Reading, task: Task | None, allowed: Collection[str]) -> None:
        self._part = part
        self._fields = fields = part.fields()
        self._worded = None
        self._items: dict[str, str] = {}
        self.task = task or _task_of(part, reading)
        self.sides_are_classes = not self.task.is_paired
        self.is_known = bool(task or part.record or part.judged or reading.task)
        recorded = part.record.shown if part.record else []
        self._prefers_games = part.are_traces or bool(recorded and not task)
        if part.are_traces:
            self.shown = [name for name in _OF_A_TRACE if name in fields.table.columns]
        elif task or (self.task.template and all(column_named(x, fields.table.columns) for x in recorded)):
            self._worded = QuestionTable(fields.table, fields.layout, self.task)
            self.shown = self._worded.shown
        else:
            fields.claim(*(name for name in fields.free() if name not in allowed))
            choice = self.task if self.is_known else Classes(POSITIONS)
            self._items = _items_of(choice, fields, part)
            self._options = None if self._items else OptionColumns(fields, self.task, (), ())
            self.shown = recorded or self._judged_columns()
            if self._items:
                self.task = Pair(pair_order(choice.labels), choice.instructions, None, choice.criterion)
        self.has_text = bool(self.shown) and self.shown != ["candidates"]

    def question(self, row: int) -> Question:
        part, cells = self._part, self._part.table[row]
        rows = part.judged
        if rows and rows.games and self._prefers_games:
            asked = rows.game(row).as_question()
            # A row that was edited after its game has to be labelled as it now stands.
            if part.are_traces or asked.content() == rows.contents[row]:
                return asked if asked.question else asked.model_copy(update={"question": self._name_of(cells, row)})
        if self._worded:
            return self._worded.question_in(TableRow(f"{part.table.name}, row", row + 1, dict(cells)))
        with blamed(f"{part.table.name}, row {row + 1}"):
            return self._from_its_cells(cells, row)

    def _judged_columns(self) -> list[str]:
        """With no record of what the seats saw: the question, and the columns of answers, passages and the like."""
        fields = self._fields
        asked = [*(fields["question"] or fields.named(QUESTION_NAMES)), *fields["context"], *fields["image"]]
        fields.claim(*asked, *fields.named(["system"]))
        rows = self._part.judged
        seats = {*self._part.votes, *(seat for game in (rows.games if rows else ()) for seat in game.seats)}
        fields.claim(*(name for name in fields.free() if _is_telling(name, seats)))
        options = [*self._items.values(), *(self._options.paths if self._options else ())]
        fields.claim(*options)
        answers = list(filter(None, (cell_text(pick(row.cells, "answer")) for row in fields.table)))
        are_candidates = 2 * sum(bool(self.task.read_vote(answer)) for answer in answers) > len(answers)
        if options or (self.task.is_open and self.is_known) or are_candidates:
            fields.claim(*fields.named(["answer"]))  # It is then the gold, and not what was judged.
        fields.assign("question", *fields["question"] or [""])
        wording = Wording(fields, None, ())
        material = [*wording.unshown_material(), *wording.unshown_conversations()]
        found = [*(material or wording.unshown_prose()), *wording.unshown_pictures()]
        return list(dict.fromkeys([*asked, *found, *options]))

    def _from_its_cells(self, cells: Cells, row: int) -> Question:
        path = self._part.whole.path
        attachments = Attachments(path.parent if path else None)
        marked = {
            name: (attachments.named if name in self._fields["image"] else attachments.marked)(pick(cells, name))
            for name in self.shown
        }
        values = {name: parsed_if_a_conversation(value) for name, value in marked.items()}
        own = self._options.of({**cells, **marked}) if self._options else None
        items = {label: as_text(values.get(column)) for label, column in self._items.items()}
        apart = [*self._items.values(), *(self._options.paths if self._options else ())]
        lines = [labelled(name, value) for name, value in values.items() if name not in apart and value is not None]
        lines = lines if self.has_text else [self._name_of(cells, row)]
        candidates = items or (own.options if own else None)
        return Question(**attachments.numbered({"question": "\n".join(lines), "candidates": candidates}))

    def _name_of(self, cells: Cells, row: int) -> str:
        """What a rater can look a row up by: its id, unless that spells out another cell, such as its system."""
        name = plain_text(pick(cells, self._part.ids[0])) if self._part.ids[0] != "system" else ""
        others = [x for x in self._part.shown if x != column_named(self._part.ids[0], cells) and x != "group"]
        words = (column_key(cell_text(cells.get(column))) for column in others)
        is_telling = any(not word.isdecimal() and word and word in column_key(name) for word in words)
        return f"id: {name}" if name and not is_telling else f"row: {row + 1}"


def _task_of(part: Population, reading: Reading) -> Task:
    """The task that the flags declare, or else that of the verdicts or votes. With none, any answer will do."""
    record = part.record
    found = record.task.restored() if record else part.judged.task if part.judged else OpenAnswers()
    systems = {label_key(cell_text(cell)) for side in part.sides for cell in part.table.column(side)}
    if not found.is_paired and systems.intersection(map(label_key, found.labels)) - set(map(label_key, POSITIONS)):
        # The votes name each battle's winner, and a rater may be told only of its side.
        found = Classes((*POSITIONS, *[TIE] * any(map(is_a_tie, found.labels))))
    for declared in filter(None, [reading.task, reading.second_task]):
        # Criteria may be of several kinds, and a flag is for those whose answers it names.
        if not (part.criterion and found.labels) or any(map(declared.read_vote, found.labels)):
            is_a_pair = found.is_paired and pair_order(declared.labels)
            found = Pair(pair_order(declared.labels)) if is_a_pair else declared
            break
    if record is None:
        return found
    return replace(found, instructions=record.instructions, template=record.template, criterion=record.criterion)


def _items_of(task: Task, fields: Fields, part: Population) -> dict[str, str]:
    """The column of each of a pair's two items, if the task is a choice between two columns."""
    labels = pair_order(task.labels)[:2] if task.is_paired or isinstance(task, Classes) else ()
    own = fields.columns_of(labels)
    # Among options, A and B may be two of many. In battles, votes are named after the columns of the systems' names.
    is_pair_of_columns = len(own) == 2 and (task.is_paired or set(labels) != set(POSITIONS))
    if is_pair_of_columns and not _hold_names(own, part):
        return dict(zip(labels, own, strict=True))
    cells = fields.table.first.cells
    # `system_a` and `model_a` are named like items too, but hold neither answers nor conversations.
    answers = [name for name in fields.free() if is_material(name) or turns_of(structured(cells[name]))]
    meant = (items_meant(labels, columns) for columns in combinations(answers, 2) if are_marked(columns))
    return next((items for items in meant if len(set(items.values())) == 2), {})


def _hold_names(columns: Collection[str], part: Population) -> bool:
    """Whether two columns name systems, which come again and again as answers don't. What the seats read doesn't."""
    if part.record and set(columns) <= set(part.record.shown):
        return False
    texts = [cell_text(cell) for column in columns for cell in part.table.column(column)]
    return set(columns) == set(part.sides) or 2 * len(set(texts)) <= len(texts)


def _is_telling(column: str, seats: Collection[str]) -> bool:
    """Whether a column may hold a gold or an opinion. A seat's, such as `gpt_output` beside `gpt`, does."""
    is_a_seats = any(re.match(rf"{re.escape(seat)}($|[\W_])", column, re.IGNORECASE) for seat in seats)
    return is_a_seats or bool(_TELLING.search(column_key(column)))
