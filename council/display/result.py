"""The base of every result that a user is given."""

from collections.abc import Iterable, Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, ClassVar, Self, cast

from pydantic import BaseModel
from rich.console import RenderableType

from council.base.errors import CouncilError
from council.base.terminal import as_text, console, plain, print_json, say, warn
from council.display.notebook import as_html
from council.files.tables.frames import make_frame

Record = Mapping[str, Any]

_LONGEST_IN_A_REPR = 60


class Result:
    """A result that prints as its command does, displays in a notebook, and converts to a data frame.

    A subclass names its view, and gives its `_records`. List this class before any pydantic base.
    """

    #: The function that draws it, as `module:name`. It is named and not imported, since it imports the result.
    __view__: ClassVar[str]

    def to_frame(self) -> Any:
        """Its main table as a data frame, with each interval in two columns. It needs pandas, or else polars."""
        return frame_of(self._records())

    def _records(self) -> Iterable[Record]:
        """The rows of its frame. They may hold intervals and other records."""
        raise NotImplementedError

    def _warnings(self) -> Sequence[str]:
        return getattr(self, "warnings", ())

    def _json(self) -> Any:
        return cast(BaseModel, self).model_dump(mode="json")

    def _failure(self) -> str | None:
        """Why its command fails after showing it, if it does."""
        return None

    def _remarks(self) -> list[str]:
        """What its command says on stderr."""
        failure = self._failure()
        return [*(f"warning: {warning}" for warning in self._warnings()), *([f"error: {failure}"] if failure else [])]

    @property
    def _facts(self) -> dict[str, Any]:
        return dict(vars(self).get("_view_keywords", {}))

    def _shown_with(self, **facts: Any) -> Self:
        """Give its view more keywords, such as where it was saved. They are no part of its JSON, nor of `==`."""
        vars(self)["_view_keywords"] = facts
        return self

    def __rich__(self) -> RenderableType:
        return cast(RenderableType, resolve_name(self.__view__)(self, **self._facts))

    def __str__(self) -> str:
        return "\n".join([as_text(self), *map(plain, self._remarks())])

    def _repr_html_(self) -> str:
        return as_html(self.__rich__(), self._remarks())

    def __repr__(self) -> str:
        given = sorted(cast(BaseModel, self).__repr_args__(), key=lambda field: field[0] == "warnings")
        texts = ((name, repr(value)) for name, value in given if value not in (None, [], {}))
        fields = (f"{name}={text if len(text) <= _LONGEST_IN_A_REPR else '...'}" for name, text in texts)
        return f"{type(self).__name__}({', '.join(fields)})"


def show(result: Any, as_json: bool, as_csv: bool = False) -> None:
    """Print a command's `Result` in the form asked for, with its warnings on stderr, and fail if it failed."""
    if as_json:
        print_json(result._json())
    elif as_csv:
        say(result.to_csv(), end="")
    else:
        console().print(result, crop=False)
    warn(result._warnings())
    if failure := result._failure():
        raise CouncilError(failure)


def frame_of(records: Iterable[Record]) -> Any:
    rows = list(map(flat, records))
    names = dict.fromkeys(name for row in rows for name in row)
    return make_frame({name: [row.get(name) for row in rows] for name in names}, like=None)


def flat(record: Record | BaseModel, prefix: str = "") -> dict[str, Any]:
    """A record with one value under each key. `brier_interval` becomes `brier_low` and `brier_high`."""
    row: dict[str, Any] = {}
    for key, value in dict(record).items():
        if key.endswith("interval"):
            stem = prefix + key.removesuffix("interval")
            row[f"{stem}low"], row[f"{stem}high"] = value or (None, None)
        elif isinstance(value, Mapping | BaseModel):
            row |= flat(value, f"{prefix}{key}_")
        else:
            row[prefix + key] = ", ".join(value) if isinstance(value, list | tuple) else value
    return row


def fields_of(record: BaseModel, names: str) -> dict[str, Any]:
    """Those of a record's fields that `names` lists, with spaces between them."""
    return {name: getattr(record, name) for name in names.split()}
