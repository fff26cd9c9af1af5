"""Inspect's `.eval` logs, which only Inspect's own reader can be relied on to open."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from council.base.errors import CouncilError, InputError
from council.files.tables.rows import Table, TableRow
from council.files.tables.unpacked_size import require_a_small_archive
from council.files.text import AnyPath


def inspect_table(path: AnyPath) -> Table:
    """A log as a table with a row for each sample."""
    if not find_spec("inspect_ai"):
        raise CouncilError(f"{path} is a log of Inspect's, and needs its reader: pip install inspect-ai")
    logs = import_module("inspect_ai.log")
    try:
        require_a_small_archive(path)
        log = logs.read_eval_log(str(path), resolve_attachments=True, format="eval")
    except InputError:
        raise
    except Exception as error:  # Its reader doesn't say what it raises.
        raise InputError(f"{path} is not an Inspect log that can be read: {error!s:.200}") from None
    samples = enumerate(log.samples or (), start=1)
    rows = [TableRow(f"{path}, sample", number, _cells_of(sample)) for number, sample in samples]
    return Table(str(path), lambda: rows)


def _cells_of(sample: Any) -> dict[str, Any]:
    """A sample's fields, less its transcript, and less those that it leaves empty."""
    cells = sample.model_dump(mode="json", include={"id", "epoch", "input", "choices", "target", "metadata"})
    cells["output"] = sample.output.completion
    cells["scores"] = {scorer: score.value for scorer, score in (sample.scores or {}).items()}
    return {name: value for name, value in cells.items() if value not in (None, "", {})}
