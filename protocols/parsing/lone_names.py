"""Verdicts that are only a name, at the start of a reply or at its end."""

import re
from collections.abc import Iterator

from council.protocols.parsing.names import Name, Names
from council.protocols.parsing.stance import (
    ends_clause,
    is_asserted,
    names_a_rival,
    sole_name,
)
from council.protocols.parsing.statements import (
    END_OF_LINE,
    OUTLINE,
    Statement,
    is_heading,
)

_LINE = re.compile(r"^.+$", re.MULTILINE)
# "1. " or "2) "
_LIST_NUMBER = re.compile(r"\s*\d+[.)] ")
# "(B)" or "B)"
_BRACKETED_ALONE = re.compile(r"(?:\w+ )?[(\[]?\w{1,3}[)\]]")
# The start of a last sentence that may be a name alone: "… so it fits. (B)"
_LAST_SENTENCE = re.compile(r"(?<=[a-z)]{2}[.!] )[^.!?\n]{1,60}[.!]?\Z")


def lone_names_in(text: str, names: Names) -> Iterator[Statement]:
    """A name that opens or closes the reply, unless the reply goes through the candidates in turn."""
    lines = list(_LINE.finditer(text))
    headed = [(line, name) for line in lines if (name := names.at(text, line.start())) and is_heading(text, name)]
    is_a_list = len({name.label for _, name in headed}) > 1
    for line, _ in headed:
        name = sole_name(names, text, line.start())
        if name is None or not is_asserted(text, line.start()):
            continue
        fills_line = bool(END_OF_LINE.match(text, name.end))
        opens = line is lines[0] and (fills_line or _may_open(text, name, names))
        closes = line is lines[-1] and fills_line
        if (opens or closes) and not is_a_list:
            yield Statement(line.start(), name.end, name.label)
    last = _LAST_SENTENCE.search(text, max(0, len(text) - 70))
    name = sole_name(names, text, last.start()) if last else None
    if last and name and END_OF_LINE.match(text, name.end):
        yield Statement(last.start(), name.end, name.label)


def _may_open(text: str, name: Name, names: Names) -> bool:
    """Whether a name at the start is a verdict, as in "Yes, it does", but not "A: too vague" or "1. It is long"."""
    if _LIST_NUMBER.match(text):
        return False
    if names.are_options:
        if names_a_rival(names, text, name.end, name.label):
            return False
        has_its_text = name.is_marked and not _BRACKETED_ALONE.fullmatch(text, 0, name.end)
        return has_its_text or (ends_clause(text, name.end) and not OUTLINE.match(text, name.end - 1))
    following = text[name.end : name.end + 9].lstrip()
    if names.is_a_thing(name.label):
        return following.startswith(("because", "since"))
    return not following.startswith(":") or name.label.lower() in ("yes", "no")
