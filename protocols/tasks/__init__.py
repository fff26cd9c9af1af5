"""The kinds of task, one a file. To add a kind, put a subclass of `Task` in a new file here."""

from importlib import import_module
from pkgutil import iter_modules

# Each kind registers itself as it is imported.
for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
