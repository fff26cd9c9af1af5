"""The commands that set up a council and ask it questions."""

from importlib.resources import files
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
    SheetName,
    layout_of,
)


def demo() -> None:
    """Watch three tiny local models debate, and see two liars found out. Needs no key."""
    from council.cli.tour import tour

    tour()


def init(
    path: Annotated[Path, typer.Argument(metavar="[PATH]", help="Where to write.")] = Path("council.yaml"),
) -> None:
    """Write a starter council.yaml, for your models and your rubric."""
    from council.base.errors import InputError

    if path.exists():
        raise InputError(f"{path} already exists; give another path")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(files("council.config").joinpath("starter.yaml").read_bytes())
    print(f"Wrote {path}. Choose your models in it, then run: council check {path}")


def check(config: Config, as_json: AsJson = False) -> None:
    """Try each model with one call, and name what is wrong, such as a missing key."""
    from council.api import Council
    from council.display.result import show

    show(Council.from_yaml(config).check(), as_json)


def ask(
    config: Config,
    question: Annotated[str, typer.Argument(metavar="QUESTION")],
    candidates: Annotated[
        str | None, typer.Option(help="Comma-separated. Without them, the seats' answers are used.")
    ] = None,
    context: Annotated[str | None, typer.Option(help="Background that the seats should read.")] = None,
    gold: Annotated[str | None, typer.Option(help="The right answer. Only a stealth adversary is told it.")] = None,
    criterion: OneCriterion = None,
    as_json: AsJson = False,
) -> None:
    """Answer one question, with a confidence."""
    from rich.console import Console

    from council.api import Council
    from council.display.result import Result, show

    council = Council.from_yaml(config)
    result: Result
    with Console(stderr=True).status("deliberating"):
        if council.config.criteria and not (criterion or candidates or gold):
            result = council.grade(question, context=context)
        else:
            result = council.deliberate(question, candidates, context=context, criterion=criterion, gold=gold)
    show(result, as_json)


def calibrate(
    config: Config,
    labelled: Annotated[
        Path,
        typer.Argument(metavar="LABELLED", help="A table of questions with golds, or of the seats' earlier votes."),
    ],
    fresh: Annotated[bool, typer.Option("--fresh", help="Ask the seats again, whatever is kept or cached.")] = False,
    budget: Budget = None,
    dry_run: DryRun = False,
    columns: ColumnNames = None,
    header: Header = None,
    sheet: SheetName = None,
    missing: Missing = None,
    gold_as: GoldAs = None,
    criterion: OneCriterion = None,
    as_json: AsJson = False,
) -> None:
    """Learn from labels how far to trust each model, and save that fit for new questions."""
    from council.api import Council
    from council.base.terminal import print_json, warn
    from council.display.result import show

    council = Council.from_yaml(config)
    layout = layout_of(columns, header, sheet, missing, gold_as, criterion)
    if dry_run:
        show(council.estimate(labelled, command="calibrate", fresh=fresh, **layout), as_json)
        return
    fit = council.calibrate(labelled, fresh=fresh, budget=budget, progress=True, **layout)
    if as_json:
        status = council.status(criterion=criterion)
        print_json(status.model_dump(mode="json") | fit.model_dump(mode="json", include={"notices", "warnings"}))
        warn(fit.warnings)
    else:
        show(fit, as_json)
