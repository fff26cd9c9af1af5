"""Checking the settings that a protocol or an aggregator is built with."""

import difflib
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import ParamSpec, TypeVar

from pydantic import ConfigDict, ValidationError, validate_call

from council.base.errors import InputError, explain

P = ParamSpec("P")
T = TypeVar("T")

_MOST_LISTED = 20


def nearest(word: str, valid: Iterable[str]) -> str:
    """A hint that names the valid word most like `word`, or lists them if none is near."""
    by_key = {name.casefold(): name for name in valid}
    if match := difflib.get_close_matches(word.casefold(), by_key, n=1, cutoff=0.65):
        return f"did you mean {by_key[match[0]]!r}?"
    if not by_key:
        return "none is accepted here"
    names = sorted(by_key.values())
    more = ", ..." if len(names) > _MOST_LISTED else ""
    return f"the choices are {', '.join(names[:_MOST_LISTED]):.400}{more}"


def checked(constructor: Callable[P, None]) -> Callable[P, None]:
    """Validate a constructor's arguments against its annotations, and fail with an `InputError`."""
    validated = validate_call(config=ConfigDict(allow_inf_nan=False))(constructor)

    @functools.wraps(constructor)
    def construct(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            validated(*args, **kwargs)
        except ValidationError as error:
            raise InputError(explain(error)) from None

    return construct


def build(name: str, factory: Callable[..., T], settings: Mapping[str, object]) -> T:
    """Call `factory`, after naming any setting that it doesn't take."""
    parameters = inspect.signature(factory).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in settings:
            if key not in parameters:
                raise InputError(f"{name} has no setting {key!r}; {nearest(key, parameters)}")
    return factory(**settings)
