"""A forked child inherits locks, connections and loops that belong to its parent's threads, and must make its own."""

import os
from typing import Protocol
from weakref import WeakSet


class Renewable(Protocol):
    def renew(self) -> None:
        """Replace whatever can't be shared with the parent. It runs in the child at every fork, so keep it quick."""


_owners: WeakSet[Renewable] = WeakSet()


def renew_after_fork(owner: Renewable) -> None:
    _owners.add(owner)


def _renew_all() -> None:
    for owner in list(_owners):
        owner.renew()


if hasattr(os, "register_at_fork"):  # Windows doesn't fork.
    os.register_at_fork(after_in_child=_renew_all)
