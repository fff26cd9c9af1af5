"""A table of recorded votes."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from council.base.cells import cell_text, column_key, column_named, column_of, pick, present, structured
from council.base.errors import InputError
from council.base.notices import notice_of
from council.base.settings import nearest
from council.files.layout import (
    ID_NAMES,
    QUESTION_NAMES,
    Fields,
    Layout,
    one_value_needed,
)
from council.files.questions.option_lists import options_in
from council.files.tables.held import HeldTable
from council.files.tables.rows import Table
from council.files.votes import advice, non_seat_columns
from council.files.votes.ballots import BallotReader, Ballots, id_key
from council.files.votes.candidates import (
    answers_given,
    are_open,
    as_classes,
    open_trace,
    require_no_placeholder,
    respeller,
)
from council.files.votes.dialogues import Turn, about_dialogues, as_a_dialogue, holds_turns, turns_in
from council.files.votes.long import widened
from council.files.votes.pairs import as_pairs
from council.files.votes.usage import USAGE_NAMES, calls_in
from council.prompts.values import as_text
from council.protocols.images import without_encoded_images
from council.protocols.labels import MAX_CANDIDATES, as_label, clean_candidates, label_key, match_label
from council.protocols.question import content_of
from council.protocols.rows import Rows, unanswered
from council.protocols.tasks.open_answers import OpenAnswers
from council.protocols.tasks.options import Options
from council.protocols.tasks.pair import in_both_orders, is_swapped
from council.protocols.tasks.task import NotACandidate, Task, common_task
from council.protocols.text import encodable
from council.protocols.trace import Trace, as_task

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "accuracy")
_MAYBE_THE_GOLD = ("label", "answer", "target", "correct", "reference", "human")


class VoteTable:
    """A table with a row for each question, and the columns that may be seats."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self.table = HeldTable.of(table)
        fields = Fields(table, layout)
        seat_columns = None
        if wide := widened(fields, self.table):
            self.table = wide.table
            fields = Fields(wide.table.as_table(), wide.layout)
            seat_columns = wide.seats
        self._fields = fields
        self._name = table.name
        self._gold_as = layout.gold_as
        self._notices = list(wide.notices) if wide else []
        fields.claim(*seat_columns or ())
        fields.take_the_criterion()
        fields.claim(*fields.named(["system"]), "")
        self._nested = fields.one("rounds")
        if self._nested is None and (votes := fields.named(["votes"])):
            self._nested = votes[0] if isinstance(structured(self.table[0].get(votes[0])), Mapping) else None
        self._dialogues: list[list[Turn]] = []
        if turns := self._column_of_turns():
            if self._nested and isinstance(structured(pick(self.table[0], self._nested)), list):
                raise InputError(f"{table.name} has both `rounds` and `turns`; keep one of them")
            self._nested = turns
            for row, cell in enumerate(self.table.column(turns)):
                with self._blaming(row):
                    self._dialogues.append(turns_in(present(cell), layout.missing))
        fields.claim(*filter(None, [self._nested]))
        self._seat_columns = seat_columns
        #: Columns that are known to hold no votes, and are only carried along.
        self.carried: Collection[str] = ()

    @property
    def columns(self) -> list[str]:
        return self.table.columns

    @property
    def layout(self) -> Layout:
        """The layout of `table` as it was read, with whatever was found out."""
        return self._fields.layout_as_read(self._gold_as)

    @property
    def vote_columns(self) -> list[str] | None:
        """The columns that hold the votes, if the table's shape says which they are."""
        return self._fields.columns_of([self._nested]) if self._nested else self._seat_columns

    def possible_seats(self) -> list[str]:
        if not self._nested:
            return [column.strip() for column in self._columns_that_may_vote()]
        return list(dict.fromkeys(seat.strip() for votes in self._every_round() for seat in votes))

    def read(self, declared: Task | None, seats: Collection[str] | None, more_golds: Collection[str] = ()) -> Rows:
        """The rows, with each one's ballot as its game.

        Without a `declared` task or candidates in the rows, the candidates are the answers that the seats gave. If
        those are very many, each row has only its own. `more_golds` are those that a sheet is about to add.
        """
        fields = self._fields
        self._guess_fields(seats)
        paths = self._nested_fields_among(seats) if seats else []
        if seats is not None:
            seats = self._spelled_as_here(seats, paths)
        names = self._names()
        candidates: Any = declared.candidates if declared else None
        # "nan" is how a data frame's gap looks once it has been through text.
        missing = fields.layout.missing | ({"nan"} - set(map(label_key, candidates or ())))
        written = self._labels("gold", lambda gold: None if label_key(as_label(gold)) in missing else as_label(gold))
        reader = BallotReader(self._columns_that_may_vote(), self._nested, seats, missing, paths, self._dialogues)
        ballots = reader.read(self.table)
        own = self._own_candidates()
        infers = candidates is None and (own is None or None in own)
        answers = non_seat_columns.answers_by_seat(ballots.distinct)
        spellings = set().union(*answers.values())
        distinct = len(spellings)
        is_open = infers and ((declared and declared.is_open) or are_open(distinct, len(self.table)))
        if own is None and not is_open:
            respell = respeller(candidates or sorted(spellings), are_declared=not infers)
            written = [gold and respell(gold) for gold in written]
            if any(respell(spelling) != spelling for spelling in spellings):
                ballots = ballots.respelled(respeller(candidates or answers_given(ballots), are_declared=not infers))
                answers = non_seat_columns.answers_by_seat(ballots.distinct)
        if seats is None and not self._dialogues:
            self._refuse_non_seats(answers, written, infers)

        if is_open:
            infers = False
            message = f"the seats gave {distinct:,} distinct answers, so each row's own are taken as its candidates"
            way_out = "--candidates names classes instead"
            self._notices.append(notice_of("open_answers", f"{message}; {way_out}", answers=distinct))
        elif infers:
            candidates = self._inferred(ballots, written, seats)
        finer = None
        if declared and declared.is_ordered:
            finer = advice.on_a_finer_scale(declared.labels, {*spellings, *filter(None, written)})
        games, game_of = self._games(ballots, own, candidates, finer)
        if self._dialogues:
            games = self._as_dialogues(ballots, [games[game] for game in game_of])
            game_of = list(range(len(games)))
        if declared and not declared.is_implicit and declared.candidates:
            with self._blaming(0):
                games = [as_task(game, declared) for game in games]
        elif any(map(is_swapped, answers)):
            games, notices = as_pairs(games, game_of, are_listed=not infers)
            self._notices += notices

        @cache
        def task_at(game: int, has_its_own: bool) -> Task:
            task = games[game].task
            if task.is_open:
                return OpenAnswers()
            return Options(task.candidates) if has_its_own and task.is_implicit else task

        def read_gold(row: int, gold: str) -> str:
            task = task_at(game_of[row], bool(own and own[row]))
            try:
                return task.read_gold(gold, self._gold_as)
            except NotACandidate as error:
                way_out = (
                    advice.on_unseen_golds(task.labels, written, fields.one("gold") or "gold") if infers else finer
                )
                raise NotACandidate(f"{error}; {way_out}" if way_out else str(error)) from None

        is_uniform = own is None and candidates is not None
        task = games[0].task if is_uniform else common_task(game.task for game in games)
        golds = self._golds(written, read_gold, [0] * len(written) if is_uniform else game_of)
        if infers:
            more = (task.read_vote(gold) for gold in more_golds)
            require_no_placeholder(self._name, candidates, {*golds, *more})
        texts = {name: self._labels(name, _text) for name in ("question", "context") if fields[name]}
        usage = next(iter(fields.named(USAGE_NAMES)), None) if self._nested else None
        voters = set(map(label_key, [*answers, *fields.columns_of(paths)]))
        others = [x for x in (*fields.free(), *(self._seat_columns or ())) if label_key(x) not in voters and x != usage]

        def trace_fields(row: int) -> dict[str, Any]:
            found: dict[str, Any] = {name: values[row] for name, values in texts.items() if values[row] is not None}
            if usage and games[game_of[row]].rounds == 1:
                found["calls"] = calls_in(self.table[row].get(usage), games[game_of[row]].seats)
            return found

        rows = Rows(
            table=self.table,
            roles=fields.roles(others),
            task=task,
            names=names,
            given_groups=self._labels("group", id_key),
            given_golds=golds,
            read_gold=read_gold,
            wordings=_wordings(texts, names, games, game_of),
            games=games,
            game_of=game_of,
            failed=unanswered(games, game_of),
            trace_fields=trace_fields,
            reading_notices=self._notices,
        )
        self._require_distinct_ids(rows)
        return rows

    def _column_of_turns(self) -> str | None:
        fields = self._fields
        named = (column for column in fields.named(["turns"]) if any(map(holds_turns, self.table.column(column))))
        return fields.one("turns") or next(named, None)

    def _as_dialogues(self, ballots: Ballots, answers: Sequence[Trace]) -> list[Trace]:
        """Each row's game with its replies and its text, from one that has only its answers."""
        games = []
        for game, turns, ballot in zip(answers, self._dialogues, ballots.of_row, strict=True):
            seats = [votes[0][0] if votes else None for votes in ballots.distinct[ballot]]
            games.append(as_a_dialogue(game, turns, seats[: len(turns)]))
        self._notices += about_dialogues(list(map(present, self.table.column(self._nested or ""))), games)
        return games

    def _columns_that_may_vote(self) -> list[str]:
        columns = self._fields.free() if self._seat_columns is None else self._seat_columns
        return [column for column in columns if column not in self.carried]

    def _guess_fields(self, seats: Collection[str] | None) -> None:
        fields = self._fields
        keys = set(map(column_key, seats or ()))

        def first_of(names: Sequence[str]) -> str | None:
            return next((name for name in fields.named(names) if column_key(name) not in keys), None)

        column = None if fields["id"] else first_of(ID_NAMES)
        if column and len(set(map(str, self.table.column(column)))) == len(self.table):
            fields.assign("id", column)
        if not fields["question"] and (column := first_of(QUESTION_NAMES)):
            fields.assign("question", column)
        self._notices += fields.take_a_sure_gold(unless=keys)
        may_be_a_seat = seats is None and (self._seat_columns is not None or not self._nested)
        if not fields["gold"] and may_be_a_seat and (column := first_of(_MAYBE_THE_GOLD)):
            raise InputError(f"{self._name}: {self._doubt_about(column)}, or name the seats with --seats")

    def _doubt_about(self, column: str) -> str:
        """What a column that is named like a gold may be, and the flags that say so."""
        others = [other for other in self._columns_that_may_vote() if other != column]
        votes = (cell_text(value) for other in others for value in self.table.column(other))
        if advice.could_be_golds(map(cell_text, self.table.column(column)), votes):
            flags = f"--column gold={column} or --column ignore={column}"
            return f"the column {column!r} may be the gold, a seat or neither; say {flags}"
        problem = f"the column {column!r} is named like a gold, but holds no answer that another column gives"
        return f"{problem} {self._fields.listing()}; write it as the votes are, or say --column ignore={column}"

    def _nested_fields_among(self, seats: Collection[str]) -> list[str]:
        """The seats that are named by a path, such as `gpt.decision`, to a field that some row has."""
        possible = self.possible_seats()
        inside = [seat for seat in seats if column_of(seat, possible) and not column_named(seat, possible)]
        return [seat for seat in inside if any(pick(votes, seat) is not None for votes in self._every_round())]

    def _spelled_as_here(self, seats: Collection[str], paths: Sequence[str]) -> list[str]:
        known = {label_key(seat): seat for seat in reversed([*self.possible_seats(), *paths])}
        for seat in seats or [""]:
            if label_key(seat) not in known:
                raise InputError(f"there is no seat {seat!r}; {nearest(seat, known.values())}")
        return list(dict.fromkeys(known[key] for key in map(label_key, in_both_orders(seats)) if key in known))

    def _names(self) -> list[str] | None:
        """Each row's id, or its number where that is empty. None if no row has one."""
        ids = self._labels("id", id_key)
        if not any(ids):
            return None
        names = [name or str(number) for number, name in enumerate(ids, start=1)]
        if self._fields.table.is_text and names[-1].casefold() in _SUMMARIES:
            raise InputError(
                f"{self.table.place_of(len(ids) - 1)}: the row {names[-1]!r} seems to sum up the others; remove it"
            )
        return names

    def _require_distinct_ids(self, rows: Rows) -> None:
        if rows.has_distinct_ids:
            return
        first: dict[str, int] = {}
        for row, name in enumerate(rows.ids):
            earlier = first.setdefault(name, row)
            if (rows.game_of[earlier], rows.given_golds[earlier]) != (rows.game_of[row], rows.given_golds[row]):
                raise InputError(
                    f"{self.table.place_of(row)}: the id {name!r} is used twice; if each row is one vote, "
                    "name its columns with --column seat=NAME --column vote=NAME"
                )

    def _labels(self, field: str, convert: Callable[[Any], str | None]) -> list[str | None]:
        """A field on every row. Several columns make one value."""
        columns = [self._converted(field, path, convert) for path in self._fields[field]]
        if len(columns) == 1:
            return columns[0]
        joined = ("/".join(filter(None, parts)) or None for parts in zip(*columns, strict=True))
        return list(joined) or [None] * len(self.table)

    def _converted(self, field: str, path: str, convert: Callable[[Any], str | None]) -> list[str | None]:
        values = self.table.column(path)
        if self.table.is_text and path in self.columns:
            convert = cache(convert) if field == "gold" else convert
            return [(convert(text) or None) if text else None for text in values]
        labels = []
        for row, value in enumerate(values):
            try:
                labels.append(None if present(value) is None else encodable(convert(value), field=field))
            except ValueError as error:
                problem = error if isinstance(error, InputError) else one_value_needed(field, path, value)
                raise InputError(f"{self.table.place_of(row)}: {problem}") from None
        return labels

    def _every_round(self) -> Iterator[Mapping[str, Any]]:
        """Each round of each row, with every seat's votes as they are written."""
        reader = BallotReader(self._columns_that_may_vote(), self._nested, None, (), dialogues=self._dialogues)
        for row in range(len(self.table)):
            yield from reader.rounds_in(self.table, row)

    @contextmanager
    def _blaming(self, row: int, field: str = "") -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise InputError(f"{self.table.place_of(row)}: {f'{field}: ' if field else ''}{error}") from None

    def _own_candidates(self) -> list[Any] | None:
        path = self._fields.one("candidates")
        if path is None:
            return None
        read: dict[str, Any] = {}
        own = []
        for row, value in enumerate(self.table.column(path)):
            key = repr(value)
            if key not in read:
                with self._blaming(row, "candidates"):
                    read[key] = (
                        clean_candidates(options_in(value, as_written=True, may_be_scored=False).options)
                        if present(value)
                        else None
                    )
            own.append(read[key])
        return own

    def _refuse_non_seats(self, answers: Mapping[str, set[str]], golds: Sequence[str | None], infers: bool) -> None:
        found = non_seat_columns.by_their_names(answers) if self.vote_columns is None else set()
        gold_keys = {label_key(gold) for gold in set(golds) if gold}
        if infers and self._seat_columns is None:
            found |= non_seat_columns.by_their_values(answers, gold_keys, len(self.table))
        if found:
            way_out = advice.on_seats(answers, found, gold_keys, len(self.table))
            raise InputError(
                f"{self.table.place_of(0)}: column {min(found)!r} doesn't look like a seat's answers; "
                f"remove it, or {way_out}; if each row is one vote, "
                "say --column id=NAME --column seat=NAME --column vote=NAME"
            )

    def _inferred(self, ballots: Ballots, golds: Sequence[str | None], seats: Collection[str] | None) -> list[str]:
        classes = answers_given(ballots)
        unseen = {gold for gold in set(golds) if gold and not match_label(gold, classes)}
        if unseen and seats is not None:
            # The seats that were kept may never give a class that is real. One that was left out vouches for it.
            votes = {str(vote) for cast in self._every_round() for vote in cast.values()}
            keys = set(map(label_key, votes))
            classes = as_classes([*classes, *sorted(gold for gold in unseen if label_key(gold) in keys)])
        if not 2 <= len(classes) <= MAX_CANDIDATES:
            problem = f"the seats gave {len(classes)} distinct answers"
            raise InputError(f"{self.table.place_of(0)}: {problem}; name the candidates with --candidates")
        return classes

    def _games(
        self, ballots: Ballots, own: Sequence[Any] | None, default: Any, way_out: str | None
    ) -> tuple[list[Trace], list[int]]:
        game_of = ballots.of_row
        if own is not None:
            numbers: dict[tuple[int, int], int] = {}
            game_of = [numbers.setdefault(key, len(numbers)) for key in zip(game_of, map(id, own), strict=True)]
        games: list[Trace] = []
        for place, number in enumerate(game_of):
            if number == len(games):
                rounds = [dict(votes) for votes in ballots.distinct[ballots.of_row[place]]]
                with self._blaming(place):
                    games.append(_voted((own and own[place]) or default, rounds, way_out))
        return games, game_of

    def _golds(
        self, written: Sequence[str | None], read_gold: Callable[[int, str], str], task_of_row: Sequence[int]
    ) -> list[str | None]:
        """Each row's gold as a label. A gold is read once for all the rows that have the same task."""
        labels: dict[tuple[int, str], str] = {}
        golds: list[str | None] = []
        for row, (gold, task) in enumerate(zip(written, task_of_row, strict=True)):
            if gold is not None and (task, gold) not in labels:
                with self._blaming(row):
                    labels[task, gold] = read_gold(row, gold)
            golds.append(gold and labels[task, gold])
        return golds


def _wordings(
    texts: Mapping[str, Sequence[str | None]],
    names: Sequence[str] | None,
    games: Sequence[Trace],
    game_of: Sequence[int],
) -> list[str] | None:
    """A fingerprint of each row's question, as `Question.content` makes it. A row with no text goes by its id."""
    if "question" not in texts:
        return None
    contexts = texts.get("context") or [None] * len(game_of)
    wordings = []
    for row, (question, context, game) in enumerate(zip(texts["question"], contexts, game_of, strict=True)):
        candidates = None if games[game].bare else games[game].candidates
        wordings.append(content_of(question, context, candidates) if question else names[row] if names else f"#{row}")
    return wordings


def _voted(candidates: Any, rounds: Sequence[Mapping[str, str | None]], way_out: str | None) -> Trace:
    try:
        return open_trace(rounds) if candidates is None else Trace.from_votes(candidates, rounds)
    except NotACandidate as error:
        usual = "--missing names a value that stands for no vote, and --seats the columns that are seats"
        raise InputError("; ".join(filter(None, [str(error), way_out, usual]))) from None


def _text(value: Any) -> str:
    return without_encoded_images(as_text(value) if isinstance(value, list | Mapping) else as_label(value))
