"""Reading back a table that `decide` or `aggregate` wrote: its rows, their verdicts, and the games behind them.

The table is taken as it stands. A person may have sorted it, deleted rows, typed golds or saved it in another format.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress, repeat
from pathlib import Path
from typing import Any, NamedTuple

from council.base.cells import (
    Cells,
    cell_text,
    column_key,
    column_named,
    column_of,
    numbered,
    pick,
    plain_text,
    present,
    structured,
)
from council.base.errors import InputError, blamed
from council.base.forking import cached_property
from council.base.frozen import digest
from council.base.notices import Notice, notice_of
from council.files.fingerprints import cells_fingerprint, exact_fingerprint, game_fingerprint
from council.files.layout import LIKELY_GOLD_NAMES, QUESTION_NAMES, Fields, Layout
from council.files.provenance import Provenance, provenance_of, traces_beside
from council.files.tables.formula_escaping import unescaped
from council.files.tables.held import HeldTable
from council.files.tables.rows import Table
from council.files.traces import stored_traces, with_seats
from council.files.verdict_columns import added_columns, as_it_was_given
from council.files.votes.candidates import PLACEHOLDERS
from council.files.votes.reading import VoteTable
from council.prompts.values import labelled
from council.protocols.images import without_encoded_images
from council.protocols.labels import label_key, match_label
from council.protocols.parsing.open_answers import NONE_OF_THESE
from council.protocols.rows import Rows
from council.protocols.tasks.classes import Classes
from council.protocols.tasks.open_answers import OpenAnswers
from council.protocols.tasks.pair import Pair, are_marked, pair_order
from council.protocols.tasks.scale import Scale
from council.protocols.tasks.task import Task, task_of
from council.protocols.trace import Trace, unplayed

_ROUNDING = 0.0051
_ROUNDING_OF_A_SUM = 0.05
# A spreadsheet may change a few cells by itself.
_MOST_EDITED = 0.05
_UNPLAYED = "its game is not on record"


class VerdictCells(NamedTuple):
    """What a verdict table says of one row. A row that failed has no `answer`."""

    answer: str
    posterior: dict[str, float]
    calibrated: bool
    abstained: bool
    score: float | None
    reason: str
    warnings: str


class VerdictTable:
    """A verdict table. Row `n` has `verdicts[verdict_of[n]]`. `path` is its file, if it has one."""

    def __init__(self, written: Table, path: Path | None, layout: Layout) -> None:
        self.provenance = provenance_of(path, layout.criterion) if path else None
        self._path = path
        #: The file in which `rows` has found the games, if it has.
        self.traces: Path | None = None
        #: The columns that `rows` has found to be added since the table was written, and to be no seats.
        self.remarks: list[str] = []
        whole = HeldTable.of(written)
        self.verdicts, self.verdict_of = _verdicts_in(whole, added_columns(list(written.first.cells)))
        self._notices = []
        if self.provenance and not self.provenance.is_of(verdict.posterior for verdict in self.verdicts):
            self.provenance = None
            message = f"the .meta.json beside {written.name} is of other verdicts, and is not used"
            self._notices.append(Notice(code="record_not_used", message=message))
        self._given = as_it_was_given(written)
        self.layout = self.provenance.layout_under(layout, self._given.columns) if self.provenance else layout

    def rows(self, declared: Task | None, seats: Collection[str] | None, needs_games: bool, wants_games: bool) -> Rows:
        """The rows, with their games if those are needed, or wanted and there, or in the table itself.

        `declared` and `seats` are as the user says.
        """
        rows = self._rows(self._task(declared), seats, needs_games, wants_games)
        rows = replace(rows, pictures=self.provenance.pictures) if self.provenance else rows
        doubts = list(self.provenance.doubts) if self.provenance else []
        notices = [*self._notices, *rows.reading_notices]
        if edited := self._edited_rows():
            message = (
                f"on {edited:,} rows, what the seats were shown has been edited since, so any gold there may be of the "
                "old text, as the verdict is; delete those golds, and run `decide` on the table again"
            )
            notice = notice_of("labels_outdated", message, rows=edited)
            (doubts if edited > _MOST_EDITED * len(rows) else notices).append(notice)
        return replace(rows, doubts=doubts, reading_notices=notices)

    def _edited_rows(self) -> int:
        """How many rows with a verdict no longer say what the seats were shown."""
        record = self.provenance
        if not (record and record.games and self._has_what_was_shown):
            return 0
        played = set(record.games.values())
        decided = (bool(self.verdicts[number].answer) for number in self.verdict_of)
        return sum(_question_of(cells, record) not in played for cells in compress(self._table, decided))

    def _rows(self, task: Task, seats: Collection[str] | None, needs_games: bool, wants_games: bool) -> Rows:
        record = self.provenance
        if seats is None and record and (record.traces or all(map(self._has_column, record.seats or ()))):
            seats = record.seats
        traces = Path(record.traces) if record and record.traces else None
        if traces is None or not traces.exists():
            traces = (
                traces_beside(self._path, self.layout.criterion)
                if self._path and (record is None or record.traces)
                else None
            )
        # A gold may name its row's own option by its text, which only the game has.
        if traces and traces.exists() and (needs_games or wants_games or not task.candidates):
            games = with_seats(self._own_games(stored_traces(Layout().open(traces))), seats)
            game_of = self._games_of_rows(games, self._rows_alone(task, None, None, read_golds=False))
            if any(game is not None for game in game_of):
                self.traces = traces
                return self._rows_alone(task, games, game_of)
        if needs_games:
            return self._rows_with_votes(task, seats)
        if record and not record.traces:
            with suppress(InputError):  # The votes may have been deleted, and a rate needs none.
                return self._rows_with_votes(task, seats)
        return self._rows_alone(task, None, None)

    def _has_column(self, seat: str) -> bool:
        return any(column_of(name, self._given.columns) for name in (seat, "rounds", "votes", "turns"))

    def _own_games(self, traces: list[Trace]) -> list[Trace]:
        """Those of the traces that the verdicts were made from. Another run may have written to their file."""
        record = self.provenance
        if record is None:
            return traces
        own = set(record.games.values() or record.played)
        found = list(map(game_fingerprint, with_seats(traces, record.seats)))
        if not record.games and not own.issubset(found):
            return []
        return [trace for trace, fingerprint in zip(traces, found, strict=True) if fingerprint in own]

    def _task(self, declared: Task | None) -> Task:
        """The table's task, with any candidates that the user has added. One with no record is known by its columns."""
        answered = [verdict for verdict in self.verdicts if verdict.posterior]
        label_sets = {tuple(verdict.posterior) for verdict in answered}
        labels = next(iter(label_sets)) if len(label_sets) == 1 else None
        if declared and not declared.is_implicit:
            return declared
        if declared and (more := [x for x in declared.labels if not match_label(x, labels or ())]):
            return Classes((*(labels or ()), *more))
        if self.provenance:
            return self.provenance.task.restored()
        if labels is None or NONE_OF_THESE in labels:
            return OpenAnswers()
        if all(_is_a_rating(verdict) for verdict in answered):
            return Scale(labels)
        pair = pair_order(labels) if len(labels) == 3 or are_marked(labels) else ()
        return Pair(pair) if pair else Classes(labels)

    def _rows_with_votes(self, task: Task, seats: Collection[str] | None) -> Rows:
        record = self.provenance
        lacks_games = f"{self._given.name} holds no votes, and its games are not beside it; use their file instead"
        if record and record.traces:
            raise InputError(lacks_games)
        layout = self.layout
        if record is None:
            settings = layout.settings()
            settings["missing"] = layout.missing | (PLACEHOLDERS - set(map(label_key, task.labels)))
            layout = Layout(layout.mapped, **settings) if task.candidates else layout
        votes = VoteTable(self._given, layout)
        if not votes.possible_seats() or len(votes.table) != len(self.verdict_of):
            raise InputError(lacks_games)
        if record and seats is None and votes.vote_columns is None:
            added = [name for name in votes.possible_seats() if not column_named(name, record.header)]
            votes.carried = self.remarks = [name for name in added if not self._holds_votes(name, task)]
        # Only its `:swapped` columns make recorded votes a pair.
        listed = Classes(task.candidates) if task.is_paired and task.candidates else task
        is_open = any(NONE_OF_THESE in verdict.posterior for verdict in self.verdicts)
        return votes.read(listed if task.candidates or is_open else None, seats)

    def _holds_votes(self, column: str, task: Task) -> bool:
        """Whether most of a column's answers are candidates of their rows' verdicts. A person's notes are not."""
        lead = 0
        for cell, verdict in zip(self._table.column(column), self.verdict_of, strict=True):
            if (text := cell_text(cell)) and not self.layout.is_missing(text):
                lead += 1 if task.read_vote(text) or match_label(text, self.verdicts[verdict].posterior) else -1
        return lead > 0

    def _rows_alone(
        self, task: Task, traces: Sequence[Trace] | None, links: Sequence[int | None] | None, read_golds: bool = True
    ) -> Rows:
        """The rows, each with the one of the `traces` that it `links` to."""
        table = self._table
        fields = Fields(self._given, self.layout)
        fields.take_the_criterion()
        # The columns that the table was made with have been looked at for a gold already.
        looked_at = set(map(column_key, self.provenance.header if self.provenance else ()))
        notices = fields.take_a_sure_gold(unless=looked_at)
        if not fields["gold"]:
            _refuse_a_likely_gold(fields, table, task, looked_at)
        own = [traces[link] if link is not None else None for link in links] if traces and links else None

        def read_gold(row: int, gold: str) -> str:
            row_task = task
            if not task.candidates:
                game = own[row] if own else None
                labels = tuple(self.verdicts[self.verdict_of[row]].posterior)
                candidates = game.candidates if game else labels
                if not candidates or NONE_OF_THESE in candidates:
                    return gold
                row_task = task_of(task.trace_kind or "options", candidates)
            return row_task.read_gold(gold, self.layout.gold_as)

        golds: list[str | None] = [None] * len(table)
        path = fields.one("gold") or ""
        for row, cell in enumerate(table.column(path) if path and read_golds else ()):
            if present(cell) is not None:
                with blamed(table.place_of(row)):
                    value = structured(cell)
                    written = self.layout.gold_in(value if isinstance(value, list) and len(value) < 2 else cell, path)
                    golds[row] = written and read_gold(row, written)
        others = fields.free()
        if own and not path and self.provenance and "gold" not in self.provenance.columns:
            # Any gold was marked among its row's options, which no rule may then read.
            golds = [game.gold if game else None for game in own]
            others = [name for name in others if not (any(golds) and name in self.provenance.shown)]

        ids = _names_in(fields, table, "id")
        has_a_verdict = [bool(verdict.answer) for verdict in self.verdicts]
        rows = Rows(
            table=table,
            roles=fields.roles(others, self.provenance.shown if self.provenance else ()),
            task=task,
            names=[name or str(row + 1) for row, name in enumerate(ids)] if any(ids) else None,
            given_groups=_names_in(fields, table, "group"),
            given_golds=golds,
            read_gold=read_gold,
            wordings=self._wordings(fields),
            is_all_worded=self._has_what_was_shown,
            failed={row: _UNPLAYED for row, number in enumerate(self.verdict_of) if not has_a_verdict[number]},
            answers=lambda: list(map([digest(x.posterior) for x in self.verdicts].__getitem__, self.verdict_of)),
            reading_notices=notices,
        )
        if own is None:
            return rows
        why_not = self.provenance.unanswered if self.provenance else {}
        games = [
            game
            or unplayed(task.candidates, question=self._as_shown(row), failures=why_not.get(rows.contents[row], ()))
            for row, game in enumerate(own)
        ]
        failed = {row: _UNPLAYED for row, game in enumerate(games) if not game.moves}
        if not self._has_what_was_shown:
            wordings = [
                game.as_question().content() if game.question else name
                for game, name in zip(games, rows.ids, strict=True)
            ]
            rows = replace(rows, wordings=wordings, is_all_worded=all(game.setup for game in own if game))
        return replace(rows, games=games, game_of=range(len(games)), failed=failed)

    @cached_property
    def _table(self) -> HeldTable:
        return HeldTable.of(self._given)

    @cached_property
    def _has_what_was_shown(self) -> bool:
        shown = self.provenance.shown if self.provenance else []
        return bool(shown) and all(column_named(name, self._given.columns) for name in shown)

    def _as_shown(self, row: int) -> str:
        """The cells of a row that the seats were to see, for one that has no game."""
        cells = self._table[row]
        columns = self.provenance.shown if self.provenance else []
        lines = (labelled(name, value) for name in columns if (value := pick(cells, name)) is not None)
        return without_encoded_images("\n".join(lines))

    def _wordings(self, fields: Fields) -> list[str] | None:
        if self.provenance and self._has_what_was_shown:
            return [_question_of(cells, self.provenance) for cells in self._table]
        question = fields["question"] or fields.named(QUESTION_NAMES)[:1]
        asked = [*question, *fields["context"]]
        return [cells_fingerprint(cells, asked) for cells in self._table] if question else None

    def _games_of_rows(self, traces: Sequence[Trace], rows: Rows) -> list[int | None]:
        """Each row's place among the traces: by what the seats were shown, by its id, or else by its verdict."""
        by_content = {trace.as_question().content(): place for place, trace in enumerate(traces) if trace.question}
        by_id = {trace.id: place for place, trace in enumerate(traces)}
        by_answer = defaultdict(list)
        for number, trace in enumerate(traces):
            by_answer[trace.verdict.get("answer") if trace.verdict else None].append(number)
        times_used = Counter(trace.id for trace in traces) + Counter(rows.ids)
        are_in_order = len(traces) == len(rows) and list(rows.ids) == [trace.id for trace in traces]
        found: list[int | None] = []
        for row, name in enumerate(rows.ids):
            verdict = self.verdicts[self.verdict_of[row]]
            place: int | None = row if are_in_order else by_content.get(rows.contents[row])
            if place is None and rows.names and times_used[name] == 2:
                place = by_id.get(name)
            if place is None and verdict.answer:
                alike = [
                    x for x in by_answer[verdict.answer] if are_alike(verdict.posterior, _posterior_given(traces[x]))
                ]
                place = _most_like(rows.table[row], alike, traces)
            found.append(place)
        if self.provenance is None and not any(map(self._could_be_of, found, range(len(rows)), repeat(traces))):
            return []  # `aggregate` has written over a table from `decide`.
        return found

    def _could_be_of(self, place: int | None, row: int, traces: Sequence[Trace]) -> bool:
        if place is None:
            return False
        verdict = self.verdicts[self.verdict_of[row]]
        return traces[place].verdict is None or are_alike(verdict.posterior, _posterior_given(traces[place]))


