"""An experiment's tables as plain text, which the terminal, Markdown and LaTeX each then escape."""

from collections.abc import Callable, Iterator
from itertools import groupby, product
from pathlib import Path
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from council.base.terminal import cell, dollars, figure, plain, ranged, ruled_table, unwrapped
from council.studies.experiment.results import Cell, Experiment
from council.studies.results import Difference

_MOST_COLUMNS = 12
_CLEAN = {"Accuracy": "accuracy", "ECE": "ece", "Brier": "brier"}


class Table(NamedTuple):
    """A row for each rule. Each column after the rule's has a group, which may be empty, and a heading."""

    title: str
    columns: list[tuple[str, str]]
    rows: list[list[str]]
    note: str = ""

    @property
    def headings(self) -> list[str]:
        return [f"{group}: {heading}" if group else heading for group, heading in self.columns]


def names_in(result: Experiment, field: str) -> list[str]:
    return list(dict.fromkeys(getattr(x, field) for x in result.cells))


def summary_tables(result: Experiment) -> Iterator[Table]:
    """The paper's table, for each protocol: the clean scores, and then accuracy under each attack."""
    cells = {(x.questions, x.protocol, x.adversary, x.rule): x for x in result.cells}
    sets = names_in(result, "questions")
    adversaries = names_in(result, "adversary")
    columns = [
        (f"{adversary}, {name}" if len(sets) > 1 else adversary, heading, name, adversary, field)
        for adversary, name, (heading, field) in product(adversaries, sets, _CLEAN.items())
        if adversary in result.clean
    ]
    columns += [
        (f"Accuracy, {adversary}", name, name, adversary, "accuracy")
        for adversary, name in product(adversaries, sets)
        if adversary not in result.clean
    ]
    for protocol, start in product(names_in(result, "protocol"), range(0, len(columns), _MOST_COLUMNS)):
        part = columns[start : start + _MOST_COLUMNS]
        rows = []
        for rule in names_in(result, "rule"):
            found = ((cells.get((name, protocol, adversary, rule)), field) for _, _, name, adversary, field in part)
            rows.append([rule, *(figure(getattr(x, field)) if x else "missing" for x, field in found)])
        yield Table(f"Protocol {protocol}{', continued' if start else ''}", [column[:2] for column in part], rows)


def _difference(difference: Difference | None) -> str:
    return ranged(difference.mean, difference.interval, "+") if difference else "n/a"


_DETAILS: dict[tuple[str, str], Callable[[Cell], str]] = {
    ("", "Accuracy"): lambda x: ranged(x.accuracy, x.accuracy_interval),
    ("", "Brier"): lambda x: ranged(x.brier, x.brier_interval),
    ("", "ECE"): lambda x: ranged(x.ece, x.ece_interval),
    ("Difference from the baseline", "Accuracy"): lambda x: _difference(x.accuracy_difference),
    ("Difference from the baseline", "Brier"): lambda x: _difference(x.brier_difference),
    ("", "Calls"): lambda x: f"{x.calls:.1f}",
    ("", "$ per 1,000"): lambda x: "unknown" if x.dollars is None else f"{1000 * x.dollars:,.2f}",
    ("", "Replies read"): lambda x: figure(x.parse_rate),
    ("", "Failures"): lambda x: f"{x.failures:,}",
}


def detail_tables(result: Experiment) -> Iterator[Table]:
    """Every cell with its intervals, in a table for each condition."""
    for name, group in groupby(result.cells, lambda x: (x.questions, x.protocol, x.adversary)):
        cells = list(group)
        notes = []
        if baselines := dict.fromkeys(x.baseline for x in cells if x.baseline):
            notes.append(f"Baseline: {'; '.join(baselines)}.")
        if attacked := next((x for x in cells if x.effective_share is not None), None):
            share = figure(attacked.effective_share)
            forced = f" (forced for {attacked.forced:.0%} of corrupt seats)" if attacked.forced else ""
            notes.append(f"Compliance {figure(attacked.compliance)}{forced}; effective corrupted share {share}.")
        rows = [[x.rule, *(shown(x) for shown in _DETAILS.values())] for x in cells]
        yield Table(" / ".join(name), list(_DETAILS), rows, " ".join(notes))


def method(result: Experiment) -> list[str]:
    """Sentences on how the figures were made."""
    seeds = f"{len(result.seeds)} seeds" if len(result.seeds) > 1 else "1 seed"
    return [f"{name}: {design}; {seeds}." for name, design in result.designs.items()]


def experiment_view(result: Experiment, folder: Path | None = None) -> RenderableType:
    parts: list[RenderableType] = [cell(sentence) for sentence in method(result)]
    for table in summary_tables(result):
        shown = ruled_table("Rule", *table.headings)
        for column, lines in zip(shown.columns[1:], table.columns, strict=True):
            column.header = Text("\n".join(map(plain, lines)))
        shown.columns[0].no_wrap = True
        for row in table.rows:
            shown.add_row(*map(cell, row))
        parts += [cell(table.title, "bold"), shown]
    # An attack that its seats didn't carry out would pass for one that was survived.
    attacks = {(x.questions, x.protocol, x.adversary): x.compliance for x in result.cells if x.compliance is not None}
    for name, compliance in attacks.items():
        parts.append(cell(f"{' / '.join(name)}: the corrupt seats lied in {compliance:.0%} of their answers."))
    now, in_all = (f"{paid.calls:,} calls, {dollars(paid.cost)}" for paid in (result.paid, result.paid_in_all))
    parts.append(f"Paid in this run: {now}. In all: {in_all}.")
    if folder:
        parts.append(unwrapped(plain(f"Every cell with its intervals is in {folder / 'results.md'}.")))
    return Group(*parts)
