"""A model for each part of the council, so that a posterior is that of the seats that were asked."""

from collections.abc import Iterable, Sequence

from council.aggregators.auto.by_kind import ModelByKind
from council.aggregators.auto.priors import Constants
from council.aggregators.auto.stopping import where_asked
from council.aggregators.escalation import openings_of
from council.protocols.trace import Trace

_MOST_LABELS = 500
_MOST_KEPT = 256


class SmallerCouncils:
    """Models for subsets of the seats, each fitted on first need, on the same labels without the other seats."""

    def __init__(self, examples: Sequence[tuple[Trace, str]], constants: Constants) -> None:
        self.traces = [trace for trace, _ in examples[-_MOST_LABELS:]]
        self.golds = [gold for _, gold in examples[-_MOST_LABELS:]]
        self._constants = constants
        self._models: dict[frozenset[str], ModelByKind] = {}

    def of(self, seats: Iterable[str]) -> ModelByKind:
        seats = frozenset(seats)
        model = self._models.get(seats)
        if model is None:
            traces, golds = where_asked(self.traces, self.golds, seats)
            model = ModelByKind(self._constants).fit([openings_of(trace, seats) for trace in traces], golds)
            # Replaced whole, since other threads may be reading it.
            self._models = {**(self._models if len(self._models) < _MOST_KEPT else {}), seats: model}
        return model
