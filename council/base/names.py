"""What a name of a rule or a protocol stands for: a class of ours, of a plugin file, or of an installed package."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from pydantic import PydanticUserError, TypeAdapter

from council.base.errors import InputError, blamed
from council.base.settings import build, nearest


@dataclass(eq=False)
class Names:
    """The names of every aggregator, or of every protocol. `built_in` gives each of ours as `module:class`."""

    what: str
    built_in: Mapping[str, str]
    plugins: dict[str, type] = field(default_factory=dict)

    def installed(self) -> dict[str, Any]:
        return {point.name: point for point in entry_points(group=f"council.{self.what}s")}

    def make(self, name: str, settings: Mapping[str, Any]) -> Any:
        if name in self.built_in:
            return build(name, resolve_name(self.built_in[name]), settings)
        if kind := self.plugins.get(name):
            return build(name, kind, _typed(name, kind, settings))
        installed = self.installed()
        if name not in installed:
            hint = nearest(name, [*self.built_in, *self.plugins, *installed])
            raise InputError(f"unknown {self.what} {name!r}; {hint} (for one of your own, give --plugin FILE.py)")
        return build(name, installed[name].load(), settings)


def _typed(name: str, kind: type, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, with any text read as its annotation or its default says, since a flag gives only text."""
    typed = dict(settings)
    for key, parameter in inspect.signature(kind).parameters.items():
        is_optional = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        if key not in settings and parameter.default is parameter.empty and not is_optional:
            raise InputError(f"{name} needs the setting {key!r}")
        hint = parameter.annotation
        if hint is parameter.empty:
            hint = {bool: bool, int: int | float, float: float}.get(type(parameter.default), Any)
        if isinstance(settings.get(key), str):
            # An annotation that pydantic can't read leaves the text as it is.
            with blamed(f"{name}, setting {key!r}"), suppress(PydanticUserError, NameError):
                typed[key] = TypeAdapter(hint).validate_python(settings[key])
    return typed
