"""What a fit can vouch for, and what it can't."""

from statistics import fmean

from council.aggregators.base import Aggregator
from council.base.notices import Notice
from council.files.fits import Fit
from council.protocols.parsing.open_answers import NONE_OF_THESE
from council.protocols.records import Setup
from council.protocols.trace import Trace

FEWEST_LABELS = 5
_WORSE_THAN_GUESSING = 0.05
_EXAMPLES_CHECKED = 200


class FitCoverage:
    """The council, and the kinds of question, that calibration saw."""

    def __init__(self, fit: Fit, setup: Setup, rule: Aggregator) -> None:
        self._fit = fit
        self._kinds = {trace.bare for trace in fit.examples}
        self._sizes = {len(trace.labels) for trace in fit.examples if not trace.bare}
        self._listed = {seat for trace in fit.examples for seat in trace.seats}
        self._heard = {move.seat for trace in fit.examples for move in trace.moves}
        self._notices = [*fit.notices, *_unmatched_golds(fit)]
        #: Why no verdict of this fit can be called calibrated.
        self.gaps = _changes(fit, setup)
        if rule.calibrates:
            self.gaps += _too_weak(fit, rule)

    def gaps_for(self, trace: Trace) -> list[Notice]:
        """Why this verdict in particular can't be called calibrated."""
        gaps = [
            Notice(code="seat_not_in_fit", message=f"seat {seat} never moved in calibration; calibrate again")
            for seat in sorted({move.seat for move in trace.moves} & self._listed - self._heard)
        ]
        for seat, name in sorted({(call.seat, call.served_by) for call in trace.calls if call.served_by}):
            known = self._fit.served_by.get(seat, (name,))
            if name not in known:
                message = f"seat {seat} is now served by {name}, and was by {known[0]}; calibrate with --fresh"
                gaps.append(Notice(code="served_model_changed", message=message))
        if trace.bare not in self._kinds:
            message = f"the fit saw no question {'without' if trace.bare else 'with'} candidates"
            gaps.append(Notice(code="question_outside_fit", message=message))
        return gaps

    def saw_size(self, trace: Trace) -> bool:
        return trace.bare or not self._sizes or min(self._sizes) <= len(trace.labels) <= max(self._sizes)

    def notices_for(self, trace: Trace) -> list[Notice]:
        if self.saw_size(trace):
            return self._notices
        message = f"this question has {len(trace.labels)} candidates, and the fit saw only {sorted(self._sizes)}"
        return [*self._notices, Notice(code="candidate_count", message=message)]


def _changes(fit: Fit, setup: Setup) -> list[Notice]:
    changes = setup.changes_since(fit.setup) if fit.setup else []
    if not changes:
        return []
    return [Notice(code="council_changed", message=f"since the fit was made, {'; '.join(changes)}; calibrate again")]


def _too_weak(fit: Fit, rule: Aggregator) -> list[Notice]:
    if len(fit.examples) < FEWEST_LABELS:
        return [Notice(code="too_few_labels", message=f"a fit needs at least {FEWEST_LABELS} labels")]
    examples = fit.examples[-_EXAMPLES_CHECKED:]
    posteriors = rule.posteriors([trace.blinded() for trace in examples])
    excess_brier = fmean(map(_brier_over_guessing, examples, posteriors))
    if excess_brier <= _WORSE_THAN_GUESSING:
        return []
    message = f"{rule.name} does worse than guessing on its own calibration questions; try another rule"
    return [Notice(code="worse_than_guessing", message=message)]


def _brier_over_guessing(trace: Trace, posterior: dict[str, float]) -> float:
    brier = sum((1 - chance if label == trace.gold else chance) ** 2 for label, chance in posterior.items())
    return brier - (1 - 1 / len(posterior))


def _unmatched_golds(fit: Fit) -> list[Notice]:
    bare = [trace for trace in fit.examples if trace.bare]
    unmatched = [trace for trace in bare if trace.gold == NONE_OF_THESE]
    if 3 * len(unmatched) <= len(bare):
        return []
    message = (
        f"{len(unmatched)} of {len(bare)} gold answers matched no seat's, such as {unmatched[0].gold_text!r:.60} "
        f"against {unmatched[0].labels[:-1]!r:.120}; if they are paraphrases, set a `judge`"
    )
    return [Notice(code="unmatched_golds", message=message)]
