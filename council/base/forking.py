"""Fork hooks, by which a child replaces the locks, connections and loops that belong to its parent's threads."""

import functools
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import TYPE_CHECKING, Protocol
from weakref import WeakSet

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    def cached_property(method: Callable[..., object]) -> object:
        """`functools.cached_property` as it is from Python 3.12 on: without a lock.

        In 3.11 all instances share one, and a child that is forked while a thread holds it waits for ever.
        """
        descriptor = functools.cached_property(method)
        descriptor.lock = nullcontext()
        return descriptor


class Renewable(Protocol):
    """An object that rebuilds part of itself in the child after a fork."""

    def renew(self) -> None:
        """Replace whatever can't be shared with the parent. It runs in the child at every fork, so keep it quick."""


class Suspendable(Protocol):
    """An object that releases its resources for the length of a fork."""

    def suspended(self) -> AbstractContextManager[None]:
        """Let go of what a child can neither use nor safely close, and keep other threads from taking it up again."""


_renewables: WeakSet[Renewable] = WeakSet()
_suspendables: WeakSet[Suspendable] = WeakSet()
_forking = threading.Lock()
_suspensions = ExitStack()


def renew_after_fork(owner: Renewable) -> None:
    _renewables.add(owner)


def suspend_during_fork(owner: Suspendable) -> None:
    with _forking:
        _suspendables.add(owner)


def _suspend_all() -> None:
    _forking.acquire()
    for owner in list(_suspendables):
        _suspensions.enter_context(owner.suspended())


def _resume_all() -> None:
    _suspensions.close()
    _forking.release()


def _renew_all() -> None:
    _resume_all()
    for owner in list(_renewables):
        owner.renew()


if hasattr(os, "register_at_fork"):  # Windows doesn't fork.
    os.register_at_fork(before=_suspend_all, after_in_parent=_resume_all, after_in_child=_renew_all)
