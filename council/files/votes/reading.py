"""A table of recorded votes."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from council.base.cells import column_key, present, structured
from council.base.errors import InputError, blamed
from council.base.notices import Notice
from council.base.settings import nearest
from council.files.layout import ID_NAMES, QUESTION_NAMES, SURE_GOLD_NAMES, Fields, Layout, one_value_needed
from council.files.questions.golds import named_by
from council.files.questions.option_lists import options_in
from council.files.tables.rows import Row, Table
from council.files.votes import strangers
from council.files.votes.ballots import BallotReader, Ballots, id_key, values_of
from council.files.votes.classes import answers_given, as_classes
from council.files.votes.long import widened
from council.files.votes.recorded import Recorded
from council.prompts.values import as_text
from council.protocols.labels import as_label, label_key, match_label
from council.protocols.question import MAX_CANDIDATES, clean_candidates
from council.protocols.text import encodable
from council.protocols.trace import Trace

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "accuracy")
_MAYBE_THE_GOLD = ("label", "answer", "target", "correct")


class VoteTable:
    """A table with a row for each question, and the columns that may be seats."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self.rows = list(table)
        fields = Fields(table, layout)
        seat_columns = None
        if wide := widened(fields, self.rows):
            self.rows = list(wide.table)
            fields = Fields(wide.table, wide.layout)
            seat_columns = wide.seats or []
        self._fields = fields
        self._name = table.name
        self._gold_as = layout.gold_as
        self._notices: list[Notice] = []
        fields.claim(*seat_columns or ())
        self._system = fields.named(["system"])
        fields.claim(*self._system, "")
        self._nested = fields.one("rounds")
        if self._nested is None and (votes := fields.named(["votes"])):
            self._nested = votes[0] if isinstance(structured(self.rows[0].cells.get(votes[0])), Mapping) else None
        fields.claim(*filter(None, [self._nested]))
        self._seat_columns = seat_columns

    @property
    def columns(self) -> list[str]:
        return self._fields.table.columns

    @property
    def vote_columns(self) -> list[str] | None:
        """The columns that hold the votes, if the table's shape says which they are."""
        return self._fields.columns_of([self._nested]) if self._nested else self._seat_columns

    def possible_seats(self) -> list[str]:
        reader = BallotReader(self._columns_that_may_vote(), self._nested, None, ())
        rows = self.rows if self._nested else self.rows[:100]
        return list(dict.fromkeys(seat.strip() for row in rows for votes in reader.rounds_in(row) for seat in votes))

    def read(self, candidates: Any = None, seats: Collection[str] | None = None) -> Recorded:
        """Without `candidates`, here or in the rows, they are the answers that the seats gave."""
        fields = self._fields
        self._guess_fields(seats)
        if seats is not None:
            seats = self._spelled_as_here(seats)
        ids = self._ids()
        # "nan" is how a data frame's gap looks once it has been through text.
        missing = fields.layout.missing | ({"nan"} - {label_key(as_label(name)) for name in candidates or ()})
        written = self._labels("gold", lambda gold: None if label_key(as_label(gold)) in missing else as_label(gold))
        reader = BallotReader(self._columns_that_may_vote(), self._nested, seats, missing)
        ballots = reader.read(self.rows, fields.table.is_text)
        own = self._own_candidates()
        infers = candidates is None and (own is None or None in own)
        answers = strangers.answers_by_seat(ballots.distinct)
        if seats is None:
            self._refuse_strangers(answers, written, infers)
        if infers:
            candidates = self._inferred(ballots, written, seats)
        patterns, pattern_of = self._patterns(ballots, own, candidates)
        groups = self._labels("group", id_key)
        if self._system and len(set(ids)) < len(ids):
            # One question's answers by several systems.
            groups = [group or name for group, name in zip(groups, ids, strict=True)]
            systems = values_of(self.rows, self._system[0])
            ids = [f"{name}/{system}" for name, system in zip(ids, systems, strict=True)]
        return Recorded(
            name=self._name,
            columns=self.columns,
            rows=self.rows,
            patterns=patterns,
            pattern_of=pattern_of,
            ids=ids,
            golds=self._golds(written, patterns, pattern_of, infers),
            groups=groups,
            texts={name: self._labels(name, _text) for name in ("question", "context") if fields[name]},
            gold_column=fields.one("gold"),
            vote_columns=self.vote_columns or [name for name in self.columns if name.strip() in answers],
            inferred=candidates if infers else (),
            notices=self._notices,
        )

    def _columns_that_may_vote(self) -> list[str]:
        return self._fields.free() if self._seat_columns is None else self._seat_columns

    def _guess_fields(self, seats: Collection[str] | None) -> None:
        fields = self._fields
        keys = set(map(column_key, seats or ()))

        def first_of(names: Sequence[str]) -> str | None:
            return next((name for name in fields.named(names) if column_key(name) not in keys), None)

        column = None if fields["id"] else first_of(ID_NAMES)
        if column and len(set(map(str, values_of(self.rows, column)))) == len(self.rows):
            fields.assign("id", column)
        if not fields["question"] and (column := first_of(QUESTION_NAMES)):
            fields.assign("question", column)
        if not fields["gold"] and (column := first_of(SURE_GOLD_NAMES)):
            fields.assign("gold", column)
            message = f"the column {column!r} is taken as the gold; if it is not, say --column ignore={column}"
            self._notices.append(Notice(code="gold_guessed", message=message))
        may_be_a_seat = seats is None and self.vote_columns is None
        if not fields["gold"] and may_be_a_seat and (column := first_of(_MAYBE_THE_GOLD)):
            raise InputError(
                f"{self._name}: the column {column!r} may be the gold, a seat or neither; "
                f"say --column gold={column}, or name the seats with --seats"
            )

    def _spelled_as_here(self, seats: Collection[str]) -> list[str]:
        known = {label_key(seat): seat for seat in reversed(self.possible_seats())}
        for seat in seats or [""]:
            if label_key(seat) not in known:
                raise InputError(f"there is no seat {seat!r}; {nearest(seat, known.values())}")
        return [known[label_key(seat)] for seat in seats]

    def _ids(self) -> list[str]:
        ids = [name or str(number) for number, name in enumerate(self._labels("id", id_key), start=1)]
        if self._fields.table.is_text and ids[-1].casefold() in _SUMMARIES:
            raise InputError(f"{self.rows[-1].place}: the row {ids[-1]!r} seems to sum up the others; remove it")
        return ids

    def _labels(self, field: str, convert: Callable[[Any], str | None]) -> list[str | None]:
        """A field on every row. Several columns make one value."""
        columns = []
        for path in self._fields[field]:
            labels: list[str | None] = []
            for value in values_of(self.rows, path):
                try:
                    labels.append(None if present(value) is None else convert(value))
                except ValueError:
                    raise InputError(
                        f"{self.rows[len(labels)].place}: {one_value_needed(field, path, value)}"
                    ) from None
            for row, label in zip(self.rows, labels, strict=True) if not self._fields.table.is_text else ():
                if label and not label.isascii():
                    with blamed(row.place):
                        encodable(label, field=field)
            columns.append(labels)
        if len(columns) == 1:
            return columns[0]
        joined = ("/".join(filter(None, parts)) or None for parts in zip(*columns, strict=True))
        return list(joined) or [None] * len(self.rows)

    def _own_candidates(self) -> list[Any] | None:
        path = self._fields.one("candidates")
        if path is None:
            return None
        read: dict[str, Any] = {}
        own = []
        for row, value in zip(self.rows, values_of(self.rows, path), strict=True):
            key = repr(value)
            if key not in read:
                with blamed(f"{row.place}: candidates"):
                    read[key] = clean_candidates(options_in(value, True).options) if present(value) else None
            own.append(read[key])
        return own

    def _refuse_strangers(self, answers: Mapping[str, set[str]], golds: Sequence[str | None], infers: bool) -> None:
        found = strangers.by_their_names(answers) if self.vote_columns is None else set()
        if infers and self._seat_columns is None:
            found |= strangers.by_their_values(
                answers, {label_key(gold) for gold in set(golds) if gold}, len(self.rows)
            )
        if found:
            others = ",".join(seat for seat in answers if seat not in found)
            raise InputError(
                f"{self.rows[0].place}: column {min(found)!r} doesn't look like a seat's answers; "
                f"remove it, or name the seats, as in --seats {others or 'NAME,NAME':.300}"
            )

    def _inferred(self, ballots: Ballots, golds: Sequence[str | None], seats: Collection[str] | None) -> list[str]:
        classes = answers_given(ballots)
        unseen = {gold for gold in set(golds) if gold and not match_label(gold, classes)}
        if unseen and seats is not None:
            # The seats that were kept may never give a class that is real. One that was left out vouches for it.
            reader = BallotReader(self._columns_that_may_vote(), self._nested, None, ())
            votes = {str(vote) for row in self.rows for cast in reader.rounds_in(row) for vote in cast.values()}
            keys = set(map(label_key, votes))
            classes = as_classes([*classes, *sorted(gold for gold in unseen if label_key(gold) in keys)])
        if not 2 <= len(classes) <= MAX_CANDIDATES:
            problem = f"the seats gave {len(classes)} distinct answers"
            raise InputError(f"{self.rows[0].place}: {problem}; name the candidates with --candidates")
        return classes

    def _patterns(self, ballots: Ballots, own: Sequence[Any] | None, default: Any) -> tuple[list[Trace], list[int]]:
        pattern_of = ballots.of_row
        if own is not None:
            numbers: dict[tuple[int, int], int] = {}
            pattern_of = [numbers.setdefault(key, len(numbers)) for key in zip(pattern_of, map(id, own), strict=True)]
        patterns: list[Trace] = []
        for place, number in enumerate(pattern_of):
            if number == len(patterns):
                rounds = [dict(votes) for votes in ballots.distinct[ballots.of_row[place]]]
                patterns.append(_voted(self.rows[place], (own and own[place]) or default, rounds))
        return patterns, pattern_of

    def _golds(
        self, written: Sequence[str | None], patterns: Sequence[Trace], pattern_of: Sequence[int], inferred: bool
    ) -> list[str | None]:
        offered = [id(trace.candidates) if isinstance(trace.candidates, dict) else trace.labels for trace in patterns]
        labels: dict[tuple[Any, str], str] = {}
        golds: list[str | None] = []
        for row, gold, number in zip(self.rows, written, pattern_of, strict=True):
            if gold is not None and (offered[number], gold) not in labels:
                with blamed(row.place):
                    labels[offered[number], gold] = self._gold(gold, patterns[number], inferred)
            golds.append(gold and labels[offered[number], gold])
        return golds

    def _gold(self, gold: str, trace: Trace, inferred: bool) -> str:
        if self._gold_as and trace.candidates and (label := named_by(gold, trace.candidates, self._gold_as)):
            return label
        if inferred and trace.find(gold) is None:
            raise ValueError(
                f"gold {gold!r:.80} is not among the answers that the seats gave, {list(trace.labels)!r:.200}; "
                "if it is a real class, name the candidates with --candidates"
            )
        return trace.gold_label(gold)


def _voted(row: Row, candidates: Any, rounds: Sequence[Mapping[str, str | None]]) -> Trace:
    try:
        return Trace.from_votes(candidates, rounds)
    except InputError as error:
        advice = "; --missing names a value that stands for no vote, and --seats the columns that are seats"
        raise InputError(f"{row.place}: {error}{advice if ' voted ' in str(error) else ''}") from None


def _text(value: Any) -> str:
    return as_text(value) if isinstance(value, list | Mapping) else as_label(value)
