"""How a user's table is laid out: what they have said of it, and the names that such columns usually have."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypedDict, Unpack, get_args

from council.base.cells import Cells, column_key, column_named, column_of, pick, present
from council.base.errors import InputError
from council.base.flags import either, listed, named_columns
from council.base.notices import Notice, notice_of
from council.base.settings import nearest
from council.files.criterion_views import CRITERION, CriterionView
from council.files.tables.reading import TableSource, read_table
from council.files.tables.rows import Table
from council.files.verdict_columns import added_by_criterion, as_it_was_given
from council.protocols.labels import as_label, label_key
from council.protocols.rows import Roles
from council.protocols.tasks.task import GoldAs

#: For any of our fields, the column that holds it, or several columns. Or `FIELD=NAME`, or a list of those.
Columns = Mapping[str, str | Sequence[str]] | str | Sequence[str]

FIELDS = ("id", "question", "context", "candidates", "gold", "group", "rounds")
#: `seat`, `vote` and `round` are of votes that have a row each, and `turns` of dialogues.
#: `ignore` names columns that mean nothing to us.
_MAPPABLE = (*FIELDS, "image", "system", "seat", "vote", "round", "turns", "ignore", CRITERION)
_REPEATABLE = ("id", "question", "context", "candidates", "image", "system", "ignore")
_CROWDSOURCING_TERMS = {"task": "id", "worker": "seat", "label": "vote"}

QUESTION_NAMES = ("prompt", "input", "query", "instruction", "problem", "messages", "conversation", "user_input")
ID_NAMES = (
    "task",
    "task_id",
    "item",
    "item_id",
    "question_id",
    "qid",
    "example_id",
    "sample_id",
    "row_id",
    "uid",
    "hit_id",
)
SEAT_NAMES = ("seat", "worker", "worker_id", "annotator", "annotator_id", "rater", "rater_id", "judge", "judge_model")
#: Names that can only mean the right answer.
SURE_GOLD_NAMES = (
    *("gold_label", "gold_answer", "ground_truth", "truth", "y_true", "true_label", "human_label", "ideal"),
    *("correct_answer", "correct_option", "answer_key", "expected"),
)
#: Names that may as well mean an answer that is to be graded, or one seat's vote.
LIKELY_GOLD_NAMES = ("answer", "answer_idx", "answer_index", "correct", "label", "target", "human", "final_decision")
# The end of a column key such as "modelanswer" or "retrievedcontexts".
_MATERIAL = re.compile(
    r"(answer|response|output|completion|generation|summary|passage|context|retrieved|document|chunk|article|"
    r"paragraph|evidence|premise|hypothesis)(s|text|[a-d]|\d)?$"
)


class FileSettings(TypedDict, total=False):
    """What a table can't say of itself. Each is needed only if an error asks for it.

    Attributes:
        column: Another name for `columns`, as the flag has it.
        header: The columns' names, for a file that has no header.
        sheet: The sheet of a workbook that has several, or the list in a JSON object that has several.
        gold_as: Whether a gold is its option's `text`, its `letter`, its `index` from 0, or its place `from-1`.
        missing: Values that stand for no vote or no gold, such as `-1`.
        criterion: The one criterion to work on, of a table or a council that has several.
    """

    column: Columns | None
    header: Sequence[str] | None
    sheet: str | None
    gold_as: GoldAs | None
    missing: Iterable[object] | None
    criterion: str | None


class Layout:
    """What a user has said of a table: which columns hold our fields, and how to read its cells."""

    def __init__(self, columns: Columns | None = None, **settings: Unpack[FileSettings]) -> None:
        for key in settings.keys() - FileSettings.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {key!r}; {nearest(key, FileSettings.__optional_keys__)}")
        self.header = None if settings.get("header") is None else _several(listed(settings["header"]))
        self.sheet = settings.get("sheet")
        self.criterion = settings.get("criterion")
        self.gold_as = settings.get("gold_as")
        if self.gold_as not in (None, *get_args(GoldAs)):
            raise InputError(f"`gold_as` is one of {', '.join(get_args(GoldAs))}, not {self.gold_as!r}")
        missing = settings.get("missing")
        # Split in two, a value such as "no, unsure" would take every "no" with it.
        is_one_value = isinstance(missing, str) and ", " in missing
        self.missing = set(map(label_key, _several(missing if is_one_value else listed(missing))))
        self.mapped: dict[str, list[str]] = {}
        for name, theirs in named_columns(either("column", settings.get("column"), columns)).items():
            field = _CROWDSOURCING_TERMS.get(name, name)
            if field not in _MAPPABLE:
                raise InputError(f"there is no field {name!r} to map a column to; {nearest(name, _MAPPABLE)}")
            self.mapped[field] = _several(theirs)
            if len(self.mapped[field]) > 1 and field not in _REPEATABLE:
                raise InputError(f"`{name}` is read from one column, not from {' and '.join(self.mapped[field])}")

    def open(self, source: TableSource, likely: Iterable[str] = ()) -> Table:
        """The table, without any columns that we added. `likely` are names that help to find its header."""
        return as_it_was_given(self.open_as_written(source, likely))

    def open_as_written(self, source: TableSource, likely: Iterable[str] = ()) -> Table:
        """The table, or its view for the `criterion`."""
        wanted = [*(path for paths in self.mapped.values() for path in paths), *likely]
        names = [*FIELDS, *QUESTION_NAMES, *ID_NAMES, *SEAT_NAMES, *wanted]
        table = read_table(source, set(map(column_key, names)), self.header, self.sheet)
        if self.criterion is None or table.criterion or holds_traces(table):
            return table
        return CriterionView(table, self.criterion, self.criterion_column(table), wanted)

    def criterion_column(self, table: Table) -> str | None:
        """The column that says which criterion each line is about, if there is one."""
        if added_by_criterion(list(table.first.cells)):
            return None
        if CRITERION in self.mapped:
            return checked_path(self.mapped[CRITERION][0], table.name, table.columns, ())
        used = [path for field, paths in self.mapped.items() if field not in ("id", "system") for path in paths]
        return None if column_named(CRITERION, used) else column_named(CRITERION, table.columns)

    def of_criterion(self, name: str | None) -> "Layout":
        return Layout(self.mapped, **self.settings() | FileSettings(criterion=name))

    def with_a_system(self, column: str) -> "Layout":
        """The layout with one more column that says whose answer a row holds."""
        return Layout(self.mapped | {"system": [*self.mapped.get("system", ()), column]}, **self.settings())

    def settings(self) -> FileSettings:
        return FileSettings(
            header=self.header,
            sheet=self.sheet,
            gold_as=self.gold_as,
            missing=sorted(self.missing),
            criterion=self.criterion,
        )

    def is_missing(self, label: str) -> bool:
        return label_key(label) in self.missing

    def gold_in(self, value: Any, path: str) -> str | None:
        """The gold that a cell of the column `path` holds, as it is written. It may be a list of one."""
        if isinstance(value, list) and len(value) <= 1:
            value = next(iter(value), None)
        if isinstance(value, list | Mapping):
            raise ValueError(one_value_needed("gold", path, value))
        if present(value) is None or self.is_missing(as_label(value)):
            return None
        return as_label(value)


class Fields:
    """Which of a table's columns hold which of our fields. A column that is claimed is guessed at no further."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self.table = table
        self.layout = layout
        self.claimed: set[str] = set()
        self._paths: dict[str, list[str]] = {}
        for field, paths in layout.mapped.items():
            if field == CRITERION and layout.criterion:  # One criterion's view has no such column.
                continue
            self._paths[field] = [self.checked(path) for path in paths]
            self.claim(*self._paths[field])
        for field in FIELDS:
            own = [column for column in self.free() if column.strip().casefold() == field]
            if len(own) > 1 and any(set(own) <= row.cells.keys() for row in table.readable_rows()):
                raise InputError(f"{table.name}: two columns are named {field!r}")
            # A column that has our name for a field gives way to a mapped one.
            self.claim(*own)
            if own and field not in self._paths:
                self._paths[field] = own[:1]

    def __getitem__(self, field: str) -> list[str]:
        return self._paths.get(field, [])

    def one(self, field: str) -> str | None:
        return next(iter(self[field]), None)

    def is_mapped(self, field: str) -> bool:
        return field in self.layout.mapped

    def assign(self, field: str, *paths: str) -> None:
        self._paths[field] = list(paths)
        self.claim(*paths)

    def claim(self, *paths: str) -> None:
        self.claimed.update(self.columns_of(paths))

    def columns_of(self, paths: Iterable[str]) -> list[str]:
        return [column for path in paths if (column := column_of(path, self.table.columns)) is not None]

    def free(self) -> list[str]:
        return [column for column in self.table.columns if column not in self.claimed]

    def named(self, names: Iterable[str]) -> list[str]:
        """The free columns that have any of these names, in the order of the names."""
        by_key = {column_key(column): column for column in reversed(self.free())}
        return [by_key[key] for key in dict.fromkeys(map(column_key, names)) if key in by_key]

    def label(self, cells: Mapping[str, Any], field: str) -> str | None:
        """A field that is a short name, such as the id. Several columns make one name."""
        parts = [value for path in self[field] if (value := pick(cells, path)) is not None]
        try:
            return "/".join(map(as_label, parts)) or None
        except ValueError:
            raise ValueError(one_value_needed(field, self[field][0], parts[0])) from None

    def roles(self, others: Iterable[str], shown: Sequence[str] = ()) -> Roles:
        """What the columns are for. Of the `others`, any that holds a gold or is to be ignored is left out."""
        hidden = set(self.columns_of([*self["gold"], *self["ignore"]]))
        gold_keys = set(map(column_key, ("gold", *SURE_GOLD_NAMES)))
        systems = list(dict.fromkeys([*self["system"], *self._among_all(["system"])]))
        offered = {*others, *self.columns_of(systems), *self[CRITERION]}
        kept = [x for x in self.table.columns if x and x in offered - hidden and column_key(x) not in gold_keys]
        return Roles(
            gold=self.one("gold"),
            systems=systems,
            prompts=[
                *self._among_all(["prompt_id", *ID_NAMES]),
                *self["question"][:1],
                *self._among_all(QUESTION_NAMES),
            ],
            others=kept,
            material=[*filter(is_material, kept), *self[CRITERION]],
            criterion=self.one(CRITERION),
            asked=self.columns_of([*self["question"], *self["context"], *self["candidates"]]),
            shown=shown,
            images=self["image"],
        )

    def layout_as_read(self, gold_as: GoldAs | None) -> Layout:
        """A layout that reads the table's ids, groups and golds in the same way, with nothing left to guess."""
        found = {field: self[field] for field in ("id", "group", "gold", "ignore") if self[field]}
        return Layout(self.layout.mapped | found, missing=self.layout.missing, gold_as=gold_as)

    def take_the_criterion(self) -> None:
        """Take the column that says which criterion a line's votes are about, if there is one."""
        if not self.layout.criterion and (column := self.layout.criterion_column(self.table)):
            self.assign(CRITERION, column)

    def take_a_sure_gold(self, unless: Collection[str] = ()) -> list[Notice]:
        """With no gold column, take one whose name can mean nothing else, `unless` it has one of these keys."""
        sure = [column for column in self.named(SURE_GOLD_NAMES) if column_key(column) not in unless]
        if self["gold"] or not sure:
            return []
        self.assign("gold", sure[0])
        return [gold_guessed(sure[0])]

    def _among_all(self, names: Iterable[str]) -> list[str]:
        found = (column_named(name, self.table.columns) for name in names)
        return [column for column in found if column and column not in self["ignore"]]

    def listing(self) -> str:
        return f"(the columns are {', '.join(self.table.columns):.200})"

    def checked(self, path: str) -> str:
        return checked_path(path, self.table.name, self.table.columns, (x.cells for x in self.table.readable_rows()))


