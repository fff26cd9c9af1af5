"""Shows on stderr how a long job is going."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress_bar(
    title: str, total: int | Callable[[], int] | None, shown: bool = True
) -> Iterator[Callable[[str], None]]:
    """Yields a function to call after each item, with a status. Without a terminal, it prints a line now and then."""
    console = Console(stderr=True, quiet=not shown)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[status]}", markup=False),
    )
    bar = Progress(*columns, console=console, transient=True, disable=not (shown and console.is_terminal))
    count: Callable[[], int | None] = total if callable(total) else lambda: total
    task = bar.add_task(title, total=count(), status="")
    done = 0
    printed = time.monotonic()

    def advance(status: str) -> None:
        nonlocal done, printed
        done += 1
        status = "".join(filter(str.isprintable, status))
        bar.update(task, total=count(), completed=done, status=status)
        if not console.is_terminal and time.monotonic() - printed > _SECONDS_BETWEEN_LINES:
            printed = time.monotonic()
            left = bar.tasks[0].time_remaining
            console.out(
                f"{title} {done}"
                + (f"/{count()}" if count() else "")
                + (f", {left:.0f} s left" if left else "")
                + (f", {status}" if status else ""),
                highlight=False,
            )

    if bar.disable:
        yield advance
    else:
        with bar:
            yield advance
