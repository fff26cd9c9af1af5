"""Files of traces: JSONL, one question a line."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from council.files.rows import read_rows
from council.files.text import AnyPath, replacing
from council.protocols.trace import TRACE_FORMAT, Trace


def require_format(found: Any, newest: int, what: str) -> None:
    if type(found) is not int or found < 1:
        raise ValueError(f"this is not a {what}: its `format` is {found!r:.40}")
    if found > newest:
        raise ValueError(f"this {what} has format {found}, and this version reads up to {newest}; upgrade bda-council")


def trace_line(trace: Trace) -> str:
    return trace.model_dump_json(exclude_none=True) + "\n"


def read_traces(path: AnyPath) -> list[Trace]:
    traces = []
    for row in read_rows(path):
        with row.blamed():
            require_format(row.fields.get("format"), TRACE_FORMAT, "trace")
            traces.append(Trace.model_validate(row.fields))
    return traces


def write_traces(path: AnyPath, traces: Iterable[Trace]) -> None:
    """Save traces as JSONL, replacing the file."""
    with replacing(Path(path)) as file:
        file.writelines(map(trace_line, traces))
