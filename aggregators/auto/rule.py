"""The default rule: BDA extended with seat types, redundancy, online learning and early stopping."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import BaseModel, Field

from council.aggregators._core.additive import Share
from council.aggregators.auto.drift import Alarm, Monitor, openings, rates_differ
from council.aggregators.auto.model import SeatLogit, Weights
from council.aggregators.auto.priors import Constants
from council.aggregators.auto.stopping import Stage, fit_stages, lead
from council.aggregators.base import Aggregator, SeatEvidence, leaders
from council.base.errors import InputError
from council.base.frozen import Frozen
from council.base.settings import checked
from council.protocols.trace import Trace

#: After an alarm, the labels that it takes to be calibrated again.
LABELS_TO_RECOVER = 25
#: Online, the rule is refitted on this many of the latest labels, whenever they have grown by this share.
MOST_EXAMPLES = 2000
_REFIT_GROWTH = 0.04


class Example(Frozen):
    time: int
    trace: Trace


class Watch(BaseModel):
    """What changes with every question, labelled or not."""

    time: int = 0
    monitor: Monitor = Field(default_factory=Monitor)
    alarm: Alarm | None = None


class _State(Frozen):
    stages: list[tuple[Weights, int | None, float]]
    examples: list[Example]
    outdated: list[Example]
    unfitted: int
    watch: Watch


class Auto(Aggregator):
    """See docs/auto.md for the model.

    `false_alarm` bounds the chance of a false drift alarm in 1,000 questions. `stop_early` skips later rounds, and is
    the share of stopped games whose verdict may differ from the full game's.
    """

    name = "auto"
    constants = Constants()

    @checked
    def __init__(self, *, false_alarm: Share = 0.05, stop_early: bool | Share = False) -> None:
        self._level = false_alarm
        self._tolerance = 0.02 if stop_early is True else stop_early or None
        self._stages = [Stage(SeatLogit(self.constants))]
        self._calibration: list[tuple[Trace, str | None]] = []
        self._examples: list[Example] = []
        self._outdated: list[Example] = []
        self._unfitted = 0
        self._watch = Watch()

    def fit(self, traces: Sequence[Trace], golds: Sequence[str | None]) -> Self:
        """A gold may be None: such traces show which seats move together, and what is usual."""
        if len(golds) != len(traces):
            raise InputError(f"{len(traces)} traces need {len(traces)} golds, not {len(golds)}")
        self._stages = fit_stages(traces, golds, self.constants, self._tolerance)
        self.warnings_ = self._stages[0].model.warnings_
        # Most fits are never used online, so the baseline for that is drawn from these on first need.
        self._calibration = list(zip(traces, golds, strict=True))
        self._examples, self._outdated, self._unfitted, self._watch = [], [], 0, Watch()
        return self

    def posteriors(self, traces: Sequence[Trace]) -> list[dict[str, float]]:
        return [posterior for _, posterior in self._decided(list(traces))]

    def evidence(self, trace: Trace) -> dict[str, SeatEvidence]:
        stage, _ = self._decided([trace])[0]
        return stage.model.evidence(stage.view(trace))

    @property
    def stops_early(self) -> bool:
        return self._tolerance is not None

    def rounds_needed(self, traces: Sequence[Trace]) -> list[int]:
        return [stage.view(trace).rounds for trace, (stage, _) in zip(traces, self._decided(traces), strict=True)]

    def has_heard_enough(self, trace: Trace) -> bool:
        """Whether a game that stands like this can stop."""
        stages = (stage for stage in self._stages if stage.rounds is not None and stage.rounds <= trace.rounds)
        return not self._recovering and any(
            lead(stage.model.posteriors([stage.view(trace)])[0]) >= stage.enough for stage in stages
        )

    def observe(self, trace: Trace, gold: str | None = None) -> list[Alarm]:
        """Learn from one more question, with or without its right answer. Returns any new alarms."""
        label = None if gold is None else trace.gold_label(gold)
        watch = self.watch
        time, watch.time = watch.time, watch.time + 1
        alarms = self._raise(watch.monitor.see(trace, time, self._level))
        return alarms + ([] if label is None else self.label(trace, label, time))

    def label(self, trace: Trace, gold: str, time: int) -> list[Alarm]:
        """Learn the right answer to a question that was observed at `time`."""
        watch, example = self.watch, Example(time=time, trace=trace.skeleton().model_copy(update={"gold": gold}))
        if watch.alarm and time < watch.alarm.since:
            self._outdated = [*self._outdated, example][-MOST_EXAMPLES:]
            return []
        found = watch.monitor.grade(example.trace, time, self._level)
        if not self._recovering and len(self._examples) >= LABELS_TO_RECOVER:
            posterior = self.posteriors([trace])[0]
            answer = leaders(posterior)[0]
            found = watch.monitor.bet(posterior[answer], answer == gold, time, self._level) or found
        self._examples = [*self._examples, example][-MOST_EXAMPLES:]
        self._unfitted += 1
        alarms = self._raise(found)
        if self._unfitted >= _REFIT_GROWTH * len(self._examples):
            self._refit()
        return alarms + self._name_turned_seats()

    def cautions(self, trace: Trace) -> list[str]:
        return self.unrecovered()

    def unrecovered(self) -> list[str]:
        """The alarm, until there are enough labels from after it."""
        missing = LABELS_TO_RECOVER - len(self._examples)
        advice = f"give feedback on {missing} more verdicts, or calibrate again"
        return [f"drift alarm: {self._watch.alarm}; {advice}"] * self._recovering

    def recovered(self) -> list[str]:
        """The alarm from then on."""
        alarm = self._watch.alarm
        return [f"refitted on feedback after a drift alarm: {alarm}"] if alarm and not self._recovering else []

    @property
    def watch(self) -> Watch:
        self._draw_baseline()
        return self._watch

    @watch.setter
    def watch(self, watch: Watch) -> None:
        self._watch = watch

    def _draw_baseline(self) -> None:
        for trace, gold in self._calibration:
            time, self._watch.time = self._watch.time, self._watch.time + 1
            self._watch.monitor.see(trace, time, None)
            if gold is not None:
                example = Example(time=time, trace=trace.skeleton().model_copy(update={"gold": trace.gold_label(gold)}))
                self._watch.monitor.grade(example.trace, time, None)
                self._examples.append(example)
        self._calibration = []
        del self._examples[:-MOST_EXAMPLES]

    @property
    def examples(self) -> list[Trace]:
        """The labelled traces that describe the council as it is now."""
        self._draw_baseline()
        return [example.trace for example in self._examples]

    def state(self) -> dict[str, Any]:
        watch, stages = self.watch, [(stage.model.learned_, stage.rounds, stage.enough) for stage in self._stages]
        state = _State(
            stages=stages, examples=self._examples, outdated=self._outdated, unfitted=self._unfitted, watch=watch
        )
        return state.model_dump(mode="json", exclude_defaults=True)

    def restore(self, state: dict[str, Any]) -> None:
        saved = _State.model_validate(state)
        stages = [Stage(SeatLogit(self.constants), rounds, enough) for _, rounds, enough in saved.stages]
        for stage, (weights, _, _) in zip(stages, saved.stages, strict=True):
            stage.model.learned_ = weights
        self._stages = stages
        self._examples, self._outdated, self._unfitted = saved.examples, saved.outdated, saved.unfitted
        self._calibration, self._watch = [], saved.watch

    @property
    def _recovering(self) -> bool:
        return self._watch.alarm is not None and len(self._examples) < LABELS_TO_RECOVER

    def _decided(self, traces: Sequence[Trace]) -> list[tuple[Stage, dict[str, float]]]:
        """Each trace is decided by the first stage that is sure enough, or at which its game ended."""
        found: dict[int, tuple[Stage, dict[str, float]]] = {}
        for stage in self._stages:
            rows = [row for row in range(len(traces)) if row not in found]
            for row, posterior in zip(rows, stage.model.posteriors([stage.view(traces[r]) for r in rows]), strict=True):
                if stage.rounds is None or traces[row].rounds <= stage.rounds or lead(posterior) >= stage.enough:
                    found[row] = (stage, posterior)
        return [found[row] for row in range(len(traces))]

    def _raise(self, alarm: Alarm | None) -> list[Alarm]:
        """Set aside the labels from before the change, and begin to watch anew."""
        if alarm is None:
            return []
        self._outdated = [example for example in self._examples if example.time < alarm.since] or self._outdated
        self._examples = [example for example in self._examples if example.time >= alarm.since]
        self._watch.alarm, self._watch.monitor = alarm, Monitor()
        for example in self._examples:
            self._watch.monitor.grade(example.trace, example.time, None)
        self._refit()
        return [alarm]

    def _refit(self) -> None:
        traces = [example.trace for example in self._examples]
        self._stages = fit_stages(traces, [trace.gold for trace in traces], self.constants, self._tolerance)
        self._unfitted = 0

    def _name_turned_seats(self) -> list[Alarm]:
        alarm = self._watch.alarm
        if alarm is None or len(self._examples) > 4 * LABELS_TO_RECOVER:
            return []
        before, after = _hits(self._outdated), _hits(self._examples)
        turned = [seat for seat in after if seat not in alarm.seats and rates_differ(before.get(seat, []), after[seat])]
        if not turned:
            return []
        seats = tuple(sorted((*alarm.seats, *turned)))
        changes = (f"{seat} (right {_share(before[seat])} before, {_share(after[seat])} since)" for seat in seats)
        self._watch.alarm = Alarm(
            kind="accuracy", since=alarm.since, seats=seats, message=f"turned: {', '.join(changes)}"
        )
        return [self._watch.alarm]


def _hits(examples: list[Example]) -> dict[str, list[bool]]:
    hits: dict[str, list[bool]] = {}
    for example in examples:
        for seat, answer in openings(example.trace).items():
            hits.setdefault(seat, []).append(answer == example.trace.gold)
    return hits


def _share(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)}"
