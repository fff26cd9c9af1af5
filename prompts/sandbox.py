"""The Jinja sandbox of every template that a user writes. It bounds the work of rendering one."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from types import GeneratorType
from typing import Any

from jinja2 import StrictUndefined, Template, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

#: A step is a turn of a loop, a call, or a value that is made. A large value takes more than one.
MAX_STEPS = 1_000_000
_BYTES_PER_STEP = 100
_TOO_MANY_STEPS = f"it takes more than {MAX_STEPS:,} steps; loop over less, or make less text"
#: Python shows no longer number either.
MAX_DIGITS = 4300
_LINE_SEPARATORS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
# Calls that add their width at each of these characters.
_WIDENED_AT = {"expandtabs": "\t", "indent": "\n", "tojson": ","}
# The "-8.2" of "%-8.2f", or the ">8" of "{0:>8}".
_FORMAT_SPEC = re.compile(r"%(?:\([^()]*\))?([-+ #\d.*]+)|\{[^{}:]*:([^}]*)")


@dataclass
class _Allowance:
    """The steps that are left to one rendering."""

    steps: int = MAX_STEPS


# It is unset while Jinja compiles. Spending then fails, so Jinja leaves a constant expression to the rendering.
_allowance: ContextVar[_Allowance] = ContextVar("allowance")


class Sandbox(ImmutableSandboxedEnvironment):
    """An environment whose templates count their steps. Compile them with `bounded`, and fill them with `render`."""

    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self, filters: Mapping[str, Callable[..., Any]], **options: Any) -> None:
        super().__init__(undefined=StrictUndefined, **options)
        every_filter: dict[str, Any] = {**self.filters, "tojson": _to_json, **filters}
        self.filters = {name: _counting(name, function) for name, function in every_filter.items()}
        self.filters |= {"counted": _counted, "each_counted": _each_counted}

    def bounded(self, tree: nodes.Template) -> Template:
        counting = _Counting().visit(tree)
        return self.from_string(counting.set_environment(self))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        # Jinja wraps a text's `format` in a function of its own.
        owner = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        _require_room(_size_made(getattr(function, "__name__", ""), owner, [*args, *kwargs.values()]))
        return _counted(super().call(context, function, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        # One such operation can outlast any allowance, so its size is worked out first.
        if operator == "**" and isinstance(left, int) and isinstance(right, int) and abs(left) > 1:
            _require_few_digits(min(right, sys.maxsize) * math.log10(abs(left)))
        if operator == "*":
            _spend(_size_of_repeats(left, right) + _size_of_repeats(right, left))
        if operator == "%":
            _require_room(_size_made("format", left, [right]))
        result = super().call_binop(context, operator, left, right)
        if isinstance(result, int):
            _require_few_digits(result.bit_length() * math.log10(2))
        return _counted(result)

    def concat(self, pieces: Iterable[str]) -> str:
        """Join what a template, a macro or a block puts out."""
        return "".join(map(_counted, pieces))


class _Counting(NodeTransformer):
    """Makes loops and `~` count their steps, since Jinja has no hook for them."""

    def visit_For(self, loop: nodes.For) -> nodes.Node:
        self.generic_visit(loop)
        loop.iter = filtered(loop.iter, "each_counted")
        return loop

    def visit_Concat(self, joined: nodes.Concat) -> nodes.Node:
        return filtered(self.generic_visit(joined), "counted")


def filtered(node: nodes.Node, name: str) -> nodes.Filter:
    """The expression `node | name`."""
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


def render(template: Template, values: Mapping[str, Any]) -> str:
    """The text of a sandbox's template, under a fresh allowance."""
    token = _allowance.set(_Allowance())
    try:
        return template.render(values)
    except MemoryError:
        # A call whose size can't be foreseen is counted only once it has returned.
        raise ValueError(_TOO_MANY_STEPS) from None
    finally:
        _allowance.reset(token)


def as_json(value: object, indent: int | None = None, sort_keys: bool = False) -> str:
    """JSON with its text as typed, but for Unicode's line separators, which a model may see as line breaks."""
    text = json.dumps(value, ensure_ascii=False, indent=indent, sort_keys=sort_keys)
    return text if text.isascii() else text.translate(_LINE_SEPARATORS)


def _to_json(value: object, indent: int | None = None) -> str:
    """Jinja's `tojson`, without the escapes that it adds for a web page."""
    return as_json(value, indent, sort_keys=True)


def _spend(size: int = 0) -> None:
    """Take a step, and more for a value of `size` bytes."""
    allowance = _allowance.get()
    allowance.steps -= 1 + size // _BYTES_PER_STEP
    if allowance.steps < 0:
        raise ValueError(_TOO_MANY_STEPS)


def _counted(value: Any) -> Any:
    _spend(sys.getsizeof(value))
    return _each_counted(value) if isinstance(value, GeneratorType) else value


def _each_counted(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        _spend()
        yield item


def _counting(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """A filter that counts its steps."""

    @wraps(function)
    def counting(*args: Any, **kwargs: Any) -> Any:
        _spend()
        # A filter may ask for its environment or context, which then comes first.
        value, *others = args[1:] if hasattr(function, "jinja_pass_arg") else args
        _require_room(_size_made(name, value, [*others, *kwargs.values()]))
        return _counted(function(*args, **kwargs))

    return counting


def _require_room(size: int) -> None:
    if size > _allowance.get().steps * _BYTES_PER_STEP:
        raise ValueError(_TOO_MANY_STEPS)


def _size_made(name: str, value: Any, arguments: list[Any]) -> int:
    """About how many bytes a method or filter would add to `value`, if it is one whose arguments can say any number."""
    widths = [len(x) if isinstance(x, str) else x for x in arguments if isinstance(x, str | int)]
    width = max(widths, default=0)
    if name in ("center", "ljust", "rjust", "zfill", "batch", "to_bytes"):
        return width
    if name in _WIDENED_AT:
        return width * (1 + str(value).count(_WIDENED_AT[name]))
    if name == "replace" and len(arguments) > 1:
        return str(value).count(str(arguments[0])) * len(str(arguments[1]))
    if name == "join":
        return math.prod(len(x) for x in (value, *arguments[:1]) if isinstance(x, Sized))
    if name in ("format", "format_map") and isinstance(value, str):
        specs = " ".join(map("".join, _FORMAT_SPEC.findall(value)))
        # `%*s` and `{:{}}` take their widths from the arguments.
        numbers = f"{specs} {arguments}" if "*" in specs or "{" in specs else specs
        return sum(map(int, re.findall(r"\d{1,20}", numbers)))
    return 0


def _size_of_repeats(items: Any, times: Any) -> int:
    """The least number of bytes in `items * times`, if that repeats a text or a list."""
    if isinstance(items, str | list | tuple) and isinstance(times, int):
        return len(items) * max(times, 0)
    return 0


def _require_few_digits(digits: float) -> None:
    if digits > MAX_DIGITS:
        raise ValueError(f"it works out a number of more than {MAX_DIGITS:,} digits")
