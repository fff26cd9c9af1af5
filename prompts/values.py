"""A cell's value as a seat reads it."""

from collections.abc import Mapping
from typing import Any

from council.base.cells import present
from council.prompts.conversations import MAX_DEPTH, turns_of

EMPTY = "(empty)"


def as_text(value: Any, depth: int = 0) -> str:
    """A value as text, with a line for each item of a list, field of a mapping or turn of a conversation."""
    if depth > MAX_DEPTH:
        raise ValueError(f"a value is nested more than {MAX_DEPTH} levels deep")
    if present(value) is None or (isinstance(value, list | tuple | Mapping) and not value):
        return EMPTY
    if turns := turns_of(value):
        return "\n".join(labelled(turn.speaker, turn.said, depth + 1) for turn in turns)
    if isinstance(value, Mapping):
        return "\n".join(labelled(str(name), part, depth + 1) for name, part in value.items())
    if isinstance(value, list | tuple):
        return "\n".join("- " + "\n  ".join(as_text(item, depth + 1).splitlines()) for item in value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        # As a spreadsheet shows it: 3 and 0.3, not 3.0 and 0.30000000000000004.
        return f"{value:.15g}"
    text = str(value).rstrip()
    return text.lstrip("\r\n") if len(text.splitlines()) > 1 else text.lstrip()


def inline(value: Any, depth: int = 0) -> str:
    """A value as text to follow a heading. Several lines are quoted, so that none can pass for the next heading."""
    lines = as_text(value, depth).splitlines()
    if len(lines) == 1:
        return lines[0]
    return "".join(f"\n> {line}" for line in lines)


def labelled(name: str, value: Any, depth: int = 0) -> str:
    heading = " ".join(name.split())
    text = inline(value, depth)
    return f"{heading}:{text}" if text.startswith("\n") else f"{heading}: {text}"
