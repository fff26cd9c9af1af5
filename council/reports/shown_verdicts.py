"""Which verdict the report shows for each trace: the one that was given, and only failing that, one worked out now."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from council.aggregators.base import Aggregator, SeatEvidence
from council.aggregators.registry import make_aggregator
from council.base.errors import InputError
from council.base.notices import Notice
from council.calibration.coverage import origin_gaps
from council.calibration.fitted_rule import Ruling
from council.calibration.store.fits import Fit
from council.calibration.verdict import Standing, Verdict, not_calibrated, verdict_given
from council.config.stakes import Stakes
from council.files.layout import Layout
from council.files.recorded import read_recorded
from council.files.traces import with_seats
from council.grading.cross_fitting import CrossFit, Earlier, batches_by_fold
from council.grading.outcome import RowResult, no_verdict
from council.protocols.trace import Trace, real_seats_in
from council.reports.subject import Subject
from council.reports.table_games import agree

#: Stored with its trace; held in a verdict table; or worked out now, by a saved fit or by the other rows' golds.
Origin = Literal["stored", "table", "fit", "golds"]
AnyVerdict = Verdict | Ruling | RowResult
_TRACES_AT_ONCE = 500


class Shown(NamedTuple):
    """Only a `stored` verdict's id and time mean anything. Traces of equal votes may share any other."""

    trace: Trace
    verdict: Verdict
    origin: Origin
    earlier: list[Standing]


class ShownVerdicts:
    """`outcomes` has the substance of every trace's verdict. A whole one costs more, so `at` makes it when asked."""

    def __init__(self, subject: Subject, unfitted_rule: Aggregator) -> None:
        if not subject.traces:
            raise InputError("there are no traces to report on")
        self.traces = subject.traces
        self.is_served = subject.is_served
        self.notices: list[Notice] = []
        self._held = subject.held
        self._rulings: dict[int, Ruling] = {}
        self._explained: dict[int, tuple[Verdict, list[Standing]]] = {}
        self.stored: dict[int, Verdict] = {}
        if subject.held is None:
            given = enumerate(map(verdict_given, self.traces))
            self.stored = {row: verdict for row, verdict in given if verdict}
        rest = [row for row in range(len(self.traces)) if row not in self.stored]
        fit = subject.fit
        #: The rule that works out whatever is not stored.
        self.rule = _rule_of(fit, unfitted_rule) if fit else unfitted_rule
        #: Where those verdicts come from.
        self.origin: Origin = "table" if subject.held else "fit" if fit else "golds"
        if subject.held:
            self._explain_the_table(subject.held)
        elif rest:
            self._rulings = _rulings(self.traces, rest, self.rule, fit)
            if subject.is_served or subject.is_a_table or self.stored:
                self.notices.append(_worked_out_again(len(rest), self.rule, fit))
        self.outcomes: Sequence[AnyVerdict] = subject.held or [
            self.stored.get(row) or self._rulings.get(row) or self._unanswered(trace)
            for row, trace in enumerate(self.traces)
        ]

    @property
    def were_given(self) -> bool:
        """Whether these verdicts, or the nearest that can be had, have been acted on."""
        return bool(self.stored) or self.origin != "golds"

    def at(self, row: int) -> Shown:
        trace = self.traces[row]
        if verdict := self.stored.get(row):
            return Shown(trace, verdict, "stored", verdict.explanation.earlier if verdict.explanation else [])
        if ruling := self._rulings.get(row):
            verdict, earlier = self._explain(ruling, trace)
        else:
            # No rule's weights explain this verdict, so there is only what each seat said.
            evidence = {seat: SeatEvidence(answer=answer) for seat, answer in trace.last_answers().items()}
            verdict = self._unanswered(trace).model_copy(update={"evidence": evidence, "aggregator": ""})
            earlier = []
        if self._held:
            held = self._held[row]
            verdict = verdict.model_copy(update=held._asdict() | {"confidence": held.posterior.get(held.answer)})
        return Shown(trace, verdict, self.origin, earlier)

    def _explain(self, ruling: Ruling, trace: Trace) -> tuple[Verdict, list[Standing]]:
        if id(ruling) not in self._explained:
            verdict = ruling.verdict("", trace)
            earlier = verdict.explanation.earlier if verdict.explanation else ruling.decision.earlier(ruling.blind)
            self._explained[id(ruling)] = (verdict, earlier)
        return self._explained[id(ruling)]

    def _unanswered(self, trace: Trace) -> Verdict:
        return no_verdict("", trace, self.rule.name, "no seat answered")

    def _explain_the_table(self, held: Sequence[RowResult]) -> None:
        """A table has no weights in it. The rule's are shown only if they lead to the table's very verdicts."""
        with suppress(InputError):  # The rule needs labels, so it was not the table's.
            rulings = _rulings(self.traces, range(len(self.traces)), self.rule, None)
            if all(agree(held[row], ruling) for row, ruling in rulings.items()):
                self._rulings = rulings
                return
        message = (
            f"the verdicts are the table's own, but {self.rule.name} doesn't reach them again, so no weights are "
            "shown; if the table was made with a --rule or --seats, give the same here"
        )
        self.notices.append(Notice(code="verdicts_unexplained", message=message))


