"""The values of flags, such as `a,b` or `fail=5`. The keywords take them too, and pass any other value through."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from council.base.errors import InputError

T = TypeVar("T")
N = TypeVar("N", int, float)

#: A number for each name: a mapping, `"fail=5,spam=2"`, or a list of such texts.
NamedNumbers = Mapping[Any, float] | str | Iterable[str]

# "1..5" or "1-5", with its ends as its groups.
_RANGE = re.compile(r"\s*(-?\d{1,4})\s*(?:\.\.|-)\s*(-?\d{1,4})\s*")


class FlagError(InputError):
    """A flag's or a keyword's value that is not written as it should be."""


def listed(given: T | str) -> T | list[str]:
    """The items of `a,b`."""
    return [item.strip() for item in given.split(",") if item.strip()] if isinstance(given, str) else given


def repeated(given: str | Iterable[str] | None) -> list[str]:
    """The values of a flag that may be repeated, and so may be one text or several."""
    return [given] if isinstance(given, str) else list(map(str, given or ()))


def levels(given: object) -> object:
    """The levels of `1..5` or `bad,ok,good`."""
    if isinstance(given, str) and (ends := _RANGE.fullmatch(given)):
        low, high = sorted(map(int, ends.groups()))
        return list(map(str, range(low, high + 1)))
    return listed(given)


def numbers(given: str | N | Iterable[N], kind: type[N], flag: str) -> list[N]:
    if not isinstance(given, str):
        return list(given) if isinstance(given, Iterable) else [given]
    try:
        return list(map(kind, listed(given)))
    except ValueError:
        raise FlagError(f"{flag}: give numbers, separated by commas") from None


def named_numbers(given: NamedNumbers | None, flag: str, key: str = "CLASS") -> Mapping[Any, float] | None:
    if given is None or isinstance(given, Mapping):
        return given
    try:
        pairs = (pair.rsplit("=", 1) for text in repeated(given) for pair in listed(text))
        return {name: float(value) for name, value in pairs}
    except ValueError:
        raise FlagError(f"{flag}: write each as {key}=NUMBER") from None


def named_columns(given: Mapping[str, Any] | str | Iterable[str] | None) -> Mapping[str, Any]:
    """For each field, the columns that `FIELD=NAME` gives it."""
    if isinstance(given, Mapping):
        return given
    names: dict[str, list[str]] = {}
    for pair in repeated(given):
        if "=" not in pair:
            raise FlagError("--column: write it as FIELD=NAME, such as gold=label")
        field, name = pair.split("=", 1)
        names.setdefault(field.strip().lower(), []).append(name)
    return names


def one_rule(text: str) -> str:
    rules = listed(text)
    if len(rules) != 1:
        raise FlagError("--rule: give one rule; `council compare` scores several, and + joins the columns of `by`")
    return rules[0]


def either(flag: str, given: Any, under_its_other_name: Any, default: object = None) -> Any:
    """The value of a keyword that has two names: its flag's, and another whose default is `default`."""
    if given is not None and under_its_other_name is not default:
        raise FlagError(f"`{flag}` is given under both of its names; give one")
    return under_its_other_name if given is None else given
