"""The commands that turn a table into verdicts, and draw rows of it to label."""

from pathlib import Path
from typing import Annotated

import typer

from council.cli.options import (
    Against,
    AsJson,
    BaseRates,
    Budget,
    ClassCosts,
    ColumnNames,
    Config,
    DryRun,
    GoldAs,
    Golds,
    Header,
    Missing,
    OneCriterion,
    OnRay,
    RayAddress,
    RetryFailed,
    ScaleLevels,
    Seats,
    Seed,
    SheetName,
    VoteCandidates,
    cluster_of,
    layout_of,
)

VerdictTable = Annotated[
    Path | None, typer.Option("--output", "-o", help="The table to write: .csv, .tsv, .jsonl, .json, .xlsx, .parquet.")
]


def decide(
    config: Config,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="CSV, TSV, JSON, JSONL, Parquet or xlsx.")],
    output: VerdictTable = None,
    golds: Golds = None,
    budget: Budget = None,
    dry_run: DryRun = False,
    retry_failed: RetryFailed = False,
    ray: OnRay = False,
    address: RayAddress = None,
    columns: ColumnNames = None,
    header: Header = None,
    sheet: SheetName = None,
    missing: Missing = None,
    gold_as: GoldAs = None,
    criterion: OneCriterion = None,
    as_json: AsJson = False,
) -> None:
    """Have the models grade every row of a table. Run it again to resume, or to use new golds for free."""
    from council.api import Council
    from council.display.result import show

    if output is None and not dry_run:
        raise typer.BadParameter("name the table to write, as in -o graded.csv", param_hint="--output")
    cluster = cluster_of(ray, address)
    council = Council.from_yaml(config)
    keywords = layout_of(columns, header, sheet, missing, gold_as, criterion)
    keywords.update(golds=golds, retry_failed=retry_failed)
    if dry_run:
        show(council.estimate(table, output, command="decide", **keywords), as_json)
    else:
        show(council.decide(table, output, budget=budget, ray=cluster, progress=True, **keywords).summary, as_json)


def aggregate(
    votes: Annotated[Path, typer.Argument(metavar="VOTES", help="Recorded votes, wide or long; or traces.")],
    output: VerdictTable = None,
    rule: Annotated[str, typer.Option(help="The decision rule, with settings as in bda-shared:s=8.")] = "auto",
    golds: Golds = None,
    seats: Seats = None,
    candidates: VoteCandidates = None,
    scale: ScaleLevels = None,
    costs: ClassCosts = None,
    base_rate: BaseRates = None,
    columns: ColumnNames = None,
    header: Header = None,
    sheet: SheetName = None,
    missing: Missing = None,
    gold_as: GoldAs = None,
    criterion: OneCriterion = None,
    as_json: AsJson = False,
) -> None:
    """Grade every row from votes that your models have already given. Calls no model."""
    from council.display.result import show
    from council.grading import aggregating

    layout = layout_of(columns, header, sheet, missing, gold_as, criterion)
    verdicts = aggregating.aggregate(
        votes,
        output,
        rule=rule,
        golds=golds,
        seats=seats,
        candidates=candidates,
        scale=scale,
        costs=costs,
        base_rate=base_rate,
        **layout,
    )
    show(verdicts.summary, as_json)


def sample(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A table, a verdict table, votes or traces.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A page to label on (.html), or a sheet (.csv, .xlsx and the like).")
    ],
    size: Annotated[int, typer.Option("--size", "-n", min=1, help="How many rows to draw.")] = 100,
    seed: Seed = 0,
    holdout: Annotated[
        float | None, typer.Option(help="The share of the labels to set aside for a last comparison, such as 0.3.")
    ] = None,
    council: Annotated[
        Path | None, typer.Option(help="The YAML file with the rubric and the candidates. Default: the table's record.")
    ] = None,
    seats: Annotated[
        str | None, typer.Option(help="Comma-separated columns to hide. Default: those that look like votes.")
    ] = None,
    criterion: Annotated[
        list[str] | None, typer.Option(help="A criterion to label. Repeatable. Default: the table's.")
    ] = None,
    against: Against = None,
    golds: Annotated[
        list[Path] | None, typer.Option(help="With --against: a sheet whose rows need no label again.")
    ] = None,
    candidates: VoteCandidates = None,
    scale: ScaleLevels = None,
    columns: ColumnNames = None,
    header: Header = None,
    sheet: SheetName = None,
    missing: Missing = None,
) -> None:
    """Draw random rows for a person to label, without their verdicts. With --against, from those that changed."""
    from council.display.result import show
    from council.grading import sample as sampling

    layout = layout_of(columns, header, sheet, missing)
    sampled = sampling.sample(
        source,
        output,
        size=size,
        seed=seed,
        holdout=holdout,
        council=council,
        seats=seats,
        against=against,
        golds=golds or None,
        candidates=candidates,
        scale=scale,
        criterion=criterion,
        **{name: layout[name] for name in ("column", "header", "sheet", "missing")},
    )
    show(sampled, as_json=False)
