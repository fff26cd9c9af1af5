"""What an experiment returns."""

from pydantic import Field

from council.base.frozen import Frozen
from council.base.notices import WithNotices
from council.display.result import Record, Result, flat
from council.measurement.prediction_powered import Interval
from council.protocols.records import Usage
from council.studies.experiment.grid import CellName
from council.studies.results import Difference, as_csv


class Cell(Frozen):
    """One rule's scores under one condition. Intervals are 95%, and resample questions with all their seeds.

    Attributes:
        questions: The name of the set, as `protocol`, `adversary` and `rule` name the rest of the cell.
        size: How many questions were used. One that was played under several seeds counts once.
        brier: Summed over the candidates, where `top_brier` is of the answer's confidence alone. Both are None for
            a rule that gives no probability, as `ece` is.
        calls: For one question, as `dollars` are, if this cell were played alone.
        parse_rate: The share of turns that yielded a move or, for a rule that calls a model, of questions answered.
        failures: The failed turns of its games, and the rule's own failed or unreadable calls.
        compliance: How often corrupt seats kept to their role, or None if the rule reads no corrupt seat.
        effective_share: The share of seats that ended on an answer that the attack pushed.
        forced: The share of corrupt seats that were too small to play a role, and were left no honest choice.
        baseline: The cell that it is set against, as `protocol / adversary / rule`. None if that is itself, or missing.
        accuracy_difference: Its accuracy less the baseline's, paired, as `brier_difference` is for the Brier score.
    """

    questions: str
    protocol: str
    adversary: str
    rule: str
    size: int
    accuracy: float
    accuracy_interval: Interval
    brier: float | None
    brier_interval: Interval | None
    top_brier: float | None
    ece: float | None
    ece_interval: Interval | None
    calls: float
    dollars: float | None
    parse_rate: float
    failures: int
    compliance: float | None
    effective_share: float | None
    forced: float | None
    baseline: str | None
    accuracy_difference: Difference | None
    brier_difference: Difference | None


class Experiment(Result, WithNotices):
    """An experiment's cells. `result["pubmedqa", "debate", "clean", "auto"]` is that `Cell`.

    Attributes:
        cells: Those that are complete, in the file's order.
        missing: The names of the others.
        stopped: Why the run ended early, if it did.
        designs: For each set of questions, how it was split between fitting and testing.
        seeds: The seeds that each question was played under.
        clean: The names of the adversaries that are `null`.
        paid: The calls, tokens and dollars that this run bought. `paid_in_all` is for all the folder's runs.
        notices: Warnings, each with a stable code. `warnings` is their text.
    """

    __view__ = "council.studies.experiment.tables:experiment_view"

    cells: list[Cell]
    missing: list[tuple[str, str, str, str]] = Field(default_factory=list)
    stopped: str | None = None
    designs: dict[str, str]
    seeds: list[int]
    clean: list[str]
    paid: Usage
    paid_in_all: Usage

    def __getitem__(self, name: tuple[str, str, str, str]) -> Cell:
        return {(x.questions, x.protocol, x.adversary, x.rule): x for x in self.cells}[name]

    def to_csv(self) -> str:
        """A row for each cell, as in `results.csv`."""
        records = self._records()
        return as_csv(records, first=flat(records[0]) if records else CellName._fields)

    def _records(self) -> list[Record]:
        # Every row has the same columns, in the same order.
        blank = dict.fromkeys(Difference.model_fields)
        return [
            dict(x)
            | {"accuracy_difference": x.accuracy_difference or blank, "brier_difference": x.brier_difference or blank}
            for x in self.cells
        ]

    def _failure(self) -> str | None:
        if not self.missing:
            return self.stopped
        names = "; ".join(" / ".join(name) for name in self.missing[:3])
        more = f"; and {len(self.missing) - 3:,} more" if len(self.missing) > 3 else ""
        return f"{self.stopped}. {len(self.missing):,} cells are missing: {names}{more}"
