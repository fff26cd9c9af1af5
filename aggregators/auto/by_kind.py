"""The model for each kind of question: one with unrelated classes, a rating on a scale, or a pair."""

from collections.abc import Sequence
from typing import Self

from council.aggregators.auto.model import SeatLogit
from council.aggregators.auto.pair_model import PairLogit
from council.aggregators.auto.priors import Constants
from council.aggregators.auto.scale_model import ScaleLogit
from council.protocols.trace import Kind, Trace


class ModelByKind:
    """Each model learns from the traces of its own kind alone."""

    def __init__(self, constants: Constants) -> None:
        self.classes = SeatLogit(constants)
        self.scale = ScaleLogit()
        self.pair = PairLogit(constants)
        self.warnings: list[str] = []

    def of(self, kind: Kind | None) -> SeatLogit | ScaleLogit:
        return self.scale if kind == "scale" else self.pair if kind == "pair" else self.classes

    def fit(self, traces: Sequence[Trace], golds: Sequence[str | None]) -> Self:
        for kind, rows in (_rows_by_kind(traces) or {None: []}).items():
            model = self.of(kind).fit([traces[row] for row in rows], [golds[row] for row in rows])
            self.warnings += model.warnings_
        return self

    def posteriors(self, traces: Sequence[Trace]) -> list[dict[str, float]]:
        found: dict[int, dict[str, float]] = {}
        for kind, rows in _rows_by_kind(traces).items():
            found.update(zip(rows, self.of(kind).posteriors([traces[row] for row in rows]), strict=True))
        return [found[row] for row in range(len(traces))]


def _rows_by_kind(traces: Sequence[Trace]) -> dict[Kind | None, list[int]]:
    rows: dict[Kind | None, list[int]] = {}
    for row, trace in enumerate(traces):
        rows.setdefault(trace.kind, []).append(row)
    return rows
