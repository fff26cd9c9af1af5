"""Data frames and Parquet files. narwhals knows pandas, polars and Arrow alike."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

from council.base.cells import cell_text
from council.base.errors import CouncilError, InputError
from council.base.extras import require_extra
from council.files.tables.rows import Table, TableRow
from council.files.tables.unpacked_size import require_a_small_parquet
from council.files.text import AnyPath

_ROWS_AT_ONCE = 1000
_PANDAS_INDEX = "__index_level_0__"


class Frame(Protocol):
    """Any data frame, known by its `columns`."""

    @property
    def columns(self) -> Any: ...


def frame_table(source: Any) -> Table | None:
    """A data frame as a table, or None if the source is not one."""
    if not hasattr(source, "columns"):
        return None
    import narwhals

    try:
        # A pandas index that has a name is one of the user's columns.
        if any(name and name not in source.columns for name in getattr(getattr(source, "index", 0), "names", ())):
            source = source.reset_index()
        frame = narwhals.from_native(source, pass_through=True)
    except ValueError as error:
        raise InputError(f"the data frame can't be read: {' '.join(str(error).split()):.200}") from None
    if not isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame):
        return None
    whole = frame.lazy().collect()
    names = [str(name).strip() for name in whole.columns]

    def rows() -> Iterator[TableRow]:
        gaps = whole.select(narwhals.all().is_null()).iter_rows()
        for number, (cells, empty) in enumerate(zip(whole.iter_rows(), gaps, strict=True), start=1):
            values = (None if missing else plain(cell) for cell, missing in zip(cells, empty, strict=True))
            yield TableRow("row", number, dict(zip(names, values, strict=True)))

    return Table("the data frame", rows, names)


def plain(value: Any) -> Any:
    """Python's own types in place of numpy's, and None in place of NaN and pandas' other gaps."""
    if isinstance(value, str):
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    is_a_gap = type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and value != value)
    return None if is_a_gap else value


def parquet_table(path: AnyPath) -> Table:
    arrow, parquet = _pyarrow()

    @contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (arrow.ArrowException, OSError, ValueError) as error:
            raise InputError(f"{path} is not a Parquet file that can be read: {error}") from None

    def rows() -> Iterator[TableRow]:
        number = 0
        with reading(), parquet.ParquetFile(path) as file:
            for batch in file.iter_batches(_ROWS_AT_ONCE):
                for cells in batch.to_pylist(maps_as_pydicts="lossy"):
                    number += 1
                    # A pandas index with no name, which in a CSV would be a first column with none.
                    if _PANDAS_INDEX in cells:
                        cells = {"": cells.pop(_PANDAS_INDEX), **cells}
                    yield TableRow(f"{path}, row", number, cells)

    with reading():
        require_a_small_parquet(path)
    table = Table(str(path), rows)
    return Table(str(path), rows, list(table.first.cells))


def write_parquet(path: Path, columns: Mapping[str, Sequence[Any]]) -> None:
    arrow, parquet = _pyarrow()

    def array(values: Sequence[Any]) -> Any:
        try:
            typed = arrow.array(values)
            # Parquet has no way to store a mapping with no fields.
            if "struct<>" not in str(typed.type):
                return typed
        except (arrow.ArrowException, OverflowError, UnicodeError, TypeError):
            pass
        return arrow.array(_as_texts(values))

    parquet.write_table(arrow.table({name: array(values) for name, values in columns.items()}), path)


def make_frame(columns: Mapping[str, Sequence[Any]], like: Any) -> Any:
    """A data frame: polars if `like` is polars or there is no pandas, else pandas with any index of `like`."""
    library = type(like).__module__.partition(".")[0]
    if library != "polars" and find_spec("pandas"):
        frame = import_module("pandas").DataFrame(columns)
        # An index that has a name is among the columns already.
        if library == "pandas" and len(like) == len(frame) and not any(like.index.names):
            frame.index = like.index
        return frame
    if not find_spec("polars"):
        raise CouncilError("a data frame needs pandas or polars: pip install pandas")
    polars = import_module("polars")

    def series(name: str, values: Sequence[Any]) -> Any:
        try:
            return polars.Series(name, values)
        except (TypeError, OverflowError, polars.exceptions.PolarsError):
            return polars.Series(name, _as_texts(values))

    return polars.DataFrame([series(name, values) for name, values in columns.items()])


def _as_texts(values: Sequence[Any]) -> list[str | None]:
    """The values as text, for a column whose values are of several types."""
    return [cell_text(value).encode(errors="backslashreplace").decode() or None for value in values]


def require_parquet() -> None:
    require_extra("parquet", "Parquet", "pyarrow")


def _pyarrow() -> tuple[Any, Any]:
    require_parquet()
    return import_module("pyarrow"), import_module("pyarrow.parquet")
