"""A dry run: one prompt, and the estimate as a table."""

from rich.console import Group, RenderableType

from council.cli.terminal import cell, console, dollars, plain, plain_lines, print_json, ruled_table, warn
from council.runs.estimate import Estimate


def show_estimate(estimate: Estimate, as_json: bool) -> None:
    if as_json:
        print_json(estimate.model_dump())
    else:
        for message in estimate.prompt:
            print(f"--- {message['role']} ---\n{plain_lines(message['content'])}")
        if estimate.prompt:
            print("---\n")
        if estimate.left_out:
            print(plain(f"Columns left out of the prompt: {', '.join(estimate.left_out)}"))
        if estimate.golds is not None:
            print(f"Golds read: {estimate.golds:,}")
        console().print(_view(estimate))
    warn(estimate.warnings)


def _view(estimate: Estimate) -> RenderableType:
    table = ruled_table("Seat", "Calls", "Tokens in", "Tokens out", "Cost")
    for name, usage in [*estimate.seats.items(), ("In all", estimate.total)]:
        counts = (f"{count:,}" for count in (usage.calls, usage.prompt_tokens, usage.completion_tokens))
        table.add_row(cell(name), *counts, dollars(usage.cost))
    return Group(f"{estimate.questions:,} deliberations to do.", table, f"This assumes {estimate.assumes}.")
