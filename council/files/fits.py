"""The fit: what calibration learned, from which council, on which examples."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from council.base.frozen import Frozen
from council.files.rows import of_known_format, read_document
from council.files.text import replacing
from council.protocols.records import Setup
from council.protocols.trace import Trace

FIT_FORMAT = 1


class Fit(Frozen):
    """`examples` are the labelled traces, kept so that another rule can be fitted without a model call."""

    format: Literal[1] = 1
    #: A fingerprint of the traces that it was fitted on.
    id: str = ""
    aggregator: str
    settings: dict[str, Any] | None = None
    setup: Setup | None = None
    #: For each seat, the names under which its server answered.
    served_by: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    state: dict[str, Any] | None = None
    examples: tuple[Trace, ...] = Field(repr=False)


def read_fit(path: Path) -> Fit:
    return read_document(path, lambda fields: Fit.model_validate(of_known_format(fields, FIT_FORMAT, "fit")))


def write_fit(path: Path, fit: Fit) -> None:
    with replacing(path) as file:
        file.write(fit.model_dump_json(indent=1, exclude_none=True) + "\n")


def beside_fit(fit: Path, ending: str) -> Path:
    """council.fit.json has council.traces.jsonl and council.memory.sqlite beside it."""
    return fit.with_name(f"{fit.name.removesuffix('.json').removesuffix('.fit')}.{ending}")
