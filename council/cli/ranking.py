"""The command that turns battles into a leaderboard."""

from pathlib import Path
from typing import Annotated

import typer

from council.cli.options import (
    AsJson,
    ColumnNames,
    GoldAs,
    Golds,
    Header,
    Missing,
    OneCriterion,
    Seats,
    SheetName,
    layout_of,
)


def rank(
    source: Annotated[Path, typer.Argument(metavar="BATTLES", help="Recorded votes, a verdict table or traces.")],
    systems: Annotated[str, typer.Option(help="The two columns that name the systems, as in system_a,system_b.")],
    golds: Golds = None,
    seats: Seats = None,
    candidates: Annotated[
        str | None, typer.Option(help="What a vote for each of those columns says, and a tie, if in doubt.")
    ] = None,
    columns: ColumnNames = None,
    header: Header = None,
    sheet: SheetName = None,
    missing: Missing = None,
    gold_as: GoldAs = None,
    criterion: OneCriterion = None,
    as_json: AsJson = False,
) -> None:
    """Rank systems from head-to-head votes, in Elo points with 95% intervals. Calls no model."""
    from council.display.result import show
    from council.measurement import leaderboard

    layout = layout_of(columns, header, sheet, missing, gold_as, criterion)
    board = leaderboard.rank(source, systems=systems, golds=golds, seats=seats, candidates=candidates, **layout)
    show(board, as_json)
