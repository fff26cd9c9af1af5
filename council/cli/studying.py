"""The commands that study stored traces and recorded votes."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import council
from council.cli.options import (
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
    arm_specs,
    class_values,
    layout_of,
    levels_of,
    listed,
    numbers,
    one_rule,
    prices_of,
)


def compare(
    traces: TracesFile,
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
    from council.api import Council
    from council.cli.comparison_view import comparison_view
    from council.cli.terminal import show

    comparison = council.compare(
        traces,
        seats=listed(seats),
        candidates=listed(candidates),
        scale=levels_of(scale),
        labels=labels,
        arms=arm_specs(arms),
        draws=draws,
        seed=seed,
        baseline=baseline,
        cluster=cluster,
        isotonic=isotonic,
        ablations=listed(ablate) or (),
        prices=prices_of(price),
        council=Council.from_yaml(config) if config else None,
        progress=True,
        golds=golds,
        costs=class_values(costs, "--costs"),
        base_rate=class_values(base_rate, "--base-rate"),
        **layout_of(columns, header, sheet, missing, gold_as, criterion),
    )
    show(comparison, comparison_view, as_json, as_csv)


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

    from council.cli.selection_view import show_selection

    with Console(stderr=True).status("trying councils"):
        selection = council.select(
            votes,
            prices=prices_of(price),
            labels=labels,
            seed=seed,
            seats=listed(seats),
            candidates=listed(candidates),
            scale=levels_of(scale),
            golds=golds,
            costs=class_values(costs, "--costs"),
            base_rate=class_values(base_rate, "--base-rate"),
            **layout_of(columns, header, sheet, missing, gold_as, criterion),
        )
    show_selection(selection, as_json)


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
    from council.cli.stress_view import stress_view
    from council.cli.terminal import show

    result = council.stress(
        traces,
        seats=listed(seats),
        candidates=listed(candidates),
        scale=levels_of(scale),
        labels=labels,
        arms=arm_specs(arms),
        k=None if k is None else numbers(k, int, "--k"),
        doses=numbers(dose, float, "--dose"),
        schedules=listed(schedule) or (),
        fractions=numbers(fraction, float, "--fraction"),
        draws=draws,
        seed=seed,
        progress=True,
        **layout_of(columns, header, sheet, missing, gold_as, criterion),
    )
    show(result, stress_view, as_json, as_csv)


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
    """Write one HTML file that works offline."""
    from council.base.errors import InputError
    from council.cli.terminal import warn
    from council.files.documents import read_document
    from council.reports import report as reporting
    from council.studies.stress import Stress

    if output.resolve() == traces.resolve():
        raise InputError(f"the report would overwrite {traces}")
    page = reporting.report(
        traces,
        rule=one_rule(rule),
        labels=labels,
        arms=arm_specs(arms),
        seats=listed(seats),
        candidates=listed(candidates),
        scale=levels_of(scale),
        stress=read_document(stress, Stress.model_validate) if stress else None,
        of=of,
        excluding=excluding,
        by=by,
        golds=golds,
        prices=prices_of(price),
        title=title,
        seed=seed,
        progress=True,
        **layout_of(columns, header, sheet, missing, gold_as, criterion),
    )
    page.save(output)
    warn(notice.message for notice in page.notices if notice.code in ("verdicts_redone", "verdicts_unexplained"))
    print(f"Wrote {output}.")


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
    from functools import partial

    from council.cli.simulation_view import replication_view
    from council.cli.terminal import console, print_json
    from council.studies.replication import replicate
    from council.studies.simulator import Simulator

    rates = numbers(reliabilities, float, "--reliabilities")
    simulator = partial(Simulator, rates, correlation=correlation, persuadable=persuadable)
    result = replicate(simulator, questions, repeats, seed, progress=True)
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        console().print(replication_view(result))
