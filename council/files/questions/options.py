"""Where a table keeps its questions' options: in one cell, or in a column each."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from council.base.cells import Cells, column_key, pick, structured
from council.base.errors import InputError
from council.files.layout import Fields
from council.files.questions.option_lists import Offered, lettered, options_in
from council.prompts.conversations import parsed_if_a_conversation
from council.prompts.values import as_text
from council.protocols.labels import clean_candidates
from council.protocols.tasks.options import is_a_position
from council.protocols.tasks.task import Task, task_of

_LIST_NAMES = ("choices", "options", "answer_choices", "endings", "mc1_targets", "target_scores")
# "opa", "response_B" or "ending0" as a column key, with the stem and the option's label as its groups.
_ONE_OF_SEVERAL = re.compile(
    r"(op|opt|option|choice|ending|candidate|answer|ans|response|output|completion|sol|solution)([a-z]|\d\d?)"
)
# Columns with the other stems may be material to compare, and not answers to choose from.
_SURELY_OPTIONS = ("op", "opt", "option", "choice", "ending", "candidate")


class OptionColumns:
    """Finds each row's own candidates.

    `declared` is the council's task, and `in_template` the columns that it shows. A pair's two are in `items`.
    """

    def __init__(self, fields: Fields, declared: Task, in_template: Collection[str], items: Sequence[str]) -> None:
        self.declared = declared
        self._default = default = declared.default_candidates
        labels = declared.labels
        self.are_a_pair = bool(items)
        self._cell = fields.one("candidates") if len(fields["candidates"]) == 1 else None
        #: For each option's label, its column.
        self._columns: dict[str, str] = {}
        self._beside: dict[str, str] = {}
        self._letter_the_lists = False
        #: Whether the options were found under a name that is not ours or the user's.
        self.are_guessed = False
        #: Whether the options are in our own field `candidates`, where a gold is known to be a label or a text.
        self.are_in_our_format = self._cell is not None and not fields.is_mapped("candidates") and not items
        # A template and the council's candidates say all that is asked, unless those stand for a row's options.
        is_all_said = not declared.is_implicit or bool(in_template and default and not _are_positions(default))
        free = [column for column in fields.free() if not (is_all_said or (default and column in in_template))]
        if items:
            self._cell = None
            self._columns = dict(zip(labels, items, strict=False))
            self._beside = {tie: tie for tie in labels[2:]}
        elif len(fields["candidates"]) > 1:
            self._columns = dict(zip(ascii_uppercase, fields["candidates"], strict=False))
        else:
            self._columns = _labelled_in_order({column.strip().upper(): column for column in free}, ascii_uppercase)
        #: Whether the file itself calls them A, B, C, so that a gold "A" can mean nothing else.
        self.have_their_own_letters = bool(self._columns)
        if not self._cell and not self._columns and not is_all_said:
            self.are_guessed = self._guess_a_list(fields, free) or self._guess_columns(free)
        #: Every column or nested field that they are read from.
        self.paths = [*self._columns.values(), *filter(None, [self._cell])]
        fields.claim(*self.paths)

    @property
    def way_out(self) -> str:
        """Advice to add to an error that may follow from a wrong guess."""
        if self.are_a_pair and not self._beside:
            return "; `ties: true` allows a tie"
        return (
            f"; if {self.paths[0]!r} holds no option, say --column ignore={self.paths[0]}" if self.are_guessed else ""
        )

    def of(self, cells: Cells) -> Offered | None:
        """A row's options, or None if it brings none."""
        if self._cell and (value := pick(cells, self._cell)) not in (None, [], {}):
            options, marked = options_in(value, not self.are_guessed, may_be_scored=not self.are_in_our_format)
            if self._letter_the_lists and not isinstance(options, Mapping):
                options = lettered(options)
            return Offered(options, marked)
        texts = {label: pick(cells, column) for label, column in self._columns.items()}
        if self.are_a_pair:
            # A response that is empty is still one of the two.
            return Offered({label: _response(value) for label, value in texts.items()} | self._beside)
        options = {label: _text(value) for label, value in texts.items() if value is not None}
        return Offered(options | self._beside) if options else None

    def task_with(self, own: Offered | None) -> Task:
        """The task of a row that brings these options, or none."""
        if own is None:
            return self.declared
        return task_of(self.declared.trace_kind or "options", clean_candidates(own.options))

    def _guess_a_list(self, fields: Fields, free: Sequence[str]) -> bool:
        # Looking for a nested field that no row has takes a pass over the table.
        texts = [x for x in fields["question"] if isinstance(structured(pick(fields.table.first.cells, x)), str)]
        nested = [f"{x}.{name}" for x in fields["question"] if x not in texts for name in ("choices", "options")]
        for path in (*(column for column in fields.named(_LIST_NAMES) if column in free), *nested):
            values = (value for row in fields.table.readable_rows() if (value := pick(row.cells, path)) is not None)
            first = next(values, None)
            if first is not None and (self._default is None or _lists_options(first)):
                self._cell = path
                self.have_their_own_letters = _has_labels(first)
                # The same list on every row is a set of classes. Lists that differ are each question's own options.
                self._letter_the_lists = _has_repeats(first) or any(value != first for value in values)
                return True
        return False

    def _guess_columns(self, free: Sequence[str]) -> bool:
        families: dict[str, dict[str, str]] = {}
        for column in free:
            if found := _ONE_OF_SEVERAL.fullmatch(column_key(column)):
                families.setdefault(found[1], {})[found[2].upper()] = column
        for stem, family in families.items():
            numbers = [str(number) for number in range(0 if "0" in family else 1, 100)]
            columns = _labelled_in_order(family, ascii_uppercase) or _labelled_in_order(family, numbers)
            positions = _positions_among(self._default or ())
            is_a_scale = not _are_positions(positions) and positions != list(columns)
            if len(columns) > 1 and len(positions) >= len(columns) and not is_a_scale:
                # A council that chooses between `model_a`, `model_b` and `tie` keeps those names, and its tie.
                self._columns = dict(zip(positions, columns.values(), strict=False))
                self._beside = {label: label for label in self._default or () if label not in positions}
                return True
            if len(columns) > 1 and (self._default is None or stem in _SURELY_OPTIONS):
                self._columns = columns
                return True
        return False