def is_a_verdict_table(table: Table) -> bool:
    return bool(added_columns(list(table.first.cells)))


def _verdicts_in(table: HeldTable, added: Sequence[str]) -> tuple[list[VerdictCells], list[int]]:
    """The distinct verdicts of a table, and each row's place among them."""
    written = table.rows_of(added)
    distinct, verdict_of = numbered(list(written if table.is_text else (tuple(map(cell_text, x)) for x in written)))
    verdicts = []
    for number, texts in enumerate(distinct):
        try:
            verdicts.append(_verdict_in(dict(zip(added, map(unescaped, texts), strict=True))))
        except ValueError as error:
            raise InputError(f"{table.place_of(verdict_of.index(number))}: {error}") from None
    return verdicts, verdict_of


def _verdict_in(cells: Mapping[str, str]) -> VerdictCells:
    posterior = _posterior_in(cells)
    text = {column_key(name): cell.strip() for name, cell in cells.items()}
    score = None
    with suppress(ValueError):
        score = float(text.get("score", "").replace(",", "."))
    return VerdictCells(
        answer=match_label(text["verdict"], posterior) or text["verdict"],
        posterior=posterior,
        calibrated=text["calibrated"].casefold() in ("true", "1"),
        abstained=text.get("abstained", "").casefold() in ("true", "1"),
        score=score,
        reason=text.get("reason", ""),
        warnings=text.get("warnings", ""),
    )


