"""Where a table keeps its questions' options: in one cell, or in a column each."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from council.base.cells import Cells, column_key, pick, structured
from council.files.layout import Fields
from council.files.questions.option_lists import Offered, lettered, options_in
from council.prompts.values import as_text

_LIST_NAMES = ("choices", "options", "answer_choices", "endings", "mc1_targets", "target_scores")
# "opa", "response_B" or "ending0" as a column key, with the stem and the option's label as its groups.
_ONE_OF_SEVERAL = re.compile(
    r"(op|opt|option|choice|answer|ans|response|output|completion|ending|sol|solution|candidate)([a-z]|\d\d?)"
)


class Options:
    """A row's own candidates. `default` is the council's, and `in_template` the columns that its task shows."""

    def __init__(self, fields: Fields, default: Any, in_template: Collection[str]) -> None:
        self._default = default
        self._cell = fields.one("candidates") if len(fields["candidates"]) == 1 else None
        #: For each option's label, its column.
        self._columns: dict[str, str] = {}
        self._beside: dict[str, str] = {}
        self._as_written = self._cell is not None
        self._letter_the_lists = False
        #: Whether the options are in our own field `candidates`, where a gold is known to be a label or a text.
        self.are_in_our_format = self._as_written and not fields.is_mapped("candidates")
        # What a template shows is material, if the council says what the candidates are.
        free = [column for column in fields.free() if default is None or column not in in_template]
        if len(fields["candidates"]) > 1:
            self._columns = dict(zip(ascii_uppercase, fields["candidates"], strict=False))
        else:
            self._columns = _labelled_in_order({column.strip().upper(): column for column in free}, ascii_uppercase)
        #: Whether the file itself calls them A, B, C, so that a gold "A" can mean nothing else.
        self.have_their_own_letters = bool(self._columns)
        if not self._cell and not self._columns:
            self._guess(fields, free)
        #: Every column or nested field that they are read from.
        self.paths = [*self._columns.values(), *filter(None, [self._cell])]
        fields.claim(*self.paths)

    def of(self, cells: Cells) -> Offered | None:
        """None for a row that brings no options."""
        if self._cell and (value := pick(cells, self._cell)) not in (None, [], {}):
            options, marked = options_in(value, self._as_written)
            if self._letter_the_lists and not isinstance(options, Mapping):
                options = lettered(options)
            return Offered(options, marked)
        texts = {label: pick(cells, column) for label, column in self._columns.items()}
        options = {label: _text(value) for label, value in texts.items() if value is not None}
        return Offered(options | self._beside) if options else None

    def _guess(self, fields: Fields, free: Sequence[str]) -> None:
        nested = [f"{path}.{name}" for path in fields["question"] for name in ("choices", "options")]
        for path in (*(column for column in fields.named(_LIST_NAMES) if column in free), *nested):
            values = (value for row in fields.table.readable_rows() if (value := pick(row.cells, path)) is not None)
            first = next(values, None)
            if first is not None and (self._default is None or _lists_options(first)):
                self._cell = path
                self.have_their_own_letters = _has_labels(first)
                # The same list on every row is a set of classes. Lists that differ are each question's own options.
                self._letter_the_lists = _has_repeats(first) or any(value != first for value in values)
                return
        families: dict[str, dict[str, str]] = {}
        for column in free:
            if found := _ONE_OF_SEVERAL.fullmatch(column_key(column)):
                families.setdefault(found[1], {})[found[2].upper()] = column
        for family in families.values():
            numbers = [str(number) for number in range(0 if "0" in family else 1, 100)]
            columns = _labelled_in_order(family, ascii_uppercase) or _labelled_in_order(family, numbers)
            if len(columns) > 1:
                self._columns = columns
                # A council that chooses between A, B and `tie` keeps its tie.
                if self._default and columns.keys() <= set(self._default):
                    self._beside = {label: label for label in self._default if len(label) > 1}
                return


def _labelled_in_order(columns: Mapping[str, str], labels: Sequence[str]) -> dict[str, str]:
    """The columns with the first label, the second and so on, up to the first that is missing."""
    found = {}
    for label in labels:
        if label not in columns:
            break
        found[label] = columns[label]
    return found


def _lists_options(value: Any) -> bool:
    """A column named `options` may as well hold a model's settings."""
    with suppress(ValueError):
        options = options_in(value, as_written=False).options
        return len(options) > 1 and (not isinstance(options, Mapping) or all(len(str(key)) <= 2 for key in options))
    return False


def _has_labels(value: Any) -> bool:
    with suppress(ValueError):
        return isinstance(options_in(value, as_written=False).options, Mapping)
    return False


def _has_repeats(value: Any) -> bool:
    items = structured(value)
    return isinstance(items, list) and len(set(map(str, items))) < len(items)


def _text(value: Any) -> Any:
    return as_text(value) if isinstance(value, list | Mapping) else value
