"""The interface of a decision rule, and the abilities that a rule may add to it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, Self, runtime_checkable

from council.base.cells import column_of
from council.base.frozen import Frozen
from council.protocols.trace import Trace

_TIE = 1e-9

#: A probability for each candidate.
Posterior = dict[str, float]
Unit = Literal["log-odds", "votes"]


class SeatEvidence(Frozen):
    """One seat's part in one decision. A value is None where the rule has no such notion.

    Attributes:
        answer: What the seat endorsed last.
        reliability: How often the rule expects the seat to be right.
        weight: What the seat's opening proposal adds to the proposed answer. Below zero, it counts against it.
            For a seat that only replied, what its last concession adds, or its last challenge takes away.
        contribution: What all its moves added to the verdict's lead over the runner-up.
        stance: The sign of `weight` in a word, `silent` if the seat made no move, or `not asked`.
        position_bias: On pairs, the share of its votes that go to the item shown first, less the share for the
            second: from -1 to 1, and 0 if the order doesn't sway it.

    `weight` and `contribution` are in log-odds, or in votes for a voting rule.
    """

    answer: str | None
    reliability: float | None = None
    weight: float | None = None
    contribution: float | None = None
    stance: Literal["trusted", "inverted", "ignored", "silent", "not asked"] | None = None
    position_bias: float | None = None


class Aggregator(ABC):
    """A decision rule: it turns traces into a probability for each candidate.

    Implement `posteriors`, and `fit` if the rule learns from labels. A rule that also has the method of
    `LearnsFromFeedback`, `LearnsFromUnlabelled`, `StopsEarly` or `Escalates` gains that ability in a council.

    >>> class FirstSpeaker(Aggregator):
    ...     def posteriors(self, traces):
    ...         return [{label: float(label == t.moves[0].answer) for label in t.labels} for t in traces]
    >>> FirstSpeaker().posteriors([Trace.from_votes(["yes", "no"], [{"a": "no", "b": "yes"}])])
    [{'yes': 0.0, 'no': 1.0}]
    """

    name: str = "custom"
    #: Whether fitting is meant to make the confidence a probability. A vote share, for one, is not.
    calibrates: bool = True
    #: Whether `fit` reads the golds. In a comparison, a rule that doesn't is fitted on every trace.
    supervised: bool = True
    #: Whether the rule has nothing to go on until it is fitted.
    needs_fit: bool = False
    #: Whether it reads only candidates, seats, typed moves and its `reads_columns`. Rows that are alike in those then
    #: share one verdict, which is far quicker. A subclass may read more, and so doesn't inherit this.
    reads_votes_alone: bool = False
    #: The columns of `trace.row` that it reads. A saved fit keeps these and no others, since they may be private.
    reads_columns: Collection[str] = ()
    #: The most that a drift alarm may fire by chance in 1,000 questions, in a council that uses this rule.
    false_alarm: float = 0.05
    #: If the rule escalates: the share of questions that go to every seat all the same, for the drift alarm.
    audit: float = 0.05
    #: Raise it whenever `state` changes its shape, and handle the old shape in `migrate_state`.
    state_version: int = 1
    #: Whether this very object has been fitted. The built-in rules set it.
    fitted_: bool = False
    #: Reasons to doubt the last fit.
    warnings_: Sequence[str] = ()

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        cls.reads_votes_alone = vars(cls).get("reads_votes_alone", cls.__module__.startswith("council."))

    def fit(self, traces: Sequence[Trace], golds: Sequence[str]) -> Self:
        """Learn from traces and their right answers, forgetting any earlier fit."""
        return self

    @abstractmethod
    def posteriors(self, traces: Sequence[Trace]) -> list[dict[str, float]]:
        """For each trace, a probability for each of its candidates."""

    def evidence(self, trace: Trace) -> dict[str, SeatEvidence]:
        """Each seat's part in the decision on one trace."""
        return {seat: SeatEvidence(answer=answer) for seat, answer in trace.last_answers().items()}

    def cautions(self, trace: Trace) -> list[str]:
        """Reasons why the fit may not hold for this trace. With any, the verdict is not calibrated."""
        return []

    def state(self) -> dict[str, Any] | None:
        """What `fit` learned, as JSON data. With None, the rule is fitted again whenever its fit is loaded."""
        return None

    def restore(self, state: dict[str, Any]) -> None:
        """Take up what `state` returned."""
        raise NotImplementedError(f"{self.name} returns a state but can't restore one")

    def migrate_state(self, state: dict[str, Any], version: int) -> dict[str, Any] | None:
        """A state stored under `version`, in the shape of the next version. With None, the rule is fitted again."""
        return None


