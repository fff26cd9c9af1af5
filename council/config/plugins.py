"""Runs a user's Python files, and makes the rules and protocols in them usable by name."""

import inspect
import os
import sys
import threading
import traceback
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from council.aggregators.base import Aggregator
from council.aggregators.registry import RULES
from council.base.errors import InputError
from council.base.names import Names
from council.config.resolved import PROTOCOLS
from council.files.text import AnyPath
from council.protocols.protocol import Protocol

Plugins = AnyPath | Iterable[AnyPath] | None


class PluginFile(NamedTuple):
    """A plugin with its code, so that it can be run on a machine that doesn't have the file."""

    path: Path
    code: bytes

    @property
    def module(self) -> str:
        """A name that is the same in every process, for pickles, and that hides no installed module."""
        return "council_plugin_" + sha256(self.code).hexdigest()[:16]


_loaded: dict[Path, PluginFile] = {}
_loading = threading.RLock()


def load_plugins(paths: Plugins) -> None:
    """Run each file, unless it has been run as it now is. Like an import, that lasts as long as the process."""
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths or ()):
        try:
            code = path.expanduser().read_bytes()
        except OSError as error:
            raise InputError(f"can't read the plugin {path}: {error.strerror}") from None
        run_plugin(PluginFile(path.expanduser().resolve(), code))


def loaded_plugins() -> list[PluginFile]:
    return list(_loaded.values())


def run_plugin(file: PluginFile) -> None:
    """Run a plugin. Its names replace those of an earlier version of the file; if it is refused, those stay."""
    with _loading:
        if any(other.code == file.code for other in _loaded.values()):
            return
        earlier = _loaded[file.path].module if file.path in _loaded else None
        found = _classes_in(_module_of(file), file.path)
        for (names, name), kind in found.items():
            if name in names.built_in or name in names.installed():
                raise InputError(
                    f"{file.path}: {name!r} is the name of a built-in or installed {names.what}; "
                    f"give {kind.__name__} another `name`"
                )
            owner = names.plugins[name].__module__ if name in names.plugins else earlier
            if owner != earlier:
                other = sys.modules[owner or ""].__file__
                raise InputError(f"{file.path}: the plugin {other} has a {name!r} too; give one another `name`")
        for names in (RULES, PROTOCOLS):
            names.plugins = {name: kind for name, kind in names.plugins.items() if kind.__module__ != earlier}
        for (names, name), kind in found.items():
            names.plugins[name] = kind
        _loaded[file.path] = file


def _module_of(file: PluginFile) -> ModuleType:
    module = ModuleType(file.module)
    module.__file__ = str(file.path)
    # Dataclasses and pickle look a class's module up by name.
    sys.modules[file.module] = module
    try:
        exec(compile(file.code, file.path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        lines = [x.lineno for x in traceback.extract_tb(error.__traceback__) if x.filename == module.__file__]
        line, cause = (lines[-1], str(error)) if lines else (getattr(error, "lineno", None), error.args[0])
        place = f"{file.path}, line {line}" if line else file.path
        raise InputError(f"{place}: the plugin can't be run: {type(error).__name__}: {cause}") from error
    return module


def _classes_in(module: ModuleType, path: Path) -> dict[tuple[Names, str], type]:
    """The rules and protocols that a module itself defines, less any that is abstract or private."""
    found: dict[tuple[Names, str], type] = {}
    for _, kind in inspect.getmembers(module, inspect.isclass):
        is_its_own = kind.__module__ == module.__name__ and not kind.__name__.startswith("_")
        names = PROTOCOLS if issubclass(kind, Protocol) else RULES if hasattr(kind, "posteriors") else None
        if names is None or not is_its_own or inspect.isabstract(kind):
            continue
        # An inherited name is another class's, and fits and traces must tell the two apart.
        if issubclass(kind, Aggregator | Protocol) and "name" not in vars(kind):
            kind.name = kind.__name__
        name = own if isinstance(own := vars(kind).get("name"), str) else kind.__name__
        if found.setdefault((names, name), kind) is not kind:
            raise InputError(f"{path}: {found[names, name].__name__} and {kind.__name__} are both named {name!r}")
    if not found:
        raise InputError(
            f"{path} defines no rule (a class with `posteriors`) "
            "and no protocol (a subclass of council.protocols.Protocol with `cues`)"
        )
    return found
