"""`council experiment`."""

from pathlib import Path
from typing import Annotated

import typer

import council
from council.cli.options import AsJson, Budget, OnRay, RayAddress, RetryFailed, cluster_of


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
