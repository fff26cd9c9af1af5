"""Every arm that a comparison scores. All are named before any is scored, so that a mistake costs no wait."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from council.aggregators.llm.base import LLMAggregator
from council.aggregators.registry import DEFAULT
from council.base.errors import InputError
from council.base.settings import nearest
from council.protocols.trace import Trace
from council.studies.ablations import ablated
from council.studies.advice import YARDSTICKS
from council.studies.arms import Arm, make_arms
from council.studies.debate import are_debates, debate_arms

#: The arms that are ablated when the caller names none.
_ABLATED_BY_DEFAULT = (DEFAULT, "bda-per-agent", "bda-confusion")


class Lineup:
    """The arms of a comparison, each with the run that it reads. Of several runs, an arm is named `RULE @ RUN`.

    Attributes:
        all: Each arm and its run, by the arm's name.
        main: The names of those that were asked for, and may be recommended. `shown` adds their variants.
        of_the_debate: Those of the `debate_arms`, on the first run that has debates.
        between_runs: Each main arm on a later run, with itself on the first.
    """

    def __init__(
        self,
        rules: Sequence[Arm],
        runs: Mapping[str, Sequence[Trace]],
        labels: int,
        seed: int,
        ablations: Collection[str],
        isotonic: bool,
        are_the_usual_rules: bool,
    ) -> None:
        self.all: dict[str, tuple[Arm, str]] = {}
        self._first_run, *later_runs = runs
        # These read no more than the first answers, which a protocol doesn't change.
        yardsticks = [arm for arm in rules if arm.name in YARDSTICKS]
        councils = [arm for arm in rules if arm not in yardsticks]
        self.main = self._add(rules, self._first_run) + [x for run in later_runs for x in self._add(councils, run)]
        to_ablate = [arm for arm in rules if not isinstance(arm.rule, LLMAggregator)]
        if are_the_usual_rules:
            to_ablate = [arm for arm in to_ablate if arm.name in _ABLATED_BY_DEFAULT]
        for run, traces in runs.items():
            self._add(list(ablated(to_ablate, ablations, max(trace.rounds for trace in traces), labels, seed)), run)
            if isotonic:
                self._add([replace(arm, name=f"{arm.name} + isotonic", isotonic=True) for arm in rules], run)
        self.shown = list(self.all)
        self.between_runs = [
            (_named(arm.name, run), _named(arm.name, self._first_run)) for run in later_runs for arm in councils
        ]
        self._add([arm for arm in make_arms(YARDSTICKS) if arm.name not in self.all], self._first_run)
        debated = next((run for run, traces in runs.items() if are_debates(traces)), None)
        self.of_the_debate = [] if debated is None else self._add(debate_arms(rules), debated)

    def baseline(self, wanted: str | None) -> str:
        """The name of the arm that the others are set against. One that names no run is of the first."""
        for name in (wanted or "plurality", _named(wanted or "plurality", self._first_run)):
            if name in self.shown:
                return name
        if wanted:
            raise InputError(f"the baseline {wanted!r} is not an arm; {nearest(wanted, self.shown)}")
        return self.main[0]

    def _add(self, arms: Sequence[Arm], run: str) -> list[str]:
        added = {(name := _named(arm.name, run)): (replace(arm, name=name), run) for arm in arms}
        self.all |= added
        return list(added)


def _named(arm: str, run: str) -> str:
    return f"{arm} @ {run}" if run and arm not in YARDSTICKS else arm
