"""Keeping right-to-left names from reordering the English around them."""

import re

_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
# Hebrew or Arabic words, with only spaces between them.
_RUN = re.compile(f"{_LETTER}+(?: +{_LETTER}+)*")
# Controls that would reverse what follows, and those that XML can't hold.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\u202a-\u202e\u2066-\u2069]")


def isolated(text: str) -> str:
    """The text with its right-to-left runs isolated, for a whole sentence or a chart's label, where `bdi` can't go."""
    return _RUN.sub("\u2067\\g<0>\u2069", _CONTROLS.sub("\ufffd", text))
