"""Protocols by name."""

from importlib.metadata import entry_points
from typing import Any

from council.base.errors import InputError
from council.base.settings import build, nearest
from council.protocols.layers import Layers
from council.protocols.prakken import Prakken
from council.protocols.protocol import Protocol

_BUILT_IN: dict[str, type[Protocol]] = {"prakken": Prakken, "layers": Layers}


def make_protocol(name: str, /, **settings: Any) -> Protocol:
    if name in _BUILT_IN:
        return build(name, _BUILT_IN[name], settings)
    installed = entry_points(group="council.protocols")
    if name not in installed.names:
        raise InputError(f"unknown protocol {name!r}; {nearest(name, [*_BUILT_IN, *installed.names])}")
    protocol = build(name, installed[name].load(), settings)
    if not isinstance(protocol, Protocol):
        raise InputError(f"the installed protocol {name!r} must subclass council.protocols.Protocol")
    protocol.name = name
    return protocol
