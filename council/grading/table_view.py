"""How a table was decided, in a few lines."""

import time
from collections.abc import Iterator
from pathlib import Path

from rich.console import RenderableType

from council.base.terminal import dollars, plain, position_biases, unwrapped
from council.grading.summary import TableSummary
from council.runs.savings import savings_in_words

_MOST_ANSWERS = 8
_SECONDS_A_DAY = 86_400


def summary_view(summary: TableSummary, output: Path | None = None) -> RenderableType:
    return unwrapped("\n".join(map(plain, _lines(summary, output))))


def _lines(summary: TableSummary, output: Path | None) -> Iterator[str]:
    done = f"Wrote {summary.rows:,} rows to {output}" if output else f"Decided {summary.rows:,} rows (-o saves them)"
    if summary.criteria:
        yield f"{done}, on {len(summary.criteria)} criteria." if len(summary.criteria) > 1 else f"{done}."
        yield from (" ".join(_about_the_verdicts(own, name)) for name, own in summary.criteria.items())
    else:
        yield from _about_the_verdicts(summary, done)
    if kept := [own.traces for own in summary.criteria.values() or [summary] if own.traces]:
        spent = f"{summary.usage.calls:,} calls, {dollars(summary.usage.cost)}"
        where = f"{kept[0]} and the like" if len(kept) > 1 else kept[0]
        each = ", each a row on a criterion" if len(kept) > 1 else ""
        yield f"Put {summary.played:,} questions to the judges{each}: {spent}. Their answers are kept in {where}."
        if not summary.stopped and any(own.failed for own in summary.criteria.values() or [summary]):
            yield "To ask the failed rows again, add --retry-failed."
    yield from savings_in_words(summary.saved)


def _about_the_verdicts(summary: TableSummary, heading: str) -> Iterator[str]:
    times = " \u00d7" if any(answer[-1].isdigit() for answer in summary.answers) else ""
    counts = [f"{rows:,}{times} {answer:.40}" for answer, rows in list(summary.answers.items())[:_MOST_ANSWERS]]
    if others := sum(list(summary.answers.values())[_MOST_ANSWERS:]):
        counts.append(f"{others:,} others")
    if summary.failed:
        counts.append(f"{summary.failed:,} failed with no verdict")
    yield f"{heading}: {', '.join(counts)}."
    decided = summary.rows - summary.failed
    yield f"Calibrated: {summary.calibrated:,} of {decided:,} verdicts." if summary.calibrated else "Not calibrated."
    if summary.fit is not None:
        days = None if summary.fit_created is None else int((time.time() - summary.fit_created) // _SECONDS_A_DAY)
        age = "of unknown age" if days is None else f"{days:,} day{'' if days == 1 else 's'} old"
        yield f"Decided with the saved fit {summary.fit}, which is {age}."
    if summary.accuracy is not None:
        yield f"Right on {summary.accuracy:.0%} of the {summary.labels:,} labelled rows, each decided without its gold."
    if summary.position_bias:
        yield position_biases(summary.position_bias)
    if summary.abstained:
        yield f"{summary.abstained:,} rows are for a person to decide."