def _rule_of(fit: Fit, otherwise: Aggregator) -> Aggregator:
    with suppress(InputError):  # It was a user's own rule.
        return make_aggregator(fit.aggregator, **fit.settings or {})
    return otherwise


def _worked_out_again(count: int, rule: Aggregator, fit: Fit | None) -> Notice:
    how = f"by {rule.name}, from whatever golds are in this file"
    if fit:
        how = (
            f"by {rule.name}, from the labels of the fit that is now beside the log, without feedback, alarms or costs"
        )
    message = (
        f"{count:,} of these traces don't hold the verdict that was given, or were cut to fewer seats; their verdicts "
        f"are worked out again {how}, and may differ from those that were given"
    )
    return Notice(code="verdicts_redone", message=message)


def _rulings(
    traces: Sequence[Trace], rows: Sequence[int], unfitted_rule: Aggregator, fit: Fit | None
) -> dict[int, Ruling]:
    """As `aggregate` decides: no trace by a fit that saw its gold. Given a saved `fit`, by its labels alone."""
    recorded = read_recorded(traces, Layout(), None, None, None)
    if fit and fit.openings_only:
        traces = [trace.keeping(move for move in trace.moves if move.opens) for trace in traces]
    earlier = Earlier(fit, _labels_of(fit, traces)) if fit else None
    labelled = [] if fit else recorded.labelled_rows()
    answered = recorded.answered_rows()
    cross_fit = CrossFit(
        unfitted_rule, traces.__getitem__, recorded.fold_keys(), answered, labelled, Stakes(), None, earlier
    )
    alike: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for row in rows:
        trace = traces[row]
        if trace.moves:
            # Traces of equal votes share their parts, and so can share a ruling.
            parts = (trace.moves, trace.candidates, trace.seats, trace.merged, trace.attack)
            alike[cross_fit.fold_of_row[row], *map(id, parts)].append(row)
    rulings: dict[int, Ruling] = {}
    for fold, batch in batches_by_fold(((key[0], group) for key, group in alike.items()), _TRACES_AT_ONCE):
        for group, ruling in zip(batch, cross_fit.rulings([traces[x[0]] for x in batch], fold), strict=True):
            rulings |= dict.fromkeys(group, _checked_against(fit, ruling) if fit else ruling)
    return rulings


def _labels_of(fit: Fit, traces: Sequence[Trace]) -> list[Trace]:
    """Of only the seats that the traces have, which may have been narrowed."""
    kept = set(real_seats_in(traces)) & set(real_seats_in(fit.examples))
    return with_seats(fit.examples, kept or None)


def _checked_against(fit: Fit, ruling: Ruling) -> Ruling:
    """The fit that is there now may be of another council than the one that played."""
    gaps = origin_gaps(fit, ruling.blind.setup) if ruling.blind.setup else []
    if not gaps:
        return ruling
    return ruling._replace(calibrated=False, notices=[*map(not_calibrated, gaps), *ruling.notices])
