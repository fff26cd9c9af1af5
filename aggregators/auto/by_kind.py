"""The model for each kind of question: one with unrelated classes, a rating on a scale, or a pair."""

from collections.abc import Sequence
from typing import Self

from council.aggregators.auto.model import SeatLogit
from council.aggregators.auto.pair_model import PairLogit
from council.aggregators.auto.priors import Constants
from council.aggregators.auto.scale_model import ScaleLogit
from council.protocols.tasks.task import Task
from council.protocols.trace import Trace


class ModelByKind:
    """The three models of `auto`. Each learns only from the traces whose task it suits."""

    def __init__(self, constants: Constants) -> None:
        self.classes = SeatLogit(constants)
        self.scale = ScaleLogit()
        self.pair = PairLogit(constants)
        self.warnings: list[str] = []

    def of(self, task: Task) -> SeatLogit | ScaleLogit:
        return self.scale if task.is_ordered else self.pair if task.is_paired else self.classes

    def fit(self, traces: Sequence[Trace], golds: Sequence[str | None]) -> Self:
        for model, rows in (self._rows_by_model(traces) or {self.classes: []}).items():
            model.fit([traces[row] for row in rows], [golds[row] for row in rows])
            self.warnings += model.warnings_
        return self

    def posteriors(self, traces: Sequence[Trace]) -> list[dict[str, float]]:
        found: dict[int, dict[str, float]] = {}
        for model, rows in self._rows_by_model(traces).items():
            found.update(zip(rows, model.posteriors([traces[row] for row in rows]), strict=True))
        return [found[row] for row in range(len(traces))]

    def _rows_by_model(self, traces: Sequence[Trace]) -> dict[SeatLogit | ScaleLogit, list[int]]:
        models = {kind: self.of(trace.task) for kind, trace in {trace.kind: trace for trace in traces}.items()}
        rows: dict[SeatLogit | ScaleLogit, list[int]] = {}
        for row, trace in enumerate(traces):
            rows.setdefault(models[trace.kind], []).append(row)
        return rows
