"""The default rule: BDA extended with seat types, redundancy, online learning, early stopping and escalation."""

import copy
import operator
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import Field

from council.aggregators._core.additive import Share
from council.aggregators.auto.asking_plan import AskingPlan, SmallerCouncils, cost_weighted
from council.aggregators.auto.by_kind import ModelByKind
from council.aggregators.auto.group_bias import GroupBias, value_in
from council.aggregators.auto.priors import Constants
from council.aggregators.auto.state import VERSION, AutoState, StoredHistory, StoredStage, from_version_1
from council.aggregators.auto.stopping import Stage, first_to_hear_all, fit_stages, lead
from council.aggregators.base import Aggregator, Lead, SeatEvidence, columns_read, first_two
from council.aggregators.drift.alarm import Alarm
from council.aggregators.drift.history import LABELS_TO_RECOVER, MOST_EXAMPLES, History
from council.aggregators.drift.liars import trusts_a_known_liar
from council.aggregators.drift.notices import standing_alarm
from council.aggregators.drift.records import Example
from council.base.cells import column_key, column_named, column_of
from council.base.errors import InputError
from council.base.settings import checked, nearest
from council.protocols.openings import opened_as_it_ended
from council.protocols.trace import Trace

#: Online, the rule is refitted whenever its labels have grown by this share.
_REFIT_GROWTH = 0.04
_USUAL_TOLERANCE = 0.02


