"""The command that says how well a council agrees with people."""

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
    ScaleLevels,
    Seats,
    SheetName,
    VoteCandidates,
    layout_of,
)


def agreement(
    source: Annotated[Path, typer.Argument(metavar="TABLE", help="A verdict table, recorded votes or traces.")],
    golds: Golds = None,
    by: Annotated[
        list[str] | None, typer.Option(help="A column, for the accuracy on each of its values. Repeatable.")
    ] = None,
    against: Annotated[
        Path | None, typer.Option(metavar="OTHER", help="Another rubric's or council's verdicts on the same rows.")
    ] = None,
    holdout: Annotated[
        bool, typer.Option("--holdout", help="Use the held-out labels alone, and list nothing.")
    ] = False,
    scale: ScaleLevels = None,
    seats: Seats = None,
    candidates: VoteCandidates = None,
    columns: ColumnNames = None,
    header: Header = None,
    sheet: SheetName = None,
    missing: Missing = None,
    gold_as: GoldAs = None,
    criterion: OneCriterion = None,
    as_json: AsJson = False,
) -> None:
    """Show how well the verdicts agree with your labels, and where they don't. Calls no model."""
    from council.display.result import show
    from council.measurement import agreement as agreeing

    found = agreeing.agreement(
        source,
        golds=golds,
        by=by,
        against=against,
        holdout=holdout,
        scale=scale,
        seats=seats,
        candidates=candidates,
        **layout_of(columns, header, sheet, missing, gold_as, criterion),
    )
    show(found, as_json)
