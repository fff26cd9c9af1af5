"""Printing users' and models' text so that it stays text."""

import io
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from typing import Any, TextIO

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

# Control characters, which can drive a terminal (the ESC of "\x1b[2J"), those that reverse the direction of what
# follows ("\u202e"), and lone surrogates, which can't be encoded ("\ud800").
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# The start of "0.75" or "-0.75", with any sign as group 1.
_LEADING_ZERO = re.compile(r"^([+-]?)0\.")
_RESERVED: ContextVar[TextIO] = ContextVar("stdout")


@contextmanager
def stdout_reserved() -> Iterator[None]:
    """Keep standard output for whoever asks `stdout` for it. What anyone else prints goes to stderr."""
    token = _RESERVED.set(stdout())
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _RESERVED.reset(token)


def stdout() -> TextIO:
    return _RESERVED.get(sys.stdout)


def say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=stdout(), flush=True)


def plain(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", " ".join(text.split()))


def plain_lines(text: str) -> str:
    """Text made safe for a terminal, as by `plain`, but with its line breaks and indentation."""
    return "\n".join(_UNPRINTABLE.sub("\ufffd", line.expandtabs()) for line in text.splitlines())


def cell(text: str, style: str = "") -> Text:
    return Text(plain(text), style)


def unwrapped(text: str) -> Group:
    """Lines that may be copied, such as a path or YAML, and so are never broken."""
    # Outside a group, `print` would make a new text of it, which wraps.
    return Group(Text(plain_lines(text), overflow="ignore"))


def console(**settings: Any) -> Console:
    settings.setdefault("file", _RESERVED.get(None))
    return Console(markup=False, emoji=False, highlight=False, width=None if stdout().isatty() else 132, **settings)


def as_text(view: RenderableType) -> str:
    """What a terminal would show, without its colours."""
    text = io.StringIO()
    console(file=text, color_system=None, force_jupyter=False).print(view, crop=False)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {plain(warning)}", file=sys.stderr)


def print_json(value: object) -> None:
    say(json.dumps(value))


def dollars(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    return f"${cost:,.4f}" if 0 < cost < 1 else f"${cost:,.2f}"


def figure(value: float | None, sign: str = "", digits: int = 3) -> str:
    """A score as papers print it, without the leading zero."""
    if value is None:
        return "n/a"
    return _LEADING_ZERO.sub(r"\1.", f"{value:{sign}.{digits}f}")


def ranged(value: float | None, interval: tuple[float, float] | None, sign: str = "") -> str:
    if interval is None:
        return "n/a"
    low, high = interval
    return f"{figure(value, sign)} [{figure(low, sign)}, {figure(high, sign)}]"


def position_biases(by_seat: Mapping[str, float]) -> str:
    listed = ", ".join(f"{seat} {bias:+z.2f}" for seat, bias in by_seat.items())
    return f"Position bias, from -1 (always the item shown second) to +1 (always the first): {listed:.1000}."


def ruled_table(first: str, *numeric: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1), collapse_padding=True)
    table.add_column(cell(first), overflow="fold")
    for heading in numeric:
        table.add_column(cell(heading), justify="right", overflow="fold")
    return table
