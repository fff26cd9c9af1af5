"""The rows of a table: which of them repeat one another, which belong together, and which are labels.

Every command reads a table as `Rows`, so that all of them agree on these things.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple, Protocol, TypeVar

from council.base.cells import Cells, column_key, numbered, plain_text
from council.base.forking import cached_property
from council.base.frozen import digest
from council.base.notices import Notice, notice_of
from council.protocols.criterion import MAX_CRITERIA
from council.protocols.images import without_encoded_images
from council.protocols.labels import label_key
from council.protocols.parsing.open_answers import NONE_OF_THESE
from council.protocols.ratings import consensus
from council.protocols.records import NoAnswerError
from council.protocols.tasks.task import Task
from council.protocols.trace import Trace, with_gold

# A text that more rows than this share, and more than there are systems, is a rubric's wording and no one prompt.
MOST_ANSWERS_TO_A_PROMPT = 20
_FEWEST_PROMPTS = 5
_LONGEST_GROUP_NAME = 60
# A seat may have failed on a repeat, or answered it otherwise.
_REPEATS_THAT_MAY_DIFFER = 0.05

UNLIKE_ANSWERS = "hardly any gold is an answer that a seat gave; write each as a bare answer, without its working"
_GOLDS_TO_TELL = 3

T = TypeVar("T")


class CellTable(Protocol):
    """A table's cells, in memory or on disk."""

    name: str
    columns: list[str]

    def __len__(self) -> int: ...

    def __getitem__(self, row: int, /) -> Cells: ...

    def column(self, path: str) -> Iterable[Any]: ...

    def rows_of(self, columns: Sequence[str]) -> Iterator[Sequence[Any]]: ...


class _SomeRows:
    """Some rows of a `CellTable`."""

    def __init__(self, table: CellTable, rows: Sequence[int]) -> None:
        self.name = table.name
        self.columns = table.columns
        self._table = table
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, row: int, /) -> Cells:
        return self._table[self._rows[row]]

    def column(self, path: str) -> Iterable[Any]:
        return map(list(self._table.column(path)).__getitem__, self._rows)

    def rows_of(self, columns: Sequence[str]) -> Iterator[Sequence[Any]]:
        return map(list(self._table.rows_of(columns)).__getitem__, self._rows)


@dataclass(frozen=True)
class Roles:
    """What a table's columns are for.

    Attributes:
        gold: The column or nested field of the golds, if there is one.
        systems: Those that say whose answer a row holds.
        prompts: Those that may say which prompt it answers, the likeliest first.
        others: Those that are no field of ours, no vote and no gold. A rule may read them.
        material: Those of the others whose names say that they were judged.
        asked: Those of the question, its context and its candidates.
        shown: Those that the seats were shown, if that is known.
        criterion: The one that says which criterion a row was judged on, if rows of several stand in one table.
        images: Those that name image files.
    """

    gold: str | None = None
    systems: Sequence[str] = ()
    prompts: Sequence[str] = ()
    others: Sequence[str] = ()
    material: Sequence[str] = ()
    asked: Sequence[str] = ()
    shown: Sequence[str] = ()
    criterion: str | None = None
    images: Sequence[str] = ()

    @property
    def judged(self) -> Sequence[str]:
        """The columns that may hold the thing that was judged."""
        return self.shown or [*self.asked, *(name for name in self.others if name not in self.systems)]

    def other_columns(self, cells: Cells) -> dict[str, str]:
        """A row's other columns, as text, so that they are the same in every format."""
        return {name: without_encoded_images(plain_text(cells.get(name))) for name in self.others}


class Prompts(NamedTuple):
    """The `column` that names the prompts, and each row's prompt if other answers share it."""

    column: str
    of_row: Sequence[str | None]


class Row(NamedTuple):
    """One row of a table.

    Attributes:
        id: Its name, with its system's where several systems share that name.
        content: A fingerprint of what was judged. Rows that share it are repeats: one game and one label.
        group: What it belongs with, by the user's word or as one of several answers to a prompt.
        system: Whose answer it holds, if the table says.
        gold: Its right answer: a label or, on an open question, an answer as it was written.
        columns: Its other columns.
    """

    id: str
    content: str
    group: str | None
    system: str | None
    gold: str | None
    columns: dict[str, str]


