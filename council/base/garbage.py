"""Less collection of garbage during work on a whole table."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def seldom_collecting(objects: int) -> Iterator[None]:
    """Collect only after so many new objects. A table has few cycles, and the usual search for them costs a fifth."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < objects:
        yield
        return
    gc.set_threshold(objects)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