def _posterior_in(cells: Cells) -> dict[str, float]:
    chances: Any = {name[2:]: cells.get(name) for name in cells if name.casefold().startswith("p_")}
    if "posterior" in cells:
        chances = structured(present(cells.get("posterior"))) or {}
        if not isinstance(chances, Mapping):
            raise ValueError(f"`posterior` holds {chances!r:.60}, which is not a mapping in JSON")
    posterior = {label: _probability(label, cell) for label, cell in chances.items() if present(cell) is not None}
    has_a_verdict = pick(cells, "verdict") is not None
    if has_a_verdict and abs(sum(posterior.values()) - 1) > _ROUNDING_OF_A_SUM:
        raise ValueError(
            f"the probabilities add up to {sum(posterior.values()):.2f}; every column p_LABEL must stand between "
            "`calibrated` and `reason`"
        )
    return posterior


def _probability(label: str, cell: object) -> float:
    """A cell as a probability. A spreadsheet may have saved it with a decimal comma, or as a percentage."""
    text = cell_text(cell).strip().replace(",", ".")
    with suppress(ValueError):
        chance = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 <= chance <= 1:
            return chance
    raise ValueError(f"p_{label} is {text:.40}, which is not a probability")


def _is_a_rating(verdict: VerdictCells) -> bool:
    """Whether its posterior gives its score. It doesn't if the levels are words whose columns were reordered."""
    mean = Scale(tuple(verdict.posterior)).score(verdict.posterior) or 0
    return verdict.score is not None and abs(verdict.score - mean) <= _ROUNDING_OF_A_SUM * max(1, abs(mean))


