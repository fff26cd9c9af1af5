"""From the games of a table's questions to their verdicts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from council.aggregators.base import Aggregator
from council.aggregators.escalation import Escalator, escalates
from council.base.errors import InputError
from council.base.notices import Notice
from council.base.progress import progress_bar
from council.calibration.calibrated import CalibratedAggregator
from council.calibration.store.fits import beside_fit
from council.calibration.store.memory import FEEDBACK
from council.calibration.task import Task
from council.calibration.verdict import Verdict, new_verdict_id, not_calibrated, with_notice
from council.config.schema import CouncilConfig
from council.files.tables.spool import Spool
from council.files.trace_log import TraceLog
from council.grading.asked_rows import AskedRows
from council.grading.cross_fitting import CrossFit, Earlier, batches_by_fold
from council.grading.outcome import RowResult, no_verdict
from council.protocols.openings import mean_openings
from council.protocols.pairs import OrderEffects
from council.protocols.records import NoAnswerError, Usage
from council.protocols.trace import Trace
from council.runs.sinks.table import TableSink

_TRACES_AT_ONCE = 100


class PlayedRows:
    """Question `n` has its verdict and its outcome at `place_of[n]`. `stopped` is why some were never played."""

    def __init__(
        self,
        rows: AskedRows,
        sink: TableSink,
        rule: Aggregator,
        config: CouncilConfig,
        prices: Callable[[Mapping[str, Usage]], dict[str, float]],
        stopped: str | None,
    ) -> None:
        self.verdicts: Spool[Verdict] = Spool()
        self.outcomes: Spool[RowResult] = Spool()
        self.place_of = [0] * len(rows.contents)
        #: By question: the candidate that its gold names.
        self.golds: dict[int, str | None] = {}
        #: About the labels as a whole.
        self.notices: list[Notice] = []
        self.order_effects = OrderEffects()
        self._rows = rows
        self._sink = sink
        self._rule = rule
        self._config = config
        self._prices = prices
        self._stopped = stopped
        self._answered = [number for number, content in enumerate(rows.contents) if sink.is_answered(content)]
        self._labelled = [number for number in self._answered if number in rows.golds]

    def decide(self, stored: CalibratedAggregator, uses_fit: bool, progress: bool) -> None:
        """`stored` has the council's saved fit. The table `uses_fit` if it has too few labels to do without it."""
        if uses_fit and not self._labelled:
            decided = self._by_the_fit(stored)
        else:
            decided = self._cross_fitted(stored, self._earlier_labels(stored) if uses_fit else None)
        with progress_bar("deciding", len(self._answered), progress) as advance:
            for number, verdict in decided:
                self._keep(number, verdict)
                advance("")
        for number, content in enumerate(self._rows.contents):
            if not self._sink.is_answered(content):
                self._keep(number, self._failed(number))

    def escalator(self, stored: CalibratedAggregator) -> Escalator:
        """How the table's own labels would have its other rows asked."""
        return self._cross_fit(stored, None, self._labelled).escalator()

    def _trace(self, number: int) -> Trace:
        return self._sink.trace_for(self._rows.contents[number], self._rows.question(number))

    def _keep(self, number: int, verdict: Verdict) -> None:
        self.place_of[number] = len(self.verdicts)
        self.verdicts.append(verdict)
        self.outcomes.append(RowResult.of(verdict))
        if verdict.trace.kind == "pair":
            self.order_effects.add(verdict.trace.labels, verdict.trace.moves)
        if number in self._rows.golds:
            self.golds[number] = verdict.trace.gold

    def _by_the_fit(self, stored: CalibratedAggregator) -> Iterator[tuple[int, Verdict]]:
        """As live questions are, under the watch for drift. A table sorted by topic would look like it, so is mixed."""
        order = sorted(self._answered, key=self._rows.contents.__getitem__)
        verdicts: Spool[Verdict] = Spool()
        for number in order:
            verdicts.append(stored.verdict(self._trace(number)))
        # The rows that were decided before an alarm were played by the same seats as those that raised it.
        alarms = [not_calibrated(gap) for gap in stored.status().notices if gap.code == "drift_alarm"]
        for number, verdict in zip(order, verdicts, strict=True):
            yield number, _under_alarm(verdict, alarms[0]) if alarms and verdict.calibrated else verdict

    def _cross_fit(self, stored: CalibratedAggregator, earlier: Earlier | None, rows: Sequence[int]) -> CrossFit:
        prices = None
        if escalates(self._rule):
            prices = self._prices(mean_openings(map(self._trace, self._labelled[:_TRACES_AT_ONCE])))
        return CrossFit(
            self._rule,
            lambda number: _as_read(self._trace(number), stored, earlier),
            self._rows.groups,
            rows,
            self._labelled,
            self._config.stakes,
            self._config.max_error,
            earlier,
            prices,
        )

    def _cross_fitted(self, stored: CalibratedAggregator, earlier: Earlier | None) -> Iterator[tuple[int, Verdict]]:
        fit = self._cross_fit(stored, earlier, self._answered)
        self.notices += fit.table_notices
        cases = ((fit.fold_of_row[number], number) for number in self._answered)
        for fold, batch in batches_by_fold(cases, _TRACES_AT_ONCE):
            traces = list(map(self._trace, batch))
            rulings = fit.rulings([_as_read(trace, stored, earlier) for trace in traces], fold)
            for number, trace, ruling in zip(batch, traces, rulings, strict=True):
                yield number, ruling.verdict(new_verdict_id(), trace)

    def _earlier_labels(self, stored: CalibratedAggregator) -> Earlier | None:
        """The stored fit's labels, less any that is of a question that this table labels too."""
        labels = stored.labels_that_hold()
        if stored.fit is None or not labels or Task(labels).mismatch(self._trace(self._labelled[0])):
            return None
        contents = {self._rows.contents[number] for number in self._labelled}
        ours = {self._rows.question(number).id for number in self._labelled}
        ours |= contents | {FEEDBACK + content for content in contents}
        # A fit keeps no question's text, but the traces beside it do.
        if self._config.calibration:
            with suppress(InputError):
                kept = TraceLog(beside_fit(self._config.calibration, "traces.jsonl")).recover(repair=False)
                ours |= {trace.id for trace in kept if trace.as_question().content() in contents}
        return Earlier(stored.fit, [trace for trace in labels if trace.id not in ours])

    def _failed(self, number: int) -> Verdict:
        failures = self._sink.why_unanswered(self._rows.contents[number])
        cause = f"not played: {self._stopped}" if failures is None else str(NoAnswerError(failures))
        seats = tuple(seat.name for seat in self._config.seats)
        # A question that brings no candidates has none until a seat answers, and so can't make a valid trace.
        trace = Trace.model_construct(**dict(self._rows.question(number)), seats=seats, failures=failures or ())
        return no_verdict(new_verdict_id(), trace, self._rule.name, cause)


def _as_read(trace: Trace, stored: CalibratedAggregator, earlier: Earlier | None) -> Trace:
    reads_as_the_fit = earlier is not None or bool(stored.fit and stored.fit.openings_only)
    return stored.as_the_fit_reads(trace) if reads_as_the_fit else trace


def _under_alarm(verdict: Verdict, alarm: Notice) -> Verdict:
    update: dict[str, object] = {"calibrated": False}
    if verdict.answer_set is not None:
        update |= {"abstained": True, "answer_set": list(verdict.posterior)}
    return with_notice(verdict, alarm).model_copy(update=update)
