"""Data frames and Parquet files. narwhals knows pandas, polars and Arrow alike."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel

from council.base.cells import cell_text
from council.base.errors import CouncilError, InputError
from council.base.extras import require_extra
from council.files.tables.rows import Table, TableRow
from council.files.tables.unpacked_size import require_a_small_parquet
from council.files.text import AnyPath

_ROWS_AT_ONCE = 1000
_EXACT_IN_A_FLOAT = 2**53
_PANDAS_INDEX = "__index_level_0__"


class Frame(Protocol):
    """Any data frame, known by its `columns`."""

    @property
    def columns(self) -> Any: ...


def _whole(source: Any) -> Any:
    """A data frame as one of narwhals', or None if the source is not one."""
    if not hasattr(source, "columns"):
        return None
    import narwhals

    try:
        frame = narwhals.from_native(source.reset_index() if _index_columns(source) else source, pass_through=True)
    except ValueError as error:
        raise InputError(f"the data frame can't be read: {' '.join(str(error).split()):.200}") from None
    return frame.lazy().collect() if isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame) else None


def _index_columns(source: Any) -> list[Any]:
    """The levels of a pandas index that are read as columns: all of them, if any has a name that no column has."""
    names = getattr(getattr(source, "index", 0), "names", ())
    return list(names) if any(name and name not in source.columns for name in names) else []


def frame_table(source: Any) -> Table | None:
    """A data frame as a table, or None if the source is not one."""
    whole = _whole(source)
    if whole is None:
        return None
    import narwhals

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
    if isinstance(value, BaseModel):  # Such as a message that an SDK returned.
        value = value.model_dump(exclude_none=True)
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
            ranges = _named_ranges(file)
            for batch in file.iter_batches(_ROWS_AT_ONCE):
                for stored in batch.to_pylist(maps_as_pydicts="lossy"):
                    cells = {name: values[number] for name, values in ranges.items()} | stored
                    number += 1
                    # A pandas index with no name, which in a CSV would be a first column with none.
                    if _PANDAS_INDEX in cells:
                        cells = {"": cells.pop(_PANDAS_INDEX), **cells}
                    yield TableRow(f"{path}, row", number, cells)

    with reading():
        require_a_small_parquet(path)
    table = Table(str(path), rows)
    return Table(str(path), rows, list(table.first.cells))


def _named_ranges(file: Any) -> dict[str, range]:
    """A named pandas index of evenly spaced numbers, which a Parquet file describes and doesn't store."""
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
    named = [index for index in indexes if isinstance(index, dict) and index.get("name")]
    ranges = {str(index["name"]): range(index["start"], index["stop"], index["step"]) for index in named}
    # A file that was cut from another may still have the description of the whole.
    return {name: values for name, values in ranges.items() if len(values) == file.metadata.num_rows}


def write_parquet(path: Path, columns: Mapping[str, Sequence[Any]]) -> None:
    arrow, parquet = _pyarrow()

    def array(values: Sequence[Any]) -> Any:
        try:
            # Arrow tries only signed numbers by itself.
            is_unsigned = (
                all(x is None or type(x) is int for x in values) and max(filter(None, values), default=0) >= 2**63
            )
            typed = arrow.array(values, arrow.uint64() if is_unsigned else None)
            # Parquet has no way to store a mapping with no fields.
            if "struct<>" not in str(typed.type):
                return typed
        except (arrow.ArrowException, OverflowError, UnicodeError, TypeError):
            pass
        return arrow.array(_as_texts(values))

    parquet.write_table(arrow.table({name: array(values) for name, values in columns.items()}), path)


def make_frame(columns: Mapping[str, Sequence[Any]], like: Any) -> Any:
    """A data frame: polars if `like` is polars or there is no pandas, and otherwise pandas.

    Columns that came from the frame `like` and have not changed keep their types, and its index is kept.
    """
    library = type(like).__module__.partition(".")[0]
    given = _unchanged(columns, like) if library in ("pandas", "polars") else {}
    if library != "polars" and find_spec("pandas"):
        return _pandas_frame(columns, given, like if library == "pandas" else None)
    if not find_spec("polars"):
        raise CouncilError("a data frame needs pandas or polars: pip install pandas")
    polars = import_module("polars")

    def series(name: str, values: Sequence[Any]) -> Any:
        try:
            return polars.Series(name, values)
        except (TypeError, OverflowError, polars.exceptions.PolarsError):
            return polars.Series(name, _as_texts(values))

    return polars.DataFrame([given[x].alias(x) if x in given else series(x, values) for x, values in columns.items()])


def _unchanged(columns: Mapping[str, Sequence[Any]], like: Any) -> dict[str, Any]:
    """The frame's own series for each of the first `columns` that holds just what its column in that place does."""
    whole = _whole(like)
    if whole is None:
        return {}
    pairs = zip(columns.items(), whole.iter_columns(), strict=False)
    return {name: own.to_native() for (name, values), own in pairs if list(map(plain, own.to_list())) == list(values)}


def _pandas_frame(columns: Mapping[str, Sequence[Any]], given: Mapping[str, Any], like: Any) -> Any:
    pandas = import_module("pandas")

    def series(name: str, values: Sequence[Any]) -> Any:
        if name in given:
            return given[name].reset_index(drop=True)
        # Beside a gap, pandas would make floats of whole numbers.
        would_round = any(type(value) is int and abs(value) > _EXACT_IN_A_FLOAT for value in values) and None in values
        return pandas.Series(values, dtype=object) if would_round else values

    frame = pandas.DataFrame({name: series(name, values) for name, values in columns.items()})
    # Votes with a row each have been gathered into fewer rows, which the index says nothing of.
    if like is None or len(like) != len(frame):
        return frame
    levels = list(columns)[: len(_index_columns(like))]
    return frame.drop(columns=[name for name in levels if name in given]).set_axis(like.index)


def _as_texts(values: Sequence[Any]) -> list[str | None]:
    """The values as text, for a column whose values are of several types."""
    return [cell_text(value).encode(errors="backslashreplace").decode() or None for value in values]


def require_parquet() -> None:
    require_extra("parquet", "Parquet", "pyarrow")


def _pyarrow() -> tuple[Any, Any]:
    require_parquet()
    return import_module("pyarrow"), import_module("pyarrow.parquet")
