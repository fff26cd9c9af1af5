"""The errors this package raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError


class CouncilError(Exception):
    """The base of every error that this package raises on purpose. Its message names the cause in one line."""


class InputError(CouncilError, ValueError):
    """A file, setting or argument that can't be used as it is. It is also a `ValueError`.

    For a fault in a file, the message begins with the file's name and, where there is one, the line.
    """


class WriteError(CouncilError):
    """A file that can't be written. `cause` says why, without the path."""

    def __init__(self, path: object, cause: str | None) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"can't write {self.path}: {self.cause}"


def explain(error: ValidationError) -> str:
    """The first problem that pydantic found, as one line."""
    problem = error.errors(include_url=False)[0]
    message = problem["msg"].removeprefix("Value error, ")
    field = ".".join(str(part) for part in problem["loc"])
    return f"{field}: {message}" if field else message


@contextmanager
def blamed(place: str) -> Iterator[None]:
    """Prefix any `ValueError` with the place that it is about, and raise it as an `InputError`."""
    try:
        yield
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}") from None
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
