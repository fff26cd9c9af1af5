"""Traces as arrays. Only the typed part of a move is read: never the prose."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from council.base.errors import InputError
from council.base.forking import cached_property
from council.protocols.labels import label_key
from council.protocols.tasks.task import Task
from council.protocols.trace import Trace

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

PROPOSE, CONCEDE, CHALLENGE = range(3)
_FORCE_CODES = {"propose": PROPOSE, "vote": PROPOSE, "concede": CONCEDE, "challenge": CHALLENGE}
_TYPED_PART = attrgetter("id", "seat", "round", "force", "answer", "target", "unseen")


class CandidateSet(NamedTuple):
    """One set of candidates, with the kind of task that offers them."""

    labels: tuple[str, ...]
    kind: type[Task]

    @classmethod
    def of(cls, trace: Trace) -> Self:
        return cls(trace.labels, type(trace.task))

    @property
    def classes(self) -> tuple[str, ...]:
        """The names under which labels are recognised from one question to the next."""
        keys = tuple(map(label_key, self.labels))
        return keys if len(set(keys)) == len(keys) else self.labels


def typed_part(trace: Trace) -> tuple[Any, ...]:
    """All that a tally reads of a trace: its candidates, its seats, and then each move without its prose."""
    return CandidateSet.of(trace), trace.seats, *map(_TYPED_PART, trace.moves)


@dataclass(frozen=True)
class Tally:
    """The counted moves of many traces. Traces whose moves are the same share one *pattern*, computed once.

    Dense arrays are [pattern, seat, candidate], padded to the largest number of candidates. Seats are sorted by name,
    so that the order in which they were listed can't change a sum.
    """

    seats: tuple[str, ...]
    # The distinct sets of candidates, each pattern's set, and each trace's pattern.
    options: tuple[CandidateSet, ...]
    options_of: Ints
    pattern_of: Ints
    # One entry for each counted move, in the order played.
    pattern: Ints
    seat: Ints
    force: Ints
    candidate: Ints
    opens: Mask

    @classmethod
    def of(cls, traces: Sequence[Trace]) -> Self:
        patterns: dict[tuple[Any, ...], int] = {}
        examples: list[Trace] = []
        pattern_of = []
        # Traces of recorded votes share their parts, which are far quicker to recognise than to read.
        by_identity: dict[tuple[int, int, int, int], int] = {}
        for trace in traces:
            identity = (id(trace.moves), id(trace.candidates), id(trace.seats), id(trace.merged))
            if (pattern := by_identity.get(identity)) is None:
                pattern = patterns.setdefault(typed_part(trace), len(patterns))
                by_identity[identity] = pattern
                if pattern == len(examples):
                    examples.append(trace)
            pattern_of.append(pattern)

        rosters = {key[1] for key in patterns}
        seats = sorted({seat for roster in rosters for seat in roster})
        seat_number = {seat: number for number, seat in enumerate(seats)}
        options: dict[CandidateSet, int] = {}
        options_of = [options.setdefault(key[0], len(options)) for key in patterns]
        positions = [{label: i for i, label in enumerate(offered.labels)} for offered in options]
        counted = []
        for number, trace in enumerate(examples):
            position = positions[options_of[number]]
            proposals = {}
            for move in trace.moves:
                if move.answer is not None:
                    proposals[move.id] = (move.seat, move.answer)
                    answer = move.answer
                else:
                    author, answer = proposals[move.target or ""]
                    if author == move.seat or move.force == "retract":
                        continue
                counted.append((number, seat_number[move.seat], _FORCE_CODES[move.force], position[answer], move.opens))
        columns = np.array(counted, dtype=np.intp).reshape(-1, 5).T
        return cls(
            seats=tuple(seats),
            options=tuple(options),
            options_of=np.array(options_of, np.intp),
            pattern_of=np.array(pattern_of, np.intp),
            pattern=columns[0],
            seat=columns[1],
            force=columns[2],
            candidate=columns[3],
            opens=columns[4].astype(bool),
        )

    @cached_property
    def sizes(self) -> Ints:
        """The number of candidates in each pattern."""
        return np.array([len(options.labels) for options in self.options], dtype=np.intp)[self.options_of]

    @cached_property
    def valid(self) -> Mask:
        """Which cells are candidates and not padding, as [pattern, candidate]."""
        return np.arange(self.sizes.max(initial=2)) < self.sizes[:, None]

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        return len(self.sizes), len(self.seats), self.valid.shape[1]

    def count(self, which: Mask) -> Floats:
        """How many of the chosen moves each seat aimed at each candidate."""
        _, seats, width = self.shape
        cells = (self.pattern[which] * seats + self.seat[which]) * width + self.candidate[which]
        return np.bincount(cells, minlength=math.prod(self.shape)).reshape(self.shape).astype(np.float64)

    @cached_property
    def endorsed(self) -> Floats:
        return self.count(self.force != CHALLENGE)

    @cached_property
    def challenged(self) -> Floats:
        return self.count(self.force == CHALLENGE)

    @cached_property
    def opening(self) -> Floats:
        """Each seat's first answer, if it was made without seeing the others."""
        return self.count(self.opens)

    @cached_property
    def later(self) -> Floats:
        """Each seat's endorsements other than its opening."""
        return self.count((self.force != CHALLENGE) & ~self.opens)

    @cached_property
    def final(self) -> Floats:
        """Each seat's last endorsed answer."""
        backwards = np.flatnonzero(self.force != CHALLENGE)[::-1]
        _, first = np.unique(self.pattern[backwards] * len(self.seats) + self.seat[backwards], return_index=True)
        chosen = np.zeros(len(self.force), dtype=bool)
        chosen[backwards[first]] = True
        return self.count(chosen)

    @cached_property
    def agreeing(self) -> Floats:
        """How many of a seat's moves agree with each candidate. A challenge agrees with all but its target."""
        rivals = self.challenged.sum(axis=2, keepdims=True) - self.challenged
        return np.asarray((self.endorsed + rivals) * self.valid[:, None, :])

    @cached_property
    def moves_made(self) -> Floats:
        """How many counted moves each seat made, as [pattern, seat]."""
        return np.asarray((self.endorsed + self.challenged).sum(axis=2))

    def gold_positions(self, traces: Sequence[Trace], golds: Sequence[object]) -> Ints:
        """Each trace's right answer, as a position among its candidates."""
        if len(golds) != len(traces):
            raise InputError(f"{len(traces)} traces need {len(traces)} golds, not {len(golds)}")
        positions: list[dict[object, int]] = [{label: i for i, label in enumerate(x.labels)} for x in self.options]
        found = []
        for trace, gold, options in zip(traces, golds, self.options_of[self.pattern_of].tolist(), strict=True):
            if gold is None:
                raise InputError(f"question {trace.id} has no gold")
            known = positions[options]
            found.append(known[gold] if gold in known else known[trace.gold_label(gold)])
        return np.array(found, dtype=np.intp)

    def truth(self, golds: Ints, rows: Mask | slice = slice(None)) -> Floats:
        """How many of these traces have each pattern and each right answer, as [pattern, candidate]."""
        patterns, _, width = self.shape
        cells = np.bincount(self.pattern_of[rows] * width + golds[rows], minlength=patterns * width)
        return cells.reshape(patterns, width).astype(np.float64)

    def softmax(self, scores: Floats) -> Floats:
        """Log scores [..., pattern, candidate] as probabilities over each pattern's own candidates."""
        scores = np.where(self.valid, scores, -np.inf)
        # numpy reduces over a short last axis slowly.
        scores = np.ascontiguousarray(scores.T)
        weights = np.exp(scores - scores.max(axis=0))
        return np.asarray((weights / weights.sum(axis=0)).T)

    def named(self, probabilities: Floats) -> list[dict[str, float]]:
        """One mapping from label to probability for each trace."""
        rows = zip(self.options_of.tolist(), probabilities.tolist(), strict=True)
        distinct = [dict(zip(self.options[options].labels, row, strict=False)) for options, row in rows]
        return [distinct[pattern].copy() for pattern in self.pattern_of.tolist()]

    def shares(self, votes: Floats) -> Floats:
        """Votes [pattern, candidate] as shares, which are equal where no one voted."""
        votes = np.where(votes.any(axis=1, keepdims=True), votes, self.valid)
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def by_options(self, values: Floats) -> Floats:
        """Values [pattern, candidate], summed over the patterns of each set of candidates."""
        totals = np.zeros((len(self.options), values.shape[1]))
        np.add.at(totals, self.options_of, values)
        return totals

    def by_seat(self, values: dict[str, float], default: float) -> Floats:
        return np.array([values.get(seat, default) for seat in self.seats], dtype=np.float64)