@dataclass(frozen=True)
class Rows:
    """A table's rows, kept a field at a time since there may be millions. `rows[n]` is one `Row`.

    A reader gives the fields below, and the rest is worked out from them here.

    Attributes:
        task: The task of the whole table. It has no candidates if the rows' differ.
        names: Each row's id as written, or None if the table has none.
        given_groups: Each row's group as written.
        given_golds: Each row's gold, as `read_gold` has read it.
        read_gold: Reads a gold that was written for a row.
        wordings: A fingerprint of each row's question, if the table has the text.
        is_all_worded: Whether the wordings hold all that the seats saw, as they do if we asked them.
        games: The distinct games or ballots, if there are any yet. Row `n` has `games[game_of[n]]`.
        failed: The rows that no seat answered, each with the cause.
        answers: Gives a fingerprint of each row's answers. It is called only where rows must be told apart by them.
        trace_fields: Gives the fields of a row's trace that its game lacks, since other rows share that.
        sheet_golds: The golds that came from a sheet and not from the table, by row, as they were written.
        ratings: For each row that a sheet labelled, the gold of each rater who could tell. The row's own is their
            `consensus`, or one of those by lot if they are split. Whatever counts in part goes by `gold_shares`.
        held_out: The rows whose labels are set aside for a last comparison.
        are_golds_by_id: Whether a sheet's golds were placed with no proof that their rows still say the same.
        doubts: Why the golds may not be those of a random sample of these rows, by what their sheets showed.
        pictures: For a fingerprint of the cells that name image files, that of what those files held.
        states: Against another run, whether each row is `changed`, `unchanged` or `unpaired`.
        reading_notices: What was assumed in reading the table.
    """

    table: CellTable
    roles: Roles
    task: Task
    names: Sequence[str] | None
    given_groups: Sequence[str | None]
    given_golds: Sequence[str | None]
    read_gold: Callable[[int, str], str]
    wordings: Sequence[str] | None = None
    is_all_worded: bool = False
    games: Sequence[Trace] = ()
    game_of: Sequence[int] = ()
    failed: Mapping[int, str] = field(default_factory=dict)
    answers: Callable[[], Sequence[str]] | None = None
    trace_fields: Callable[[int], dict[str, Any]] = lambda row: {}
    sheet_golds: Mapping[int, str] = field(default_factory=dict)
    ratings: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    held_out: Collection[int] = frozenset()
    are_golds_by_id: bool = False
    doubts: Sequence[Notice] = ()
    pictures: Mapping[str, str] = field(default_factory=dict)
    states: Sequence[str] = ()
    reading_notices: Sequence[Notice] = ()

    def __len__(self) -> int:
        return len(self.given_golds)

    def __getitem__(self, row: int) -> Row:
        columns = self.roles.other_columns(self.table[row]) if self.roles.others else {}
        system = self.systems[row] if self.systems else None
        return Row(self.ids[row], self.contents[row], self.groups[row], system, self.golds[row], columns)

    def game(self, row: int) -> Trace:
        return self.games[self.game_of[row]]

    def trace(self, row: int) -> Trace:
        """The row's game, under the row's own id, group, gold and other columns."""
        own = self[row]
        fields = {"id": own.id, "group": own.group, "row": own.columns} | self.trace_fields(row)
        return with_gold(self.game(row), own.gold, **fields)

    @cached_property
    def systems(self) -> list[str] | None:
        if not self.roles.systems:
            return None
        columns = (map(plain_text, self.table.column(name)) for name in self.roles.systems)
        return ["/".join(parts).strip() for parts in zip(*columns, strict=True)]

    @cached_property
    def ids(self) -> Sequence[str]:
        if self.names is None:
            return [str(number) for number in range(1, len(self) + 1)]
        if self.systems is None:
            return self.names
        with_systems = [f"{name}/{system}" for name, system in zip(self.names, self.systems, strict=True)]
        return with_systems if len(set(with_systems)) > len(set(self.names)) else self.names

    @property
    def keys(self) -> Iterator[tuple[str, str]]:
        """What each row is known by under another criterion: its id as written, and its system in any spelling."""
        return zip(self.names or self.ids, map(label_key, self.systems or [""] * len(self)), strict=True)

    @cached_property
    def contents(self) -> Sequence[str]:
        """What each row is known by. It owes nothing to the row's place in the table, or to the file's format."""
        wordings = self.wordings
        if wordings is not None and (self.is_all_worded or len(set(wordings)) == len(wordings)):
            return wordings
        if wordings is not None and len(set(wordings)) > 1:
            return _told_apart(wordings, self._details(wordings))
        if self.names is not None:
            return self.ids
        # With neither id nor text, equal rows may well be different questions, and so are only counted.
        return _counted(zip(self._cells(self.roles.others), self._answers(), self.given_golds, strict=True))

    @cached_property
    def prompts(self) -> Prompts | None:
        """The prompts, by the first column in which rows that are no repeats share a value; or None."""
        for column, values in self._possible_prompts():
            if len(set(values)) < len(values) and max(self._answers_to(values).values(), default=0) > 1:
                shared = self._shared_prompts(values)
                return Prompts(column, [value if value in shared else None for value in values]) if shared else None
        return None

    @cached_property
    def groups(self) -> Sequence[str | None]:
        groups = self.given_groups
        if None in groups and self.prompts is not None:
            groups = [group or prompt for group, prompt in zip(groups, self.prompts.of_row, strict=True)]
        if not any(groups) or not self.has_repeats:
            return groups
        # A row that is repeated under two groups can be in only one fold.
        least = dict(
            sorted(((x, group) for x, group in zip(self.contents, groups, strict=True) if group), reverse=True)
        )
        return list(map(least.get, self.contents))

    @cached_property
    def clusters(self) -> Sequence[str]:
        """What each row is kept with between fitting and testing: its group, or else its repeats."""
        if not any(self.groups):
            return self.contents
        return [group or content for group, content in zip(self.groups, self.contents, strict=True)]

    @cached_property
    def has_repeats(self) -> bool:
        if self.contents is self.ids:
            return not self.has_distinct_ids
        return len(set(self.contents)) < len(self)

    @cached_property
    def set_aside(self) -> frozenset[int]:
        """The rows that are `held_out`, and their repeats, whose golds would give theirs away."""
        contents = {self.contents[row] for row in self.held_out}
        return frozenset(row for row, content in enumerate(self.contents) if content in contents)

    @cached_property
    def has_distinct_ids(self) -> bool:
        return len(set(self.ids)) == len(self)

    @cached_property
    def golds(self) -> Sequence[str | None]:
        """Each row's gold. A row that is repeated with different golds has none."""
        if not self._disputed:
            return self.given_golds
        return [None if x in self._disputed else gold for x, gold in zip(self.contents, self.given_golds, strict=True)]

    @cached_property
    def gold_labels(self) -> Sequence[str | None]:
        """The candidate that each row's gold names, which on an open question depends on the seats' answers."""
        if not (self.task.is_open and self.games):
            return self.golds
        return [gold and self.label_of(row, gold) for row, gold in enumerate(self.golds)]

    @cached_property
    def splits(self) -> dict[int, list[str]]:
        """The rows on which the raters are split, each with the candidates that they are split between."""
        found = {row: consensus(golds.values(), self.task) for row, golds in self.ratings.items() if len(golds) > 1}
        return {
            row: [self.label_of(row, gold) for gold in golds]
            for row, golds in found.items()
            if len(golds) > 1 and self.golds[row] in golds
        }

    def label_of(self, row: int, gold: str) -> str:
        """The candidate that a gold of this row names, as in `gold_labels`."""
        return (with_gold(self.game(row), gold).gold or gold) if self.task.is_open and self.games else gold

    def gold_shares(self, row: int) -> dict[str, float]:
        """How much of a row's label goes to each candidate: all to its gold, unless its raters are split."""
        labels = self.splits.get(row) or list(filter(None, [self.gold_labels[row]]))
        return {label: labels.count(label) / len(labels) for label in labels}

    @cached_property
    def answered(self) -> Sequence[int]:
        everything = range(len(self))
        return [row for row in everything if row not in self.failed] if self.failed else everything

    @cached_property
    def labelled(self) -> list[int]:
        """The labels: the rows that have a gold and an answer, less their repeats."""
        golds = self.golds
        return self.without_repeats([row for row in self.answered if golds[row] is not None])

    @cached_property
    def are_golds_unlike_answers(self) -> bool:
        """Whether hardly any gold of open questions is a seat's answer, so that `none of these` is always right."""
        if not (self.task.is_open and self.games) or len(self.labelled) < _GOLDS_TO_TELL:
            return False
        return sum(self.gold_labels[row] == NONE_OF_THESE for row in self.labelled) >= 0.95 * len(self.labelled)

    @property
    def rater_notices(self) -> list[Notice]:
        notices = []
        if unsure := sum(not golds for golds in self.ratings.values()):
            message = (
                f"on {unsure:,} rows no rater could tell, so those have no label; they may be the hard ones, and the "
                "figures then flatter the council"
            )
            notices.append(notice_of("raters_unsure", message, rows=unsure))
        if self.splits:
            message = (
                f"the raters are split on {len(self.splits):,} rows, which count in part for each side; "
                "one more rater would settle them"
            )
            notices.append(notice_of("raters_split", message, rows=len(self.splits)))
        return notices

    @property
    def notices(self) -> list[Notice]:
        notices = list(self.reading_notices)
        if self.are_golds_unlike_answers:
            notices.append(Notice(code="golds_unlike_answers", message=UNLIKE_ANSWERS))
        notices += self.rater_notices
        if not self._disputed:
            return notices
        row = min(self._disputed.values()) + 1
        message = (
            f"{len(self._disputed)} questions are repeated with different golds, and count as unlabelled; the first is "
            f"on row {row}. If those rows differ, show the seats the column in which they do"
        )
        return [*notices, notice_of("golds_conflict", message, questions=len(self._disputed), row=row)]

    @cached_property
    def criteria(self) -> dict[str, list[int]]:
        """The rows of each criterion, if a column names several. Very many are no rubric's, but each row's own."""
        spellings: dict[str, str] = {}
        rows = defaultdict(list)
        for row, cell in enumerate(self.table.column(self.roles.criterion) if self.roles.criterion else ()):
            name = plain_text(cell).strip()
            rows[spellings.setdefault(column_key(name), name)].append(row)
        return dict(rows) if 1 < len(rows) <= MAX_CRITERIA else {}

    def within(self, some: Sequence[int]) -> "Rows":
        """Some of the rows, as a table of their own."""

        def of(values: Sequence[T]) -> list[T]:
            return list(map(values.__getitem__, some)) if values else []

        def renumbered(values: Mapping[int, T]) -> dict[int, T]:
            return {place: values[row] for place, row in enumerate(some) if row in values}

        games, game_of = numbered(of(self.game_of))
        answers = self.answers
        return replace(
            self,
            table=_SomeRows(self.table, some),
            names=self.names and of(self.names),
            given_groups=of(self.given_groups),
            given_golds=of(self.given_golds),
            read_gold=lambda row, gold: self.read_gold(some[row], gold),
            wordings=self.wordings and of(self.wordings),
            games=[self.games[game] for game in games],
            game_of=game_of,
            failed=renumbered(self.failed),
            answers=(lambda: of(answers())) if answers else None,
            trace_fields=lambda row: self.trace_fields(some[row]),
            sheet_golds=renumbered(self.sheet_golds),
            ratings=renumbered(self.ratings),
            held_out=frozenset(place for place, row in enumerate(some) if row in self.held_out),
            states=of(self.states),
        )

    def without_repeats(self, rows: Sequence[int]) -> list[int]:
        """One of these rows for each content, in the table's order. One that has a gold is preferred."""
        if not self.has_repeats:
            return list(rows)
        chosen: dict[str, int] = {}
        for row in sorted(self.in_fixed_order(rows), key=lambda row: self.golds[row] is None):
            chosen.setdefault(self.contents[row], row)
        return sorted(chosen.values())

    def in_fixed_order(self, rows: Iterable[int]) -> list[int]:
        """These rows in an order that sorting the table doesn't change: by id, with q9 before q10."""
        names = self.contents if self.names is None else self.ids
        return sorted(rows, key=lambda row: (len(names[row]), names[row], self.contents[row]))

    @cached_property
    def _disputed(self) -> dict[str, int]:
        """The contents whose rows have different golds, each with the first row that differs."""
        first: dict[str, str] = {}
        disputed: dict[str, int] = {}
        for row, gold in enumerate(self.given_golds) if self.has_repeats else ():
            if gold is not None and first.setdefault(self.contents[row], label_key(gold)) != label_key(gold):
                disputed.setdefault(self.contents[row], row)
        return disputed

    def _details(self, wordings: Sequence[str]) -> Sequence[Hashable]:
        """What tells apart rows of one wording, when we don't know which columns the seats were shown.

        Repeats are answered and labelled alike. If that is true of nearly all the rows that look the same, those are
        repeats. If not, they differ in something that the table doesn't show.
        """
        answers = self._answers()
        own: Sequence[Hashable] = list(zip(self._cells(self.roles.others), answers, strict=True))
        if self.names is None:
            own = _counted(zip(wordings, own, self.given_golds, strict=True))
        else:
            own = list(zip(own, self.names, strict=True))
        for columns in (self.roles.material, [*self.roles.material, *self.roles.systems]):
            judged = self._cells(columns)
            keys = list(zip(wordings, judged, strict=True))
            varied = _with_several(answers, keys) | _with_several(self.given_golds, keys)
            if len(varied) <= _REPEATS_THAT_MAY_DIFFER * sum(times > 1 for times in Counter(keys).values()):
                return [own[row] if key in varied else judged[row] for row, key in enumerate(keys)]
        return own

    def _answers(self) -> Sequence[str]:
        if self.answers:
            return self.answers()
        said = [
            digest(sorted((x.round, x.seat, x.force, game.answer_of(x)) for x in game.moves)) for game in self.games
        ]
        return list(map(said.__getitem__, self.game_of))

    def _cells(self, columns: Sequence[str]) -> list[tuple[str, ...]]:
        texts = [list(map(plain_text, self.table.column(name))) for name in sorted(columns)]
        return list(zip(*texts, strict=True)) if texts else [()] * len(self)

    def _possible_prompts(self) -> Iterator[Prompts]:
        if self.names is not None and not (self.names is self.ids and self.has_distinct_ids):
            yield Prompts("id", self.names)
        for column in self.roles.prompts:
            texts = (plain_text(cell).strip() for cell in self.table.column(column))
            yield Prompts(column, [digest(text) if len(text) > _LONGEST_GROUP_NAME else text or None for text in texts])

    def _answers_to(self, prompts: Sequence[str | None]) -> Counter[str]:
        return Counter(prompt for prompt, _ in set(zip(prompts, self.contents, strict=True)) if prompt)

    def _shared_prompts(self, prompts: Sequence[str | None]) -> set[str]:
        sizes = self._answers_to(prompts)
        systems = len(set(self.systems or [""]))
        most = max(systems, MOST_ANSWERS_TO_A_PROMPT) if len(sizes) >= _FEWEST_PROMPTS else systems
        return {prompt for prompt, size in sizes.items() if 1 < size <= most}


