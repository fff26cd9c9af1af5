"""What the seats are shown of a row: the task's template, or else the question and its context."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

from council.base.cells import Cells, cell_text, column_key, column_named, part_of, pick, present, structured, without
from council.base.errors import InputError
from council.base.forking import cached_property
from council.base.settings import nearest
from council.files.layout import LIKELY_GOLD_NAMES, QUESTION_NAMES, SURE_GOLD_NAMES, Fields, is_material
from council.files.questions.attachments import is_a_picture, names_a_picture
from council.files.tables.header import header_advice
from council.prompts.conversations import parsed_if_a_conversation, turns_of
from council.prompts.row_template import RowTemplate
from council.prompts.values import as_text, labelled
from council.protocols.labels import as_label
from council.protocols.tasks.pair import POSITIONS

_WHICH_IS_BETTER = "Which response is better?"
_ROWS_LOOKED_AT = 50
# Text as long as this is no label or name, in scripts that put no spaces between words.
_CHARACTERS_OF_PROSE = 12
_WORDS_OF_PROSE = 3


class Wording:
    """Turns a row into the question and the context that the seats are shown."""

    def __init__(self, fields: Fields, template: RowTemplate | None, pair: Sequence[str]) -> None:
        """Find the columns to show. Those of a `pair` follow the question in each order, so are left out of it."""
        self._stand_ins = {column: f"(see Response {x} below)" for column, x in zip(pair, POSITIONS, strict=False)}
        self._fields = fields
        self._template = template
        self._name = fields.table.name
        self._nested_gold: str | None = None
        #: The columns that the template reads.
        self.in_template = [self._column_for(name) for name in template.variables] if template else []
        needs_no_question = pair or fields["image"]
        if not template and not fields["question"] and (not needs_no_question or fields.named(QUESTION_NAMES)):
            fields.assign("question", *self._guessed_question())
        self._question = [] if template else fields["question"]
        self._context = fields["context"] if fields.is_mapped("context") or not template else []
        self._pictures: list[str] = []

    @property
    def paths(self) -> list[str]:
        return [*self.in_template, *self._question, *self._context, *self._pictures]

    def unshown_pictures(self) -> list[str]:
        return self._unshown(is_a_picture)

    def unshown_conversations(self) -> list[str]:
        return self._unshown(lambda cell: bool(turns_of(structured(cell))))

    def unnamed_pictures(self) -> list[str]:
        """The columns that seem to hold the paths of images, though the user has not said so."""
        columns = [x for x in (*self._fields.free(), *self.in_template) if x not in self._fields["image"]]
        values = {x: [value for cells in self._top if (value := present(cells.get(x)))] for x in columns}
        return [x for x in columns if values[x] and all(map(names_a_picture, values[x]))]

    def _unshown(self, is_wanted: Callable[[Any], bool]) -> list[str]:
        free = [] if self._template else self._fields.free()
        return [column for column in free if any(is_wanted(cells.get(column)) for cells in self._top)]

    def unshown_material(self) -> list[str]:
        if self._template:
            return []
        golds = set(self._fields.named((*SURE_GOLD_NAMES, *LIKELY_GOLD_NAMES))) - set(self._fields.named(["answer"]))
        return [name for name in self._fields.free() if is_material(name) and name not in golds]

    def unshown_prose(self) -> list[str]:
        """The free columns that hold prose, unless a template or the user's flags have said what is shown."""
        fields = self._fields
        if self._template or fields.is_mapped("context") or len(fields.layout.mapped.get("question", ())) > 1:
            return []
        not_material = fields.named((*SURE_GOLD_NAMES, *LIKELY_GOLD_NAMES, "system"))
        columns = [column for column in fields.free() if column and column not in not_material]
        return [column for column in columns if _are_prose([cells.get(column) for cells in self._top])]

    def is_mostly_empty(self, column: str) -> bool:
        return 2 * sum(present(cells.get(column)) is None for cells in self._top) > len(self._top)

    @cached_property
    def _top(self) -> list[Cells]:
        return [row.cells for row in islice(self._fields.table.readable_rows(), _ROWS_LOOKED_AT)]

    def keep_the_gold_out(self) -> None:
        """Refuse to show the gold, and take a nested one out of whatever holds it. Call once it has been found."""
        gold = self._fields.one("gold")
        if gold is None:
            return
        if gold in self.paths:
            shown_by = "the task's template shows" if gold in self.in_template else "the seats would be shown"
            raise InputError(f"{self._name}: {shown_by} {gold!r}, which is the gold")
        if set(self._fields.columns_of([gold])) & set(self._fields.columns_of(self.paths)):
            self._nested_gold = gold

    def show(self, columns: Sequence[str]) -> None:
        """Add these columns to the question, each under its name."""
        self._question = [*self._question, *columns]
        self._fields.claim(*columns)

    def show_pictures(self, paths: Sequence[str]) -> None:
        """Add a line to the question for each of these that a row fills."""
        self._pictures += paths
        self._fields.claim(*paths)

    def question(self, cells: Cells) -> str:
        cells = self._shown_of(cells)
        pictures = [labelled(path, value) for path in self._pictures if (value := pick(cells, path))]
        return "\n".join(filter(None, [self._text(cells), *pictures]))

    def _text(self, cells: Cells) -> str:
        if self._template:
            return self._template.render(cells)
        if not self._question:
            return _WHICH_IS_BETTER if self._stand_ins else ""
        values = _values_at(self._question, cells)
        if all(value is None for value in values):
            raise ValueError(f"`question` is missing or empty {self._fields.listing()}")
        if len(values) > 1:
            return "\n".join(map(labelled, self._question, values))
        return _as_a_question(values[0], self._question[0])

    def context(self, cells: Cells) -> str | None:
        cells = self._shown_of(cells)
        values = _values_at(self._context, cells)
        if all(value is None for value in values):
            return None
        if len(values) > 1:
            return "\n".join(map(labelled, self._context, values))
        if isinstance(values[0], str):
            return values[0].strip() if self._fields.table.is_text else values[0]
        return as_text(values[0])

    def require_every_field(self) -> None:
        """Fail if the template reads a field that no row has. Call once every row has been worded."""
        if self._template and (unknown := self._template.fields_never_found()):
            problem = f"the task's template reads the field {unknown[0]!r}, which no row has, unless as its gold"
            raise InputError(f"{self._name}: {problem}")

    def _shown_of(self, cells: Cells) -> Cells:
        cells = without(cells, self._nested_gold)
        for path, stand_in in self._stand_ins.items():
            cells = {**cells, path: stand_in} if path in cells else without(cells, path)
        return cells

    def _column_for(self, variable: str) -> str:
        columns = self._fields.table.columns
        column = column_named(variable, columns)
        if column is None:
            problem = f"the task's template uses {variable!r}, and there is no such column"
            raise InputError(f"{self._name}: {problem}; {nearest(variable, columns)}")
        return column

    def _guessed_question(self) -> list[str]:
        fields = self._fields
        found = fields.named(QUESTION_NAMES)
        # An instruction and its input are one question, as in Alpaca's files.
        if len(found) == 1 or set(map(column_key, found)) == {"instruction", "input"}:
            return sorted(found, key=fields.table.columns.index)
        if found:
            flags = " ".join(f"--column question={column}" for column in found)
            raise InputError(f"{self._name}: the question may be in {' or '.join(found)}; give one or more of {flags}")
        advice = "name its column with --column question=NAME, or give the council a `task` with a `template`"
        if fields.table.is_text and fields.layout.header is None and not fields.claimed:
            advice += f"; there may be no header: {header_advice(fields.table.columns)}"
        raise InputError(f"{self._name}: `question` is missing {fields.listing()}; {advice}")