def _names_in(fields: Fields, table: HeldTable, field: str) -> list[str | None]:
    """A field such as the id on every row. Several columns make one name."""
    columns = ([plain_text(cell).strip() for cell in table.column(path)] for path in fields[field])
    return ["/".join(filter(None, parts)) or None for parts in zip(*columns, strict=True)] or [None] * len(table)


def _question_of(cells: Cells, record: Provenance) -> str:
    """The fingerprint of the question that a row was asked as, or one of its own if the row has been edited."""
    key = cells_fingerprint(cells, record.shown)
    return record.games.get(key) or record.games.get(exact_fingerprint(cells, record.shown), key)


def _refuse_a_likely_gold(fields: Fields, table: HeldTable, task: Task, unless: Collection[str]) -> None:
    for column in fields.named(name for name in (*LIKELY_GOLD_NAMES, "winner") if column_key(name) not in unless):
        values = {cell_text(cell) for cell in table.column(column) if present(cell) is not None}
        if values and (column_key(column) == "winner" or all(map(task.read_vote, values))):
            raise InputError(
                f"{table.name}: the column {column!r} may be the gold; say --column gold={column} or "
                f"--column ignore={column}"
            )


def _posterior_given(trace: Trace) -> Any:
    return (trace.verdict or {}).get("posterior") or {}


def _most_like(cells: Cells, places: Sequence[int], traces: Sequence[Trace]) -> int | None:
    """The one of these traces whose question quotes most of the row's text."""
    texts = [text for cell in cells.values() if (text := cell_text(cell).strip())]

    def quoted(place: int) -> tuple[int, int]:
        trace = traces[place]
        asked = "\n".join([trace.question, trace.context or "", *map(trace.text_of, trace.labels)])
        return sum(len(text) for text in texts if text in asked), -len(asked)

    return max(places, key=quoted, default=None)


def are_alike(first: Mapping[str, float], second: Mapping[str, float]) -> bool:
    """Whether two posteriors are the same, to the digits that a spreadsheet may have kept."""
    return all(abs(first.get(x, 0) - second.get(x, 0)) <= _ROUNDING for x in first.keys() | second.keys())
