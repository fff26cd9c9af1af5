"""The commands that give figures from verdicts and labels."""

from pathlib import Path
from typing import Annotated

import typer

import council
from council.cli.options import (
    Against,
    AsJson,
    ColumnNames,
    Excluding,
    GoldAs,
    Golds,
    GroupBy,
    Header,
    LowerIsBetter,
    Missing,
    OneCriterion,
    RateOf,
    ScaleLevels,
    Seats,
    SheetName,
    VoteCandidates,
    Weights,
    layout_of,
)


def measure(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A verdict table, recorded votes or traces.")],
    of: RateOf = None,
    excluding: Excluding = None,
    by: GroupBy = None,
    scale: ScaleLevels = None,
    golds: Golds = None,
    width: Annotated[
        float | None, typer.Option(help="The width of interval that you want, end to end, such as 0.05.")
    ] = None,
    weights: Weights = None,
    at_least: Annotated[
        float | None, typer.Option(help="Exit with 1 unless the whole interval, of every group, is at least this.")
    ] = None,
    against: Against = None,
    no_worse_than: Annotated[
        float | None, typer.Option(help="Exit with 1 unless, for every group, a larger loss than this is ruled out.")
    ] = None,
    lower_is_better: LowerIsBetter = False,
    paired_only: Annotated[
        bool, typer.Option("--paired-only", help="Old rows were left out on purpose: gate on the rest.")
    ] = False,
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
    """Give a rate or a scorecard with 95% intervals, compare two runs, or gate CI. Calls no model."""
    from council.display.result import show

    try:
        result = council.measure(
            source,
            of=of,
            excluding=excluding,
            by=by,
            scale=scale,
            golds=golds,
            against=against,
            no_worse_than=no_worse_than,
            lower_is_better=lower_is_better,
            paired_only=paired_only,
            at_least=at_least,
            width=width,
            weights=weights,
            seats=seats,
            candidates=candidates,
            **layout_of(columns, header, sheet, missing, gold_as, criterion),
        )
    except council.GateError as failure:
        show(failure.measurement, as_json)
        raise
    show(result, as_json)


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

    found = council.agreement(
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

    layout = layout_of(columns, header, sheet, missing, gold_as, criterion)
    board = council.rank(source, systems=systems, golds=golds, seats=seats, candidates=candidates, **layout)
    show(board, as_json)
