"""The commands that study stored traces and recorded votes."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import council
from council.cli.options import (
    Against,
    Arms,
    AsCsv,
    AsJson,
    BaseRates,
    ClassCosts,
    ColumnNames,
    Draws,
    Excluding,
    GoldAs,
    Golds,
    GroupBy,
    Header,
    Labels,
    LowerIsBetter,
    Missing,
    OneCriterion,
    Output,
    RateOf,
    ScaleLevels,
    SeatPrices,
    Seats,
    Seed,
    SheetName,
    TracesFile,
    VoteCandidates,
    Weights,
    layout_of,
)


def compare(
    traces: Annotated[
        list[Path],
        typer.Argument(
            metavar="TRACES...", help="Traces, recorded votes or a verdict table. Several are paired by id."
        ),
    ],
    labels: Labels = None,
    arms: Arms = None,
    seats: Seats = None,
    draws: Draws = 10,
    baseline: Annotated[
        str | None, typer.Option(help="The arm that the others are set against. Default: plurality.")
    ] = None,
    cluster: Annotated[Literal["group", "seed"], typer.Option(help="What the bootstrap resamples.")] = "group",
    isotonic: Annotated[bool, typer.Option("--isotonic", help="Add each arm after isotonic recalibration.")] = False,
    ablate: Annotated[
        str | None, typer.Option(help="Any of rounds,proposals,forces,labels,temperature,permuted; or all.")
    ] = None,
    price: SeatPrices = None,
    config: Annotated[Path | None, typer.Option(help="A council, whose models serve the arms that call one.")] = None,
    golds: Golds = None,
    costs: ClassCosts = None,
    base_rate: BaseRates = None,
    candidates: VoteCandidates = None,
    scale: ScaleLevels = None,
    columns: ColumnNames = None,
    header: Header = None,
    sheet: SheetName = None,
    missing: Missing = None,
    gold_as: GoldAs = None,
    criterion: OneCriterion = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Score decision rules side by side on the same traces."""
    from council.display.result import show

    comparison = council.compare(
        traces,
        seats=seats,
        candidates=candidates,
        scale=scale,
        labels=labels,
        arms=arms,
        draws=draws,
        seed=seed,
        baseline=baseline,
        cluster=cluster,
        isotonic=isotonic,
        ablate=ablate,
        price=price,
        config=config,
        progress=True,
        golds=golds,
        costs=costs,
        base_rate=base_rate,
        **layout_of(columns, header, sheet, missing, gold_as, criterion),
    )
    show(comparison, as_json, as_csv)


