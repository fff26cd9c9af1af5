"""What a run did, and what a dry run says that it would take."""

from pathlib import Path

from rich.console import Group, RenderableType

from council.base.terminal import cell, dollars, plain, ruled_table, unwrapped
from council.runs.driver import RunSummary
from council.runs.estimate import Estimate
from council.runs.savings import savings_in_words


def run_view(summary: RunSummary, output: Path | None = None) -> RenderableType:
    where = f" to {output}" if output else ""
    earlier = f", which already held {summary.already_done:,}" if summary.already_done else ""
    spent = f"{summary.usage.calls:,} calls, {dollars(summary.usage.cost)}"
    done = f"Wrote {summary.written:,} traces{where}{earlier}: {spent}."
    return unwrapped("\n".join([done, *savings_in_words(summary.saved)]))


def estimate_view(estimate: Estimate) -> RenderableType:
    texts = [f"--- {message['role']} ---\n{message['content']}" for message in estimate.prompt]
    parts: list[RenderableType] = [*map(unwrapped, texts), "---\n"] if texts else []
    if estimate.left_out:
        parts.append(unwrapped(plain(f"Columns left out of the prompt: {', '.join(estimate.left_out)}")))
    if estimate.golds is not None:
        parts.append(f"Labels read: {estimate.golds:,}")
    table = ruled_table("Seat", "Calls", "Tokens in", "Tokens out", "Cost")
    for name, usage in [*estimate.seats.items(), ("In all", estimate.total)]:
        counts = (f"{count:,}" for count in (usage.calls, usage.prompt_tokens, usage.completion_tokens))
        table.add_row(cell(name), *counts, dollars(usage.cost))
    parts += [f"{estimate.questions:,} questions to ask.", table]
    if estimate.high:
        parts.append(f"Expect a bill from {dollars(estimate.low)} to {dollars(estimate.high)}.")
    return Group(*parts, f"This assumes {estimate.assumes}.")
