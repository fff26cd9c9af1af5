"""The commands that gather games to study: a benchmark's questions, one run on them, or a grid of runs."""

from pathlib import Path
from typing import Annotated

import typer

import council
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
    Seed,
    SheetName,
    cluster_of,
    layout_of,
)

_NAMES_OF_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")


def dataset(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="pubmedqa, mmlu, medclaim, strategyclaim or truthfulclaim.")
    ],
    output: Output,
    path: Annotated[
        Path | None, typer.Option(help="Your own copy, as an Arrow folder. The Claim sets need it.")
    ] = None,
    size: Annotated[int | None, typer.Option(help="How many questions to sample.")] = None,
    seed: Seed = 0,
) -> None:
    """Write one of the BDA paper's benchmarks as a file of questions."""
    from council.base.errors import InputError
    from council.files.benchmarks import load_benchmark
    from council.files.text import replacing

    if output.exists():
        raise InputError(f"{output} already exists; give another path")
    questions = load_benchmark(name, path, size=size, seed=seed)
    with replacing(output) as file:
        file.writelines(question.model_dump_json(exclude_none=True) + "\n" for question in questions)
    print(f"Wrote {len(questions)} questions to {output}.")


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


def experiment(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The experiment's YAML file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for its games, tables and figures.")],
    budget: Budget = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the calls and dollars that are still to pay. Calls no model.")
    ] = False,
    retry_failed: RetryFailed = False,
    ray: OnRay = False,
    address: RayAddress = None,
    as_json: AsJson = False,
) -> None:
    """Run a grid of protocols, attacks and rules, and write its tables. Run it again to resume."""
    from council.display.result import show

    cluster = cluster_of(ray, address)
    result = council.experiment(
        file, output, budget=budget, dry_run=dry_run, retry_failed=retry_failed, ray=cluster, progress=True
    )
    show(result, as_json)