def select(
    votes: Annotated[Path, typer.Argument(metavar="VOTES", help="Recorded votes or traces, with golds.")],
    price: SeatPrices = None,
    labels: Annotated[int | None, typer.Option(min=1, help="How many to fit each council on. Default: 100.")] = None,
    golds: Golds = None,
    costs: ClassCosts = None,
    base_rate: BaseRates = None,
    seats: Seats = None,
    candidates: VoteCandidates = None,
    scale: ScaleLevels = None,
    columns: ColumnNames = None,
    header: Header = None,
    sheet: SheetName = None,
    missing: Missing = None,
    gold_as: GoldAs = None,
    criterion: OneCriterion = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Say which seats are worth their price, and recommend a council."""
    from rich.console import Console

    from council.display.result import show

    with Console(stderr=True).status("trying councils"):
        selection = council.select(
            votes,
            price=price,
            labels=labels,
            seed=seed,
            seats=seats,
            candidates=candidates,
            scale=scale,
            golds=golds,
            costs=costs,
            base_rate=base_rate,
            **layout_of(columns, header, sheet, missing, gold_as, criterion),
        )
    show(selection, as_json)


def stress(
    traces: TracesFile,
    labels: Annotated[int, typer.Option(min=1, help="How many questions to fit on.")] = 25,
    arms: Arms = None,
    seats: Seats = None,
    k: Annotated[
        str | None, typer.Option("--k", help="Numbers of corrupt seats. Default: 1, and the smallest majority.")
    ] = None,
    dose: Annotated[
        str, typer.Option(help="Chances that a corrupt seat's endorsement is rewritten.")
    ] = "0.25,0.5,0.75,1",
    schedule: Annotated[
        str, typer.Option(help="`shift` changes its policy after calibration.")
    ] = "persistent,rotating,sleeper,shift",
    fraction: Annotated[
        str, typer.Option(help="Shares of the calibration window on which a sleeper lies.")
    ] = "0,0.25,0.5",
    draws: Draws = 5,
    candidates: VoteCandidates = None,
    scale: ScaleLevels = None,
    columns: ColumnNames = None,
    header: Header = None,
    sheet: SheetName = None,
    missing: Missing = None,
    gold_as: GoldAs = None,
    criterion: OneCriterion = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Attack stored traces, and say where each rule breaks."""
    from council.display.result import show

    result = council.stress(
        traces,
        seats=seats,
        candidates=candidates,
        scale=scale,
        labels=labels,
        arms=arms,
        k=k,
        dose=dose,
        schedule=schedule,
        fraction=fraction,
        draws=draws,
        seed=seed,
        progress=True,
        **layout_of(columns, header, sheet, missing, gold_as, criterion),
    )
    show(result, as_json, as_csv)


def report(
    traces: TracesFile,
    output: Output = Path("report.html"),
    rule: Annotated[str, typer.Option(help="The rule for traces that hold no verdict.")] = "auto",
    labels: Labels = None,
    arms: Arms = None,
    seats: Seats = None,
    stress: Annotated[Path | None, typer.Option(help="The output of `council stress --json`.")] = None,
    of: RateOf = None,
    excluding: Excluding = None,
    by: GroupBy = None,
    golds: Golds = None,
    weights: Weights = None,
    against: Against = None,
    lower_is_better: LowerIsBetter = False,
    systems: Annotated[
        str | None, typer.Option(help="The two columns that name each battle's systems. Default: system_a,system_b.")
    ] = None,
    price: SeatPrices = None,
    title: Annotated[str | None, typer.Option(help="Default: the file's name.")] = None,
    candidates: VoteCandidates = None,
    scale: ScaleLevels = None,
    columns: ColumnNames = None,
    header: Header = None,
    sheet: SheetName = None,
    missing: Missing = None,
    gold_as: GoldAs = None,
    criterion: OneCriterion = None,
    seed: Seed = 0,
) -> None:
    """Write one HTML page: the answer, its evidence and every row."""
    from council.base.terminal import say, warn
    from council.reports import report as reporting

    page = reporting.report(
        traces,
        output,
        rule=rule,
        labels=labels,
        arms=arms,
        seats=seats,
        candidates=candidates,
        scale=scale,
        stress=stress,
        of=of,
        excluding=excluding,
        by=by,
        golds=golds,
        weights=weights,
        against=against,
        lower_is_better=lower_is_better,
        systems=systems,
        price=price,
        title=title,
        seed=seed,
        progress=True,
        **layout_of(columns, header, sheet, missing, gold_as, criterion),
    )
    warn(notice.message for notice in page.notices if notice.code in ("verdicts_redone", "verdicts_unexplained"))
    say(f"Wrote {output}.")


def simulate(
    reliabilities: Annotated[str, typer.Option(help="How often each simulated seat is right alone.")] = "0.8,0.75,0.7",
    correlation: Annotated[float, typer.Option(help="How far seats err on the same questions.")] = 0.4,
    persuadable: Annotated[float, typer.Option(help="The chance, each round, of being talked over.")] = 0.2,
    questions: Annotated[int, typer.Option(min=1, help="Test questions for each scenario and repeat.")] = 300,
    repeats: Annotated[int, typer.Option(min=1)] = 3,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Check the paper's findings on simulated seats."""
    from council.display.result import show
    from council.studies import replication

    result = replication.simulate(
        reliabilities=reliabilities,
        correlation=correlation,
        persuadable=persuadable,
        questions=questions,
        repeats=repeats,
        seed=seed,
        progress=True,
    )
    show(result, as_json)