@runtime_checkable
class LearnsFromFeedback(Protocol):
    """A rule that goes on learning from labels after `fit`. Any other stays as it was fitted, until seats drift."""

    def learn_from_feedback(self, traces: Sequence[Trace], golds: Sequence[str]) -> None:
        """Add these labels to what was learned.

        A running council passes each label as it comes, and one that has just started passes all earlier ones at
        once. Both must have the same effect. The traces hold typed moves, and no prose.
        """


@runtime_checkable
class LearnsFromUnlabelled(Protocol):
    """A rule that learns from the questions that a council is asked, whose answers nobody has given."""

    def learn_from_unlabelled(self, traces: Sequence[Trace]) -> None:
        """Add these traces to what was learned. They come one by one or all at once, as feedback does."""


@runtime_checkable
class StopsEarly(Protocol):
    """A rule that can end a game before the protocol does, and so save its later calls."""

    def has_heard_enough(self, trace: Trace) -> bool:
        """Whether a game that stands like this can stop. It is asked after each round."""


@runtime_checkable
class Escalates(StopsEarly, Protocol):
    """A rule whose seats are asked one at a time. `has_heard_enough` is then asked after each opening too.

    Those traces list the seats that are yet to come in `not_asked`, and `posteriors` must allow for that.
    """

    def seats_in_order(self, prices: Mapping[str, float], costs: Mapping[str, float]) -> Sequence[str]:
        """The order of asking; empty to ask all at once. It is called whenever the rule has learned something.

        Args:
            prices: The dollars that each seat's opening costs, where that is known.
            costs: For any candidate, in lower case, how much its chance counts toward the verdict, if not 1.
        """


class Lead(NamedTuple):
    """The parts of one answer's lead over another. `terms` are those that are no one seat's."""

    evidence: dict[str, SeatEvidence]
    terms: dict[str, float]
    later_weights: dict[str, float]
    unit: Unit


@runtime_checkable
class ExplainsAnyAnswer(Protocol):
    """A built-in rule that can explain any answer, since under costs the verdict may not be the likeliest one."""

    def lead_between(self, trace: Trace, answer: str, rival: str) -> Lead:
        """What the lead of `answer` over `rival` is made of."""


def first_two(scores: Mapping[str, float]) -> tuple[str, str]:
    """The answer and the runner-up."""
    answer = leaders(scores)[0]
    return answer, leaders({label: score for label, score in scores.items() if label != answer})[0]


def leaders(posterior: Mapping[str, float]) -> list[str]:
    """The likeliest candidates, in the order listed. The first of them is the answer."""
    top = max(posterior.values())
    return [label for label, chance in posterior.items() if chance >= top - _TIE]


def columns_read(rule: Aggregator, columns: Collection[str]) -> list[str]:
    """The rule's `reads_columns`, as they are spelled among these columns."""
    return [column for name in rule.reads_columns if (column := column_of(name, columns))]


def fitted(unfitted_rule: Aggregator, examples: Sequence[Trace]) -> Aggregator:
    """A copy of the rule, fitted on traces that carry their gold. It is not shown the gold on them."""
    rule = copy.deepcopy(unfitted_rule)
    rule.fit([trace.blinded() for trace in examples], [trace.gold or "" for trace in examples])
    return rule
