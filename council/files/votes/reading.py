"""A table of recorded votes."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from council.base.cells import column_key, present, structured
from council.base.errors import InputError
from council.base.frozen import digest
from council.base.notices import Notice
from council.base.settings import nearest
from council.files.layout import (
    ID_NAMES,
    QUESTION_NAMES,
    SURE_GOLD_NAMES,
    Fields,
    GoldAs,
    Layout,
    gold_guessed,
    one_value_needed,
)
from council.files.questions.golds import named_by
from council.files.questions.option_lists import options_in
from council.files.tables.held import HeldTable
from council.files.tables.rows import Table
from council.files.votes import non_seat_columns
from council.files.votes.ballots import BallotReader, Ballots, id_key
from council.files.votes.candidates import answers_given, are_open, as_classes, open_trace
from council.files.votes.long import widened
from council.files.votes.pairs import as_pairs
from council.files.votes.recorded import Recorded
from council.files.votes.usage import USAGE_NAMES
from council.prompts.values import as_text
from council.protocols.labels import as_label, label_key, match_label
from council.protocols.pairs import in_both_orders, is_swapped
from council.protocols.question import MAX_CANDIDATES, clean_candidates
from council.protocols.scales import Scale, on_scale
from council.protocols.text import encodable
from council.protocols.trace import Trace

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
        self._system = [*fields["system"], *fields.named(["system"])]
        fields.claim(*self._system, "")
        self._nested = fields.one("rounds")
        if self._nested is None and (votes := fields.named(["votes"])):
            self._nested = votes[0] if isinstance(structured(self.table[0].get(votes[0])), Mapping) else None
        fields.claim(*filter(None, [self._nested]))
        self._seat_columns = seat_columns

    @property
    def columns(self) -> list[str]:
        return self.table.columns

    @property
    def vote_columns(self) -> list[str] | None:
        """The columns that hold the votes, if the table's shape says which they are."""
        return self._fields.columns_of([self._nested]) if self._nested else self._seat_columns

    def possible_seats(self) -> list[str]:
        if not self._nested:
            return [column.strip() for column in self._columns_that_may_vote()]
        return list(dict.fromkeys(seat.strip() for votes in self._every_round() for seat in votes))

    def read(
        self, candidates: Any, seats: Collection[str] | None, scale: Scale | None = None, prefer_classes: bool = False
    ) -> Recorded:
        """Without `candidates` or a `scale`, here or in the rows, they are the answers that the seats gave.

        If those are very many, each row has only its own. With `prefer_classes`, that is the last resort.
        """
        fields = self._fields
        if scale and candidates:
            raise InputError("a scale takes the place of the candidates; give only one of them")
        candidates = scale or candidates
        self._guess_fields(seats)
        if seats is not None:
            seats = self._spelled_as_here(seats)
        ids = self._ids()
        # "nan" is how a data frame's gap looks once it has been through text.
        missing = fields.layout.missing | ({"nan"} - {label_key(as_label(name)) for name in candidates or ()})
        written = self._labels("gold", lambda gold: None if label_key(as_label(gold)) in missing else as_label(gold))
        reader = BallotReader(self._columns_that_may_vote(), self._nested, seats, missing)
        ballots = reader.read(self.table)
        own = self._own_candidates()
        infers = candidates is None and (own is None or None in own)
        answers = non_seat_columns.answers_by_seat(ballots.distinct)
        if seats is None:
            self._refuse_non_seats(answers, written, infers)
        texts = {name: self._labels(name, _text) for name in ("question", "context") if fields[name]}
        distinct = len(set().union(*answers.values()))
        if infers and (distinct > MAX_CANDIDATES if prefer_classes else are_open(distinct, len(ids))):
            infers = False
            texts["gold_text"] = written
            message = f"the seats gave {distinct:,} distinct answers, so each row's own are taken as its candidates"
            self._notices.append(Notice(code="open_answers", message=f"{message}; --candidates names classes instead"))
        elif infers:
            candidates = self._inferred(ballots, written, seats)
        patterns, pattern_of = self._patterns(ballots, own, candidates)
        if scale:
            with self._blaming(0):
                patterns = [on_scale(trace, scale) for trace in patterns]
        elif any(map(is_swapped, answers)):
            patterns, notices = as_pairs(patterns, pattern_of, are_listed=not infers)
            self._notices += notices
        groups = self._labels("group", id_key)
        if self._system and len(set(ids)) < len(ids):
            # One question's answers by several systems.
            groups = [group or name for group, name in zip(groups, ids, strict=True)]
            systems = zip(*map(self.table.column, self._system), strict=True)
            ids = ["/".join(map(str, (name, *system))) for name, system in zip(ids, systems, strict=True)]
        return Recorded(
            table=self.table,
            patterns=patterns,
            pattern_of=pattern_of,
            ids=ids,
            questions=self._questions(ids, texts, answers),
            golds=self._golds(written, patterns, pattern_of, infers),
            groups=groups,
            texts=texts,
            gold_column=fields.one("gold"),
            inferred=candidates if infers else (),
            notices=self._notices,
            usage_column=next(iter(fields.named(USAGE_NAMES)), None) if self._nested else None,
        )

    def _columns_that_may_vote(self) -> list[str]:
        return self._fields.free() if self._seat_columns is None else self._seat_columns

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
        if not fields["gold"] and (column := first_of(SURE_GOLD_NAMES)):
            fields.assign("gold", column)
            self._notices.append(gold_guessed(column))
        may_be_a_seat = seats is None and (self._seat_columns is not None or not self._nested)
        if not fields["gold"] and may_be_a_seat and (column := first_of(_MAYBE_THE_GOLD)):
            raise InputError(
                f"{self._name}: the column {column!r} may be the gold, a seat or neither; "
                f"say --column gold={column} or --column ignore={column}, or name the seats with --seats"
            )

    def _spelled_as_here(self, seats: Collection[str]) -> list[str]:
        known = {label_key(seat): seat for seat in reversed(self.possible_seats())}
        for seat in seats or [""]:
            if label_key(seat) not in known:
                raise InputError(f"there is no seat {seat!r}; {nearest(seat, known.values())}")
        return list(dict.fromkeys(known[key] for key in map(label_key, in_both_orders(seats)) if key in known))

    def _ids(self) -> list[str]:
        ids = [name or str(number) for number, name in enumerate(self._labels("id", id_key), start=1)]
        if self._fields.table.is_text and ids[-1].casefold() in _SUMMARIES:
            raise InputError(
                f"{self.table.place_of(len(ids) - 1)}: the row {ids[-1]!r} seems to sum up the others; remove it"
            )
        return ids

    def _questions(
        self, ids: list[str], texts: Mapping[str, Sequence[str | None]], seats: Collection[str]
    ) -> list[str]:
        """With no ids, rows are of one question if all that they say of it is the same."""
        has_ids = any(present(cell) is not None for path in self._fields["id"] for cell in self.table.column(path))
        if has_ids or len(set(texts.get("question", ()))) < 2:
            return ids
        about_the_answers = {*self._fields.columns_of(self._fields["gold"]), *(self.vote_columns or seats), ""}
        return list(map(digest, self.table.rows_of([name for name in self.columns if name not in about_the_answers])))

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
        """With every seat's votes, as they are written."""
        reader = BallotReader(self._columns_that_may_vote(), self._nested, None, ())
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
        if infers and self._seat_columns is None:
            found |= non_seat_columns.by_their_values(
                answers, {label_key(gold) for gold in set(golds) if gold}, len(self.table)
            )
        if found:
            others = ",".join(seat for seat in answers if seat not in found)
            raise InputError(
                f"{self.table.place_of(0)}: column {min(found)!r} doesn't look like a seat's answers; "
                f"remove it, or name the seats, as in --seats {others or 'NAME,NAME':.300}; if each row is one vote, "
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

    def _patterns(self, ballots: Ballots, own: Sequence[Any] | None, default: Any) -> tuple[list[Trace], list[int]]:
        pattern_of = ballots.of_row
        if own is not None:
            numbers: dict[tuple[int, int], int] = {}
            pattern_of = [numbers.setdefault(key, len(numbers)) for key in zip(pattern_of, map(id, own), strict=True)]
        patterns: list[Trace] = []
        for place, number in enumerate(pattern_of):
            if number == len(patterns):
                rounds = [dict(votes) for votes in ballots.distinct[ballots.of_row[place]]]
                with self._blaming(place):
                    patterns.append(_voted((own and own[place]) or default, rounds))
        return patterns, pattern_of

    def _golds(
        self, written: Sequence[str | None], patterns: Sequence[Trace], pattern_of: Sequence[int], inferred: bool
    ) -> list[str | None]:
        offered = [
            id(trace) if trace.bare or isinstance(trace.candidates, dict) else trace.labels for trace in patterns
        ]
        labels: dict[tuple[Any, str], str] = {}
        golds: list[str | None] = []
        for row, (gold, number) in enumerate(zip(written, pattern_of, strict=True)):
            if gold is not None and (offered[number], gold) not in labels:
                with self._blaming(row):
                    labels[offered[number], gold] = self._gold(gold, patterns[number], inferred)
            golds.append(gold and labels[offered[number], gold])
        return golds

    def _gold(self, gold: str, trace: Trace, inferred: bool) -> str:
        if label := gold_read_as(gold, trace, self._gold_as):
            return label
        if inferred and trace.find(gold) is None:
            raise ValueError(
                f"gold {gold!r:.80} is not among the answers that the seats gave, {list(trace.labels)!r:.200}; "
                "if it is a real class, name the candidates with --candidates; if it is a place, say --gold-as"
            )
        return trace.gold_label(gold)


def gold_read_as(gold: str, trace: Trace, reading: GoldAs | None) -> str | None:
    """The candidate that a gold names in the way that the user has said, if they have."""
    return named_by(gold, trace.candidates, reading) if reading and trace.candidates else None


def _voted(candidates: Any, rounds: Sequence[Mapping[str, str | None]]) -> Trace:
    try:
        return open_trace(rounds) if candidates is None else Trace.from_votes(candidates, rounds)
    except InputError as error:
        advice = "; --missing names a value that stands for no vote, and --seats the columns that are seats"
        raise InputError(f"{error}{advice if ' voted ' in str(error) else ''}") from None


def _text(value: Any) -> str:
    return as_text(value) if isinstance(value, list | Mapping) else as_label(value)
