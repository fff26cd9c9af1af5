"""Protocols by name."""

from typing import Any

from council.protocols.errors import InputError
from council.protocols.prakken import Prakken
from council.protocols.protocol import Protocol
from council.protocols.settings import build, nearest

_BUILT_IN: dict[str, type[Protocol]] = {"prakken": Prakken}


def make_protocol(name: str, /, **settings: Any) -> Protocol:
    if name not in _BUILT_IN:
        raise InputError(f"unknown protocol {name!r}; {nearest(name, _BUILT_IN)}")
    return build(name, _BUILT_IN[name], settings)
