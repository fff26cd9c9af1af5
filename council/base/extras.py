"""The optional dependencies."""

from importlib.util import find_spec

from council.base.errors import CouncilError


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise CouncilError(f"{purpose} needs the `{extra}` extra: pip install 'bda-council[{extra}]'")
