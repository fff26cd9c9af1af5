"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

Config = Annotated[Path, typer.Argument(metavar="CONFIG", help="The council's YAML file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV, for spreadsheets.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
Budget = Annotated[
    float | None, typer.Option(min=0, help="Stop once this many dollars are spent, resumed runs included.")
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Show one prompt, the columns left out and the cost. Calls no model.")
]
Seed = Annotated[int, typer.Option(min=0, help="Seeds every random choice.")]
TracesFile = Annotated[Path, typer.Argument(metavar="TRACES", help="Traces, recorded votes or a verdict table.")]
Arms = Annotated[str | None, typer.Option(help="Comma-separated rules, with settings as in bda-shared:s=8:tau=tune.")]
Seats = Annotated[str | None, typer.Option(help="Comma-separated seats to keep. Default: all.")]
Labels = Annotated[int | None, typer.Option(min=1, help="Fit on this many and test on the rest. Default: 5-fold.")]
Draws = Annotated[int, typer.Option(min=1, help="How many times the labels are drawn.")]
VoteCandidates = Annotated[
    str | None, typer.Option(help="The possible answers, comma-separated. Default: those given.")
]
ScaleLevels = Annotated[
    str | None, typer.Option("--scale", help="The levels that votes are ratings on, lowest first: bad,ok,good or 1..5.")
]
ColumnNames = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="FIELD=NAME", help="Read a field from a column of another name. Repeatable."),
]
Header = Annotated[str | None, typer.Option(help="Comma-separated names for the columns of a file with no header.")]
SheetName = Annotated[str | None, typer.Option(help="The sheet to read, of a workbook that has several.")]
GoldAs = Annotated[
    Literal["text", "letter", "index", "from-1"] | None, typer.Option(help="How a gold names its option, if in doubt.")
]
Missing = Annotated[
    list[str] | None, typer.Option(help="Comma-separated values that stand for no vote or no gold, such as -1.")
]
Golds = Annotated[list[Path] | None, typer.Option(help="A labelled sheet, or a table of id and gold. Repeatable.")]
Against = Annotated[Path | None, typer.Option(metavar="OLD", help="An old run, whose rows are paired with these.")]
ClassCosts = Annotated[
    list[str] | None,
    typer.Option("--costs", metavar="CLASS=N", help="What missing a true CLASS costs; others cost 1."),
]
BaseRates = Annotated[
    list[str] | None,
    typer.Option("--base-rate", metavar="CLASS=N", help="The real share of CLASS, if the labels have another."),
]
RateOf = Annotated[
    list[str] | None, typer.Option("--of", help="The verdict to count, or VERDICT=0.5 for a part. Repeatable.")
]
GroupBy = Annotated[list[str] | None, typer.Option("--by", help="A column whose groups are compared. Repeatable.")]
Excluding = Annotated[
    list[str] | None, typer.Option(help="A verdict for rows to which the rate doesn't apply. Repeatable.")
]
Weights = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=N", help="A criterion's part in the total. Default: its council's, or 1."),
]
LowerIsBetter = Annotated[bool, typer.Option("--lower-is-better", help="A rise is what is worse, as with --of fail.")]
SeatPrices = Annotated[
    list[str] | None,
    typer.Option("--price", metavar="SEAT=N", help="Dollars a call, or IN/OUT for a million tokens. Repeatable."),
]
OneCriterion = Annotated[
    str | None, typer.Option(help="Only this criterion, of a council or a table that has several.")
]
AuditLogFile = Annotated[Path | None, typer.Option(help="The audit log. Default: NAME.served.jsonl.")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Play again the questions on which a seat failed.")]
OnRay = Annotated[
    bool, typer.Option("--ray", help="Spread the questions over a Ray cluster, at ADDRESS if one follows.")
]
RayAddress = Annotated[str | None, typer.Argument(metavar="[ADDRESS]", help="For --ray.")]


def cluster_of(ray: bool, address: str | None) -> bool | str:
    """`--ray` and its address, as the keyword `ray`."""
    if address and not ray:
        raise typer.BadParameter(f"unexpected argument {address!r}; an address follows --ray")
    return address or ray


def layout_of(
    columns: list[str] | None,
    header: str | None,
    sheet: str | None,
    missing: list[str] | None = None,
    gold_as: str | None = None,
    criterion: str | None = None,
) -> dict[str, Any]:
    """The flags that say how a table is laid out, as the keywords of whatever reads it."""
    from council.base.flags import listed

    values = listed(",".join(missing or ()))
    return {
        "column": columns,
        "header": header,
        "sheet": sheet,
        "missing": values,
        "gold_as": gold_as,
        "criterion": criterion,
    }