class Auto(Aggregator):
    """Weighs each seat by its record: a liar is inverted, noise is ignored, and copies share one weight.

    The model is a Bayesian conditional logit. A candidate's score is a weighted sum of who proposed, later endorsed or
    challenged it. The weights are fitted under a few hypotheses about which seats are honest, lying or noise, and
    averaged by how well each explains the labels. With no labels it is a cautious vote on the opening answers.

    On a scale, a rating also speaks for the levels near it, and the labels show how harsh the seats are. On a pair,
    a seat's votes in the two orders share one weight.

    Source: ours, extending Bayesian Dialectical Argumentation (Stan and Napoletano, arXiv 2610.02005).

    Args:
        false_alarm: The most that a drift alarm may fire by chance in 1,000 questions.
        stop_early: Skip the rounds that are unlikely to change the verdict. A number is the share of stopped games
            whose verdict may differ from the full game's; True means 0.02.
        escalate: Ask the seats one at a time, only while more answers are worth their price, and stop early too.
        audit: With `escalate`, the share of spot checks: questions that go to every seat, for the drift alarm.
        by: Columns of the row, such as `system`. Each value gets a shrunken bias, so that confidence holds within
            each. The same votes may then give two rows different verdicts. In one text, join columns with `+`.

    >>> from council import Simulator, make_aggregator
    >>> traces = Simulator([0.9, 0.1, 0.1], rounds=1).traces(30)
    >>> rule = make_aggregator("auto").fit(traces, [trace.gold for trace in traces])
    >>> [seat.stance for seat in rule.evidence(traces[0]).values()]
    ['trusted', 'inverted', 'inverted']
    """

    name = "auto"
    state_version = VERSION
    constants = Constants()

    @checked
    def __init__(
        self,
        *,
        false_alarm: Share = 0.05,
        stop_early: bool | Share = False,
        escalate: bool = False,
        audit: Annotated[float, Field(ge=0, le=1)] = 0.05,
        by: str | Sequence[str] | None = None,
    ) -> None:
        self.by = _column_names(by or ())
        self.reads_columns = (*self.reads_columns, *self.by)
        self._bias = GroupBias()
        self.false_alarm = false_alarm
        self.escalate = escalate
        self.audit = audit
        stop_early = stop_early or escalate
        self._tolerance = _USUAL_TOLERANCE if stop_early is True else stop_early or None
        self._stages = [Stage(ModelByKind(self.constants))]
        self._examples: list[tuple[Trace, str]] = []
        self._unfitted = 0
        # Most fits are never asked to `observe`, so the history is drawn from the calibration on first need.
        self._calibration: list[tuple[Trace, str | None]] = []
        self._history: History | None = None
        self._smaller = SmallerCouncils([], self.constants)
        self._plan: AskingPlan | None = None
        self._plan_is_current = False
        self._costs: Mapping[str, float] = {}

    def fit(self, traces: Sequence[Trace], golds: Sequence[str | None]) -> Self:
        """Fit the rule. A gold may be None: such traces show which seats move together, and what is usual."""
        if len(golds) != len(traces):
            raise InputError(f"{len(traces)} traces need {len(traces)} golds, not {len(golds)}")
        self._stages = fit_stages(traces, golds, self.constants, self._tolerance)
        self.warnings_ = first_to_hear_all(self._stages, traces).model.warnings
        self._calibration = list(zip(traces, golds, strict=True))
        self._examples = [(trace, gold) for trace, gold in self._calibration if gold is not None][-MOST_EXAMPLES:]
        self._unfitted = 0
        self._history = None
        self._fitted_on(self._examples)
        self._fit_the_bias(self._examples)
        self.fitted_ = True
        return self

    def posteriors(self, traces: Sequence[Trace]) -> list[dict[str, float]]:
        traces = list(traces)
        return self._bias.applied(traces, self._by_the_votes(traces))

    def evidence(self, trace: Trace) -> dict[str, SeatEvidence]:
        trace = self._as_read(trace)
        stage, posterior = self._decided([trace])[0]
        model = stage.model.of(trace.task)
        if not self._bias.weights:
            return model.evidence(stage.view(trace))
        return model.lead_between(stage.view(trace), *first_two(self._bias.applied([trace], [posterior])[0])).evidence

    def lead_between(self, trace: Trace, answer: str, rival: str) -> Lead:
        """What the lead of `answer` over `rival` is made of."""
        trace = self._as_read(trace)
        if len(self._stages) == 1 and not (trace.not_asked or self._bias.weights):
            return self._stages[0].model.of(trace.task).lead_between(trace, answer, rival)
        stage, posterior = self._decided([trace])[0]
        found = stage.model.of(trace.task).lead_between(stage.view(trace), answer, rival)
        if self._bias.weights:
            shifts = dict(zip(posterior, self._bias.shifts([trace], [posterior])[0].tolist(), strict=True))
            found.terms["by"] = shifts[answer] - shifts[rival]
        return found

    def has_heard_enough(self, trace: Trace) -> bool:
        """Whether a game that stands like this can stop. Without `stop_early` or `escalate`, it never can."""
        if trace.not_asked:
            return self._plan is not None and self._plan.is_enough(trace)
        stages = (stage for stage in self._stages if stage.rounds is not None and stage.rounds <= trace.rounds)
        return any(self._is_sure(stage, stage.model.posteriors([stage.view(trace)])[0]) for stage in stages)

    def seats_in_order(self, prices: Mapping[str, float], costs: Mapping[str, float]) -> Sequence[str]:
        """The seats to ask, the most informative for its price first. Empty without `escalate` or 10 labels."""
        if not self.escalate:
            return ()
        if self._plan is None or not self._plan_is_current or self._plan.prices_and_costs != (prices, costs):
            self._costs = costs
            self._plan = AskingPlan(self._smaller, self._stages[0].model, self._by_the_votes, prices, costs)
            self._plan_is_current = True
        return self._plan.order

    def learn_from_feedback(self, traces: Sequence[Trace], golds: Sequence[str]) -> None:
        """Add labels, and refit if they have grown by 4% since the last fit."""
        examples = [*self._examples, *zip(traces, golds, strict=True)]
        refit_at = None
        for count in range(len(self._examples) + 1, len(examples) + 1):
            self._unfitted += 1
            if self._unfitted >= _REFIT_GROWTH * min(count, MOST_EXAMPLES):
                refit_at = count
                self._unfitted = 0
        if refit_at:
            self._refit(examples[:refit_at][-MOST_EXAMPLES:])
        self._examples = examples[-MOST_EXAMPLES:]

    def observe(self, trace: Trace, gold: str | None = None) -> list[Alarm]:
        """Watch one more question for drift, without a council, and learn its right answer if that is given.

        Returns any new alarms. After one, only the labels from after the change count.
        """
        labelled = self._with_gold(trace, gold)
        history = self._drawn_history()
        learned = history.examples
        seen = history.observation_of(trace, None).decided(self.posteriors([trace])[0], not history.recovering)
        history.add_observation(seen)
        events = []
        alarm = history.test_answers(self.false_alarm)
        if alarm and alarm.cause == "turned":
            events.append(history.event("raised", alarm))
            history.add_event(events[0])
        if gold is not None:
            history.add_label(Example(seen=seen, trace=labelled))
            for event in history.test_labels(self.false_alarm):
                events.append(event)
                history.add_event(event)
        self._follow(history, learned)
        return [event.alarm for event in events]

    def cautions(self, trace: Trace) -> list[str]:
        """Any alarm that `observe` has raised and that still stands, and any value of `by` that has no label."""
        cautions = [notice.message for notice in standing_alarm(self._history)] if self._history else []
        for column, known in self._bias.weights.items():
            if (value := value_in(trace, column)) in known:
                continue
            if not value:
                cautions.append(f"`by` names {column!r}, and this row has none; give it as a row with that column")
            elif any(known):
                cautions.append(f"the fit has no label whose {column} is {value!r:.80}; label some of those rows")
            else:
                cautions.append(f"`by` names {column!r}, and the fit's labels have none; calibrate on rows that do")
        return cautions

    def state(self) -> dict[str, Any]:
        has_unlabelled = any(gold is None for _, gold in self._calibration)
        history = self._drawn_history() if has_unlabelled else self._history
        state = AutoState(
            stages=list(map(StoredStage.of, self._stages)),
            examples=[self._with_gold(trace, gold) for trace, gold in self._examples],
            unfitted=self._unfitted,
            bias=self._bias,
            history=StoredHistory.of(history) if history else None,
        )
        return state.model_dump(mode="json", exclude_defaults=True)

    def restore(self, state: dict[str, Any]) -> None:
        # A program may have kept a state itself, with no version beside it.
        saved = AutoState.model_validate(from_version_1(state) if "watch" in state else state)
        self._stages = [stage.restored(self.constants) for stage in saved.stages]
        self._examples = [(trace, trace.gold or "") for trace in saved.examples]
        self._calibration = list(self._examples)
        self._unfitted = saved.unfitted
        self._bias = saved.bias
        self._fitted_on(self._examples[: len(self._examples) - saved.unfitted])
        self.fitted_ = True
        self._history = saved.history.restored() if saved.history else None

    def migrate_state(self, state: dict[str, Any], version: int) -> dict[str, Any] | None:
        return from_version_1(state) if version == 1 else None

    def _follow(self, history: History, learned: Sequence[Example]) -> None:
        """Bring the fit up to date with the history's labels. `learned` are those that it had before."""
        examples = history.examples
        still_there = len(examples) >= len(learned) and all(map(operator.is_, examples, learned))
        if still_there and (not history.raised or len(learned) >= LABELS_TO_RECOVER or examples == learned):
            new = [example.trace for example in examples[len(learned) :]]
            self.learn_from_feedback(new, [trace.gold or "" for trace in new])
            return
        self._examples = [(example.trace, example.trace.gold or "") for example in examples][-MOST_EXAMPLES:]
        self._unfitted = 0
        old = copy.copy(self)
        self._refit(self._examples)
        if history.recovering and trusts_a_known_liar(self, old, history.examples_before_the_alarm()):
            self._stages = old._stages
            self._smaller = old._smaller
            self._bias = old._bias

    def _drawn_history(self) -> History:
        if self._history is None:
            calibration = [self._with_gold(trace, gold) for trace, gold in self._calibration]
            self._history = History.of_calibration(calibration, self)
        return self._history

    def _by_the_votes(self, traces: Sequence[Trace]) -> list[dict[str, float]]:
        """The posteriors before any bias. They alone say when a game may stop."""
        return [posterior for _, posterior in self._decided(list(map(self._as_read, traces)))]

    def _as_read(self, trace: Trace) -> Trace:
        """The trace to score. With no labels only openings count, so a lone proposer's last answer stands in."""
        return trace if self._examples or trace.rounds == 1 else opened_as_it_ended(trace)

    def _decided(self, traces: Sequence[Trace]) -> list[tuple[Stage, dict[str, float]]]:
        """Each trace's stage and posterior. That is the first stage that is sure enough, or where its game ended."""
        found = self._decided_by_fewer(traces)
        for stage in self._stages:
            rows = [row for row in range(len(traces)) if row not in found]
            posteriors = stage.model.posteriors([stage.view(traces[row]) for row in rows])
            for row, posterior in zip(rows, posteriors, strict=True):
                if stage.rounds is None or traces[row].rounds <= stage.rounds or self._is_sure(stage, posterior):
                    found[row] = (stage, posterior)
        return [found[row] for row in range(len(traces))]

    def _decided_by_fewer(self, traces: Sequence[Trace]) -> dict[int, tuple[Stage, dict[str, float]]]:
        """The stage and posterior, by row, of each trace in which some seats were not asked."""
        rows_by_seats = defaultdict(list)
        for row, trace in enumerate(traces):
            if trace.not_asked:
                rows_by_seats[frozenset(trace.seats_that_moved)].append(row)
        found = {}
        for seats, rows in rows_by_seats.items():
            stage = Stage(self._smaller.of(seats))
            posteriors = stage.model.posteriors([traces[row] for row in rows])
            found.update({row: (stage, posterior) for row, posterior in zip(rows, posteriors, strict=True)})
        return found

    def _is_sure(self, stage: Stage, posterior: dict[str, float]) -> bool:
        """Whether the lead is enough to stop. Under costs, even a far likeliest answer may leave doubt."""
        return min(lead(posterior), lead(cost_weighted(posterior, self._costs))) >= stage.enough

    def _fitted_on(self, examples: Sequence[tuple[Trace, str]]) -> None:
        self._smaller = SmallerCouncils(examples, self.constants)
        self._plan_is_current = False

    def _refit(self, examples: Sequence[tuple[Trace, str]]) -> None:
        traces = [trace for trace, _ in examples]
        self._stages = fit_stages(traces, [gold for _, gold in examples], self.constants, self._tolerance)
        self._fitted_on(examples)
        self._fit_the_bias(examples)

    def _fit_the_bias(self, examples: Sequence[tuple[Trace, str]]) -> None:
        self._bias = GroupBias()
        if self.by and examples:
            traces = [trace for trace, _ in examples]
            golds = [gold if gold in trace.labels else trace.gold_label(gold) for trace, gold in examples]
            self._bias = GroupBias.fit(self.by, traces, self._by_the_votes(traces), golds)

    def _with_gold(self, trace: Trace, gold: str | None) -> Trace:
        skeleton = trace.skeleton(columns_read(self, trace.row))
        return skeleton.model_copy(update={"gold": None if gold is None else trace.gold_label(gold)})


def _column_names(by: str | Sequence[str]) -> tuple[str, ...]:
    names = [name.strip() for name in (re.split("[+,]", by) if isinstance(by, str) else by)]
    if not all(names) or column_named("gold", names):
        raise InputError(f"`by` takes the names of columns other than the gold, not {by!r:.200}")
    return tuple({column_key(name): name for name in names}.values())


def by_columns(rule: Aggregator) -> Sequence[str]:
    """The columns for whose values a rule learns a bias."""
    return rule.by if isinstance(rule, Auto) else ()


def require_by_columns(rule: Aggregator, readable: Collection[str], table: str) -> None:
    """Refuse a table in which a column of `by` is not among those that a rule may read."""
    for name in by_columns(rule):
        if column_of(name, readable) is None:
            hint = f"; {nearest(name, readable)}" if readable else ""
            raise InputError(f"{table}: `by` needs a column {name!r} that is no gold, vote or question{hint}")