def joined(keys: Mapping[T, Iterable[Hashable]]) -> dict[T, list[int | None]]:
    """Several tables' rows, matched by their keys: for each table, its place for each key, or None if it has none.

    A key that comes again in one table is matched with its next in the others.
    """
    place_of: dict[T, dict[Hashable, int]] = {name: {} for name in keys}
    for name, its_keys in keys.items():
        times: Counter[Hashable] = Counter()
        for place, key in enumerate(its_keys):
            times[key] += 1
            place_of[name][key, times[key]] = place
    every_key = dict.fromkeys(key for places in place_of.values() for key in places)
    return {name: list(map(places.get, every_key)) for name, places in place_of.items()}


def unanswered(games: Sequence[Trace], game_of: Sequence[int]) -> dict[int, str]:
    """The rows on which no seat moved, each with the cause."""
    causes = {number: str(NoAnswerError(game.failures)) for number, game in enumerate(games) if not game.moves}
    return {row: causes[game] for row, game in enumerate(game_of) if game in causes} if causes else {}


def _with_several(values: Sequence[Hashable | None], keys: Sequence[Hashable]) -> set[Hashable]:
    """The keys whose rows have two different values."""
    pairs = {(key, value) for key, value in zip(keys, values, strict=True) if value is not None}
    return {key for key, times in Counter(key for key, _ in pairs).items() if times > 1}


def _told_apart(wordings: Sequence[str], details: Sequence[Hashable]) -> list[str]:
    """Each row's wording, with its details if other rows of that wording have others."""
    pairs = list(zip(wordings, details, strict=True))
    variants = Counter(wording for wording, _ in set(pairs))
    return [digest(pair) if variants[pair[0]] > 1 else pair[0] for pair in pairs]


def _counted(values: Iterable[Hashable]) -> list[str]:
    """A name for each value: its fingerprint, and how many times it has come."""
    fingerprint = cache(digest)
    times: Counter[Hashable] = Counter()
    names = []
    for value in values:
        times[value] += 1
        names.append(f"{fingerprint(value)}#{times[value]}")
    return names
