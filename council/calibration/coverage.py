"""What a fit can vouch for, and what it can't."""

from statistics import fmean

from council.aggregators.base import Aggregator
from council.files.fits import Fit
from council.protocols.parsing.open_answers import NONE_OF_THESE
from council.protocols.trace import Trace

FEWEST_LABELS = 5
_WORSE_THAN_GUESSING = 0.05
_EXAMPLES_CHECKED = 200


def weaknesses(fit: Fit, rule: Aggregator) -> list[str]:
    """Why no verdict of this fit can be called calibrated."""
    if len(fit.examples) < FEWEST_LABELS:
        return [f"a fit needs at least {FEWEST_LABELS} labels"]
    examples = fit.examples[-_EXAMPLES_CHECKED:]
    excess_brier = fmean(
        sum((chance - (label == trace.gold)) ** 2 for label, chance in posterior.items()) - (1 - 1 / len(posterior))
        for trace, posterior in zip(examples, rule.posteriors([trace.blinded() for trace in examples]), strict=True)
    )
    if excess_brier > _WORSE_THAN_GUESSING:
        return [f"{rule.name} does worse than guessing on its own calibration questions; try another rule"]
    return []


class FitCoverage:
    """The kinds of question, and the seats, that calibration saw."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._kinds = {trace.bare for trace in fit.examples}
        self._sizes = {len(trace.labels) for trace in fit.examples if not trace.bare}
        self._listed = {seat for trace in fit.examples for seat in trace.seats}
        self._heard = {move.seat for trace in fit.examples for move in trace.moves}
        bare = [trace for trace in fit.examples if trace.bare]
        unmatched = [trace for trace in bare if trace.gold == NONE_OF_THESE]
        self._warnings = list(fit.warnings)
        if 3 * len(unmatched) > len(bare):
            self._warnings.append(
                f"{len(unmatched)} of {len(bare)} gold answers matched no seat's, "
                f"such as {unmatched[0].gold_text!r:.60} "
                f"against {unmatched[0].labels[:-1]!r:.120}; if they are paraphrases, set a `judge`"
            )

    def doubts(self, trace: Trace) -> list[str]:
        """Why this verdict can't be called calibrated."""
        found = [
            f"seat {seat} never moved in calibration; calibrate again"
            for seat in sorted({move.seat for move in trace.moves} & self._listed - self._heard)
        ]
        for seat, name in sorted({(call.seat, call.served_by) for call in trace.calls if call.served_by}):
            if name not in (known := self._fit.served_by.get(seat, (name,))):
                found.append(f"seat {seat} is now served by {name}, and was by {known[0]}; calibrate with --fresh")
        if trace.bare not in self._kinds:
            found.append(f"the fit saw no question {'without' if trace.bare else 'with'} candidates")
        return found

    def saw_size(self, trace: Trace) -> bool:
        return trace.bare or not self._sizes or min(self._sizes) <= len(trace.labels) <= max(self._sizes)

    def warnings(self, trace: Trace) -> list[str]:
        size, sizes = len(trace.labels), self._sizes
        if self.saw_size(trace):
            return self._warnings
        return [*self._warnings, f"this question has {size} candidates, and the fit saw only {sorted(sizes)}"]
