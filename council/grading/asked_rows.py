"""A table's rows and their distinct questions, kept on disk."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass

from council.base.cells import Cells
from council.base.notices import Notice
from council.files.questions.reading import QuestionTable
from council.files.tables.spool import Spool
from council.labels.sheets import Sheet, with_given_golds
from council.protocols.labels import label_key
from council.protocols.question import Question
from council.runs.jobs import Job


class AskedRows:
    """Rows that show the seats the same are one question. `question_of` gives each row's number among them."""

    def __init__(self, table: QuestionTable, sheet: Sheet | None) -> None:
        self.cells: Spool[Cells] = Spool()
        self.question_of = array("q")
        #: Each question's fingerprint.
        self.contents: list[str] = []
        #: What each question is kept with in cross-fitting: its group, or else itself.
        self.groups: list[str] = []
        #: The golds that came from the sheet, by row, as they were written.
        self.given: dict[int, str] = {}
        self.notices = list(table.notices)
        self._questions: Spool[Question] = Spool()
        #: The questions whose id is another's too. They go by their fingerprint.
        self._namesakes: set[int] = set()
        row_golds = self._read(table)
        if sheet:
            row_golds = self._with_the_sheet(table, sheet, row_golds)
        #: By question, for those that have one.
        self.golds = self._agreed(row_golds)

    def question(self, number: int) -> Question:
        question = self._questions[number]
        name = self.contents[number] if number in self._namesakes else question.id
        return question.model_copy(update={"id": name, "gold": self.golds.get(number)})

    def jobs(self, seed: int, labelled: bool | None = None) -> "_Jobs":
        """All of them, or only those that are `labelled`, or only those that are not."""
        return _Jobs(self, seed, labelled)

    def _read(self, table: QuestionTable) -> dict[int, str]:
        numbers: dict[str, int] = {}
        ids: set[str] = set()
        golds = {}
        for row, question in table:
            content = question.content()
            number = numbers.setdefault(content, len(numbers))
            if number == len(self.contents):
                self.contents.append(content)
                self.groups.append(question.group or content)
                self._questions.append(question)
                if question.id in ids:
                    self._namesakes.add(number)
                ids.add(question.id)
            if question.gold is not None:
                golds[len(self.cells)] = question.gold
            self.cells.append(row.cells)
            self.question_of.append(number)
        return golds

    def _with_the_sheet(self, table: QuestionTable, sheet: Sheet, own: dict[int, str]) -> dict[int, str]:
        given, unused = sheet.golds_for(self.cells, table.table.columns, table.gold_column)
        golds, overruled = with_given_golds(own, given, lambda written, row: table.gold_for(self.cells[row], written))
        self.given = {row: written for row, (written, _) in given.items()}
        self.notices += unused + overruled
        return golds

    def _agreed(self, row_golds: dict[int, str]) -> dict[int, str]:
        golds: dict[int, str] = {}
        disputed: dict[int, int] = {}
        for row, gold in row_golds.items():
            number = self.question_of[row]
            if label_key(golds.setdefault(number, gold)) != label_key(gold):
                disputed.setdefault(number, row)
        if disputed:
            message = (
                f"{len(disputed)} questions are repeated with different golds, and count as unlabelled; the first is "
                f"on row {min(disputed.values()) + 1}. If those rows differ, show the seats the column in which they do"
            )
            self.notices.append(Notice(code="golds_conflict", message=message))
        return {number: gold for number, gold in golds.items() if number not in disputed}


@dataclass(frozen=True)
class _Jobs:
    """A game goes by its question's fingerprint, so that it is the same wherever its row stands, and under any id."""

    rows: AskedRows
    seed: int
    labelled: bool | None

    def __iter__(self) -> Iterator[Job]:
        for number, content in enumerate(self.rows.contents):
            has_a_gold = number in self.rows.golds
            if self.labelled is None or self.labelled == has_a_gold:
                yield Job(self.rows.question(number).model_copy(update={"id": content}), self.seed, number)
