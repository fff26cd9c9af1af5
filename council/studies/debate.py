"""Whether debate helped: the last vote against the first, and a rule with the later rounds against it without."""

from collections.abc import Sequence
from dataclasses import replace

from council.aggregators.registry import DEFAULT, make_aggregator
from council.protocols.openings import only_openings
from council.protocols.trace import Trace
from council.studies.advice import SLIGHT_BRIER, YARDSTICKS, brier_in_words, points_in_words
from council.studies.arms import Arm
from council.studies.bootstrap import BootstrapScores
from council.studies.results import ArmResult, Debate, Difference


def are_debates(traces: Sequence[Trace]) -> bool:
    return any(not move.opens for trace in traces for move in trace.moves)


def debate_arms(arms: Sequence[Arm]) -> list[Arm]:
    """The two votes; and then, if one of these arms learns from the later rounds, that one without them and with."""
    vote = make_aggregator("plurality")
    votes = [Arm("first vote", vote, _before_the_debate), Arm("last vote", vote)]
    learners = [arm for arm in arms if arm.rule.supervised and arm.rule.name not in YARDSTICKS]
    if not learners:
        return votes
    chosen = min(learners, key=lambda arm: arm.rule.name != DEFAULT)
    return [*votes, replace(chosen, name=f"{chosen.name} on the first vote", view=_before_the_debate), chosen]


def _before_the_debate(trace: Trace) -> Trace:
    last_opening = max((move.round for move in trace.moves if move.opens), default=0)
    return only_openings(trace.up_to(last_opening + 1))


def debate_in(bootstrap: BootstrapScores, results: Sequence[ArmResult]) -> Debate:
    """What debate did, from the `results` of the `debate_arms`, in their order."""
    first, last, *of_the_rule = results
    votes = bootstrap.head_to_head(last.arm, first.arm)
    low, high = votes.accuracy.interval
    finding = "helps" if low > 0 else "hurts" if high < 0 else ""
    figures = (
        f"the last vote is right on {last.accuracy:.1%} and the first on {first.accuracy:.1%} "
        f"({points_in_words(votes.accuracy)})"
    )
    rule = None
    if of_the_rule:
        before, after = of_the_rule
        rule = bootstrap.head_to_head(after.arm, before.arm)
    if rule and rule.brier and before.brier is not None:
        finding = _with_the_rule(finding, rule.brier, before.brier, after.arm)
        figures += (
            f", and the later rounds take the Brier score of {after.arm} from {before.brier:.3f} to {after.brier:.3f} "
            f"({brier_in_words(rule.brier)})"
        )
    finding = finding or "is not shown to help"
    calls = f"{last.calls:.1f} calls a question instead of {first.calls:.1f}"
    run = last.arm.partition(" @ ")[2]
    sentence = f"Debate {finding} {f'in {run}' if run else 'here'}: {figures}, for {calls}."
    return Debate(finding=finding, sentence=sentence, arms=results, votes=votes, rule=rule)


def _with_the_rule(to_a_vote: str, brier: Difference, brier_before: float, rule: str) -> str:
    """What debate does, given what it does `to_a_vote`, if anything, and how it changes a rule's Brier score."""
    low, high = brier.interval
    if low <= 0 <= high:
        return to_a_vote and f"{to_a_vote} a plain vote"
    to_the_rule = "helps" if high < 0 else "hurts"
    degree = " a little" if max(-low, high) <= SLIGHT_BRIER * brier_before else ""
    if to_a_vote in ("", to_the_rule):
        return to_the_rule + degree
    return f"{to_a_vote} a plain vote, but {to_the_rule} {rule}{degree}"
