"""Printing users' and models' text so that it stays text."""

import json
import re
import sys
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

# Control characters, which can drive a terminal, and those that reverse the direction of what follows.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", " ".join(text.split()))


def cell(text: str, style: str = "") -> Text:
    return Text(plain(text), style)


def console() -> Console:
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 120)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {plain(warning)}", file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value))


def dollars(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:,.4f}" if 0 < cost < 1 else f"${cost:,.2f}"