def checked_path(path: str, table: str, columns: Sequence[str], rows: Iterable[Cells]) -> str:
    """A column's name as its table spells it, or a nested field that some row has."""
    column = column_of(path, columns)
    if column is None:
        raise InputError(f"{table}: there is no column {path!r}; {nearest(path, columns)}")
    if column_key(column) == column_key(path):
        return column
    if not any(pick(cells, path) is not None for cells in rows):
        raise InputError(f"{table}: no row has the nested field {path!r}")
    return path


def gold_guessed(column: str) -> Notice:
    message = f"the column {column!r} is taken as the gold; if it is not, say --column ignore={column}"
    return notice_of("gold_guessed", message, column=column)


def one_value_needed(field: str, path: str, value: Any) -> str:
    part = next(iter(value), "NAME") if isinstance(value, Mapping) else 0
    advice = f"name a part, as in --column {field}={path}.{part}"
    return f"`{field}` must be one value, and {path} holds {value!r:.60}; {advice}"


def _several(value: Any) -> list[str]:
    if value is None:
        return []
    return [as_label(item) for item in ([value] if isinstance(value, str | int | float) else value)]


def is_material(column: str) -> bool:
    """Whether its name says that it holds an answer to be graded, or a passage to be read."""
    return bool(_MATERIAL.search(column_key(column)))


def holds_traces(table: Table) -> bool:
    cells = table.first.cells
    return not table.is_text and ("moves" in cells or type(cells.get("format")) is int)
