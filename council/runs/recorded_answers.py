"""Answers that a council's seats gave earlier, as labels for its fit."""

import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from council.aggregators.drift.history import MOST_EXAMPLES
from council.base.cells import column_named
from council.base.errors import InputError
from council.base.notices import Notice
from council.config.schema import CouncilConfig, declared_task
from council.files.layout import Layout, holds_traces
from council.files.loading import Reading, are_traces, in_memory, load
from council.files.tables.reading import is_a_path_or_frame
from council.files.votes.non_seat_columns import seats_that_know_the_gold
from council.files.votes.reading import VoteTable
from council.protocols.challenge import Challenge
from council.protocols.records import Setup
from council.protocols.rows import Rows
from council.protocols.tasks.pair import SWAPPED, Pair, is_swapped, seat_of
from council.protocols.tasks.task import Task
from council.protocols.trace import Trace, as_task


class RecordedAnswers(NamedTuple):
    """Labelled answers from before. `are_votes` is false for whole games that this very council played."""

    traces: list[Trace]
    are_votes: bool
    notices: Sequence[Notice]


def recorded_answers(
    source: Any, layout: Layout, config: CouncilConfig, setup: Setup, can_be_asked: bool
) -> RecordedAnswers | None:
    """The answers of these seats that the source holds, or None if it holds none.

    Where its questions `can_be_asked` instead, only what is plainly a vote of every seat is taken for one.
    """
    if isinstance(source, Iterator) or not (is_a_path_or_frame(source) or isinstance(source, Sequence)):
        return None
    try:
        return _answers(source, layout, config, setup, can_be_asked)
    except InputError:
        if can_be_asked:
            return None
        raise


def _answers(
    source: Any, layout: Layout, config: CouncilConfig, setup: Setup, can_be_asked: bool
) -> RecordedAnswers | None:
    task = declared_task(config)
    source = in_memory(source)
    table = None if are_traces(source) else layout.open(source)
    if table is None or holds_traces(table):
        rows = load(source, Reading(layout)).rows
        if any(trace.setup for trace in rows.games):
            is_ours = all(trace.setup == setup and not trace.attack for trace in rows.games)
            return RecordedAnswers(_labelled(rows), are_votes=False, notices=rows.notices) if is_ours else None
        votes = None
        voters = list(dict.fromkeys(seat for trace in rows.games for seat in trace.seats))
    else:
        votes = VoteTable(table, layout)
        voters = votes.possible_seats()

    names = _seat_of_each(voters, config)
    if not names:
        return None
    if setup.protocol.get("name") == Challenge.name:
        raise InputError("recorded votes don't show how seats challenge; calibrate this protocol on questions")
    if absent := [seat.name for seat in config.seats if seat.name not in names.values()]:
        raise InputError(
            f"the votes have none by seat {absent[0]}, among {', '.join(voters):.200}; give that seat the `name` "
            "that it has there, or calibrate on questions"
        )
    if votes:
        rows = votes.read(task if task.default_candidates else None, names)
    if task.is_paired:
        names |= _swapped_voters(rows, voters, names)
    traces = [_openings_of(trace, names, task) for trace in _labelled(rows)]
    # Columns named A and B may be a question's options, but two options are never the same.
    if can_be_asked and all(len(name) == 1 for name in names) and not any(map(_has_agreement, traces)):
        return None
    return RecordedAnswers(traces, are_votes=True, notices=[*rows.notices, *seats_that_know_the_gold(rows)])


def _seat_of_each(voters: Sequence[str], config: CouncilConfig) -> dict[str, str]:
    """Map each voter to the seat that has its name, or else to the one whose model has."""
    names = {voter: seat.name for seat in config.seats if (voter := column_named(seat.name, voters))}
    for seat in config.seats:
        for spelling in (seat.model, seat.model.rsplit("/", 1)[-1]):
            voter = column_named(spelling, (voter for voter in voters if voter not in names))
            if voter and seat.name not in names.values():
                names[voter] = seat.name
    return names


def _labelled(rows: Rows) -> list[Trace]:
    labelled = rows.labelled
    if not labelled:
        advice = "" if rows.roles.gold else "; name its column with --column gold=NAME"
        raise InputError(f"{rows.table.name}: no row has both a `gold` and a vote{advice}")
    if len(labelled) > MOST_EXAMPLES:
        labelled = sorted(random.Random(0).sample(rows.in_fixed_order(labelled), MOST_EXAMPLES))
    return list(map(rows.trace, labelled))


def _swapped_voters(rows: Rows, voters: Sequence[str], names: dict[str, str]) -> dict[str, str]:
    swapped = {
        voter: names[seat_of(voter)] + SWAPPED for voter in voters if is_swapped(voter) and seat_of(voter) in names
    }
    if absent := sorted(set(names) - set(map(seat_of, swapped))):
        raise InputError(f"a pair's votes are needed in both orders, and there are none by {absent[0]}{SWAPPED}")
    if not rows.task.is_paired:
        raise InputError("a pair's votes must each name one of two items, or a tie")
    return swapped


def _openings_of(trace: Trace, names: dict[str, str], task: Task) -> Trace:
    """The openings, under the council's seat names. Later rounds followed another protocol, and tell nothing."""
    moves = (move for move in trace.up_to(1).moves if move.seat in names)
    renamed = tuple(move.model_copy(update={"seat": names[move.seat]}) for move in moves)
    calls = tuple(call.model_copy(update={"seat": names[call.seat]}) for call in trace.calls if call.seat in names)
    update = {"seats": tuple(names.values()), "moves": renamed, "calls": calls, "rounds": 1, "kind": task.trace_kind}
    if task.is_paired and set(trace.labels[:2]) == set(task.labels[:2]):
        # The council's own order says which item the plain columns showed first.
        trace = as_task(trace, Pair((*task.labels[:2], *trace.labels[2:])))
    elif task.default_candidates and not task.is_implicit:
        trace = as_task(trace, task)
    return trace.model_copy(update=update)


def _has_agreement(trace: Trace) -> bool:
    return len({move.answer for move in trace.moves}) < len(trace.moves)