def pair_columns(fields: Fields, task: Task) -> list[str]:
    """Where the table has a pair's two items. A trace's question has them as its candidates instead."""
    pair = task.labels if task.is_paired else ()
    if not pair or (fields["candidates"] and not fields.columns_of(pair[:2])):
        return []
    try:
        items = list(map(fields.checked, pair[:2]))
    except InputError as error:
        raise InputError(f"pair: {error}") from None
    fields.claim(*items)
    return items


def _positions_among(labels: Iterable[str]) -> list[str]:
    """The labels that only say which option is meant, sorted: A, 1 or `model_a`."""
    return sorted(label for label in labels if is_a_position(label))


def _are_positions(labels: Iterable[str]) -> bool:
    return any(not label.isdecimal() for label in _positions_among(labels))


def _labelled_in_order(columns: Mapping[str, str], labels: Sequence[str]) -> dict[str, str]:
    """The columns with the first label, the second and so on, up to the first that is missing."""
    found = {}
    for label in labels:
        if label not in columns:
            break
        found[label] = columns[label]
    return found


def _lists_options(value: Any) -> bool:
    """Whether a cell really lists options. A column named `options` may as well hold a model's settings."""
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


def _response(value: Any) -> str:
    return as_text(parsed_if_a_conversation(value))


def _text(value: Any) -> Any:
    value = parsed_if_a_conversation(value)
    return as_text(value) if isinstance(value, list | Mapping) else value
