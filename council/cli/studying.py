"""The commands that study stored traces and recorded votes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from council.cli.options import (
    Arms,
    AsCsv,
    AsJson,
    Columns,
    Draws,
    Seats,
    Seed,
    TracesFile,
    VoteCandidates,
    arm_specs,
    column_map,
    listed,
)

if TYPE_CHECKING:
    from council.protocols.trace import Trace


def _read(path: Path, columns: list[str] | None, candidates: str | None, seats: str | None) -> "list[Trace]":
    from council.files.traces import read_traces

    return read_traces(path, columns=column_map(columns), candidates=listed(candidates), seats=listed(seats))


def compare(
    traces: TracesFile,
    labels: Annotated[
        int | None, typer.Option(min=1, help="Fit on this many and test on the rest. Default: 5-fold.")
    ] = None,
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
    config: Annotated[Path | None, typer.Option(help="A council, whose models serve the arms that call one.")] = None,
    candidates: VoteCandidates = None,
    columns: Columns = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Score decision rules side by side on the same traces."""
    from council import studies
    from council.api import Council
    from council.cli.comparison_view import comparison_view
    from council.cli.terminal import show

    comparison = studies.compare(
        _read(traces, columns, candidates, seats),
        labels=labels,
        arms=arm_specs(arms),
        draws=draws,
        seed=seed,
        baseline=baseline,
        cluster=cluster,
        isotonic=isotonic,
        ablations=listed(ablate) or (),
        council=Council.from_yaml(config) if config else None,
        progress=True,
    )
    show(comparison, comparison_view, as_json, as_csv)
