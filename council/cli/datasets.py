"""`council dataset`."""

from pathlib import Path
from typing import Annotated

import typer

from council.cli.options import Output, Seed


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
