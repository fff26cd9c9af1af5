"""The errors this package raises on purpose."""

from pydantic import ValidationError


class CouncilError(Exception):
    """A failure whose message names its cause in one line."""


class InputError(CouncilError, ValueError):
    """A file, setting or argument that can't be used as it is."""


def explain(error: ValidationError) -> str:
    """The first problem that pydantic found, as one line."""
    problem = error.errors(include_url=False)[0]
    message = problem["msg"].removeprefix("Value error, ")
    field = ".".join(str(part) for part in problem["loc"])
    return f"{field}: {message}" if field else message
