"""Data frames as rows, through narwhals, which knows pandas, polars and Arrow alike."""

import math
from collections.abc import Iterator
from typing import Any, Protocol


class Frame(Protocol):
    @property
    def columns(self) -> Any: ...


def frame_rows(source: object) -> Iterator[dict[str, Any]] | None:
    """The rows of a data frame, with None for what is missing. None if it is not one."""
    if not hasattr(source, "columns"):
        return None
    import narwhals

    frame = narwhals.from_native(source, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame):
        return None
    table = frame.lazy().collect()
    gaps = table.select(narwhals.all().is_null()).iter_rows()
    return (
        {str(name): None if missing else _plain(value) for (name, value), missing in zip(row.items(), gap, strict=True)}
        for row, gap in zip(table.iter_rows(named=True), gaps, strict=True)
    )


def _plain(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return None
    return value.tolist() if hasattr(value, "tolist") else value
