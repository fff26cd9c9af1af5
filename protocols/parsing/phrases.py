"""Finding which of many phrases stands at a place in a text, in a time that doesn't grow with their number."""

import re
from collections.abc import Iterable

# "Paris", a run of spaces, or one mark such as ",".
_TOKEN = re.compile(r"\w+|\s+|.")
# Keeps the phrase "no" from matching in "no-one", "C+" in "C+x", and "12" in "12.5".
_PHRASE_END = re.compile(r"(?![\w-]|[.,]\d)")


class Phrases:
    """A trie of spellings, each with its label. They match in any letter case and with any spacing."""

    def __init__(self, spellings: Iterable[tuple[str, str]]) -> None:
        # Nodes are numbers, and the root is 0.
        self._children: dict[tuple[int, str], int] = {}
        self._labels: dict[int, str] = {}
        for spelling, label in spellings:
            node = 0
            for token in _TOKEN.findall(spelling.strip()):
                node = self._children.setdefault((node, _folded(token)), len(self._children) + 1)
            self._labels.setdefault(node, label)

    def at(self, text: str, start: int) -> tuple[str, int] | None:
        """The label of the longest phrase at `start`, and where the phrase ends."""
        found = None
        node = 0
        for token in _TOKEN.finditer(text, start):
            node = self._children.get((node, _folded(token[0])), 0)
            if not node:
                break
            if node in self._labels and _PHRASE_END.match(text, token.end()):
                found = (self._labels[node], token.end())
        return found


def _folded(token: str) -> str:
    """A token without its letter case, Turkish's two kinds of i included. Any run of spaces becomes one."""
    return " " if token.isspace() else token.replace("\u0130", "i").upper().casefold()
