"""`council run`."""

from pathlib import Path
from typing import Annotated

import typer

from council.cli.options import (
    AsJson,
    Budget,
    ColumnNames,
    Config,
    DryRun,
    GoldAs,
    Header,
    Missing,
    OneCriterion,
    OnRay,
    Output,
    RayAddress,
    RetryFailed,
    SheetName,
    cluster_of,
    layout_of,
)

_NAMES_OF_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")


def run(
    config: Config,
    questions: Annotated[Path, typer.Argument(metavar="QUESTIONS", help="A table of questions.")],
    output: Output,
    seeds: Annotated[int, typer.Option(min=1, help="Play each question this many times.")] = 1,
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
    """Record the models' debate on each question, to study later. Run it again to resume."""
    from council.api import Council
    from council.base.terminal import warn
    from council.display.result import show

    cluster = cluster_of(ray, address)
    council = Council.from_yaml(config)
    layout = layout_of(columns, header, sheet, missing, gold_as, criterion)
    if dry_run:
        show(council.estimate(questions, output, seeds=seeds, retry_failed=retry_failed, **layout), as_json)
        return
    summary = council.run(
        questions,
        output,
        seeds=seeds,
        budget=budget,
        retry_failed=retry_failed,
        ray=cluster,
        progress=True,
        **layout,
    )
    if output.suffix.lower() in _NAMES_OF_TABLES:
        warn([f"{output} holds traces as JSONL, whatever its name; `council decide` writes a table of verdicts"])
    show(summary, as_json)
