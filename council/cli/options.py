"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[Path, typer.Argument(metavar="CONFIG", help="The council's YAML file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="FIELD=NAME", help="Read a field from a column of another name. Repeatable."),
]


def column_map(pairs: list[str] | None) -> dict[str, str]:
    if any("=" not in pair for pair in pairs or ()):
        raise typer.BadParameter("write it as FIELD=NAME, such as gold=label", param_hint="--column")
    return {field.strip().lower(): name for field, name in (pair.split("=", 1) for pair in pairs or ())}


def listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