def _values_at(paths: Sequence[str], cells: Cells) -> list[Any]:
    return [parsed_if_a_conversation(pick(cells, path)) for path in paths]


def _are_prose(values: Sequence[Any]) -> bool:
    """Whether a column's values are mostly distinct sentences. A topic's name may be as long, but comes again."""
    texts = [cell_text(value) for value in values if present(value) is not None]
    sentences = {text for text in texts if _is_prose(text)}
    return 2 * len(sentences) > len(texts)


def _is_prose(text: str) -> bool:
    value = structured(text)
    # An object is bookkeeping more often than not, and a list is prose if its texts are.
    if isinstance(value, list | Mapping):
        return isinstance(value, list) and any(isinstance(item, str) and _is_prose(item) for item in value)
    words = [word for word in text.split() if any(map(str.isalpha, word))]
    is_unspaced = sum(character.isalpha() and not character.isascii() for character in text) >= _CHARACTERS_OF_PROSE
    return len(words) >= _WORDS_OF_PROSE or is_unspaced


def _as_a_question(value: Any, path: str) -> str:
    turns = turns_of(value)
    if len(turns) == 1 and turns[0].speaker in ("user", "human"):
        return as_text(turns[0].said)
    if isinstance(value, Mapping):
        stem = next(filter(None, (part_of(value, name) for name in ("stem", "text", "question"))), None)
        if not isinstance(stem, str):
            part = next(iter(value), "NAME")
            raise ValueError(
                f"{path} has the fields {', '.join(value):.80}; name one, as in --column question={path}.{part}"
            )
        return stem.strip()
    return as_text(value) if isinstance(value, list) else as_label(value)
