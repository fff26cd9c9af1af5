"""From a rule's posterior to an answer: corrected for the base rate, and chosen by expected cost."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from council.aggregators.base import Aggregator, ExplainsAnyAnswer, Lead, SeatEvidence, first_two, leaders
from council.aggregators.escalation import Escalator
from council.base.notices import Notice, notice_of
from council.calibration.verdict import Explanation, Standing, percent
from council.config.stakes import Stakes, by_label
from council.protocols.labels import label_key, match_label
from council.protocols.trace import Trace

Explained = tuple[dict[str, SeatEvidence], Explanation | None]

_LABELS_READ = 500
_ROUNDING = 1e-6
# A smaller probability has lost digits, or all of them.
_SMALLEST_EXACT = 1e-300


class Decision:
    """Turns the posteriors of a rule that was fitted on `examples` into answers, under costs and a base rate."""

    def __init__(self, stakes: Stakes, rule: Aggregator, examples: Sequence[Trace]) -> None:
        self._stakes = stakes
        self.rule = rule
        self._assumed = _mix_assumed_by(rule, examples[-_LABELS_READ:]) if stakes.base_rate else {}

    def posterior(self, trace: Trace) -> dict[str, float]:
        return self.corrected(self.rule.posteriors([trace])[0])

    def corrected(self, posterior: dict[str, float]) -> dict[str, float]:
        """The posterior under the real base rate: by Bayes' rule, that replaces the mix that the rule assumes."""
        factors = self._base_rate_factors(posterior)
        if not factors:
            return posterior
        weights = {label: chance * factors[label] for label, chance in posterior.items()}
        total = sum(weights.values())
        return {label: weight / total for label, weight in weights.items()} if total else posterior

    def _base_rate_factors(self, posterior: Mapping[str, float]) -> dict[str, float]:
        named = by_label(self._stakes.base_rate, posterior)
        if not named:
            return {}
        # As if one more label were spread over the candidates, so that none has a share of 0.
        assumed = {label: self._assumed.get(label_key(label), 0) + 1 / len(posterior) for label in posterior}
        real = _with_the_rest(named, assumed)
        return {label: real[label] / assumed[label] for label in posterior}

    def merits(self, posterior: Mapping[str, float]) -> Mapping[str, float]:
        """The expected cost that each answer averts. The most is the answer of least expected cost."""
        costs = by_label(self._stakes.costs, posterior)
        if not costs:
            return posterior
        highest = max(costs.get(label, 1) for label in posterior)
        return {label: chance * costs.get(label, 1) / highest for label, chance in posterior.items()}

    def escalator(self, prices: Mapping[str, float]) -> Escalator:
        """The rule's escalator. It is told how the stakes weigh each class, to know where a verdict is in doubt."""
        classes = list(dict.fromkeys([*self._assumed, *map(label_key, self._stakes.costs or ())]))
        weights = self.merits(self.corrected(dict.fromkeys(classes, 1.0))) if self._assumed else self._stakes.costs
        return Escalator.of(self.rule, prices, {label_key(label): x for label, x in (weights or {}).items()})

    def answer(self, posterior: Mapping[str, float]) -> str:
        return leaders(self.merits(posterior))[0]

    def notices(self, posterior: Mapping[str, float]) -> list[Notice]:
        answer, *tied = leaders(self.merits(posterior))
        likeliest = leaders(posterior)
        notices = []
        if tied:
            message = f"a tie between {', '.join(map(repr, [answer, *tied]))}; the first listed is the answer"
            notices.append(notice_of("tie", message, answers=[answer, *tied]))
        if answer not in likeliest:
            message = (
                f"{answer!r} has the least expected cost, though {likeliest[0]!r} is likelier, "
                f"at {percent(posterior[likeliest[0]])}"
            )
            notices.append(notice_of("costs_decided", message, likeliest=likeliest[0], chance=posterior[likeliest[0]]))
        named = [*(self._stakes.costs or ()), *(self._stakes.base_rate or ())]
        if absent := [name for name in named if match_label(name, posterior) is None]:
            message = f"{absent[0]!r} has a cost or a base rate, but is not one of this question's candidates"
            notices.append(notice_of("stakes_not_used", message, classes=absent))
        return notices

    def evidence(self, trace: Trace, posterior: Mapping[str, float]) -> dict[str, SeatEvidence]:
        """Each seat's evidence, as part of the lead of the answer given, which may not be the rule's own."""
        rule = self.rule
        if not (self._stakes.costs or self._stakes.base_rate):
            return rule.evidence(trace)
        ranked = first_two(self.merits(posterior))
        if isinstance(rule, ExplainsAnyAnswer):
            return rule.lead_between(trace, *ranked).evidence
        evidence = rule.evidence(trace)
        if ranked == first_two(rule.posteriors([trace])[0]):
            return evidence
        return {seat: part.model_copy(update={"contribution": None}) for seat, part in evidence.items()}

    def explained(self, trace: Trace, posterior: Mapping[str, float]) -> Explained:
        """The evidence, and what makes it add up. A user's own rule need not be a sum, and has no explanation."""
        # A user's subclass of one of our rules may have evidence of its own.
        has_our_evidence = self.rule.evidence.__module__.startswith("council.")
        if not (isinstance(self.rule, ExplainsAnyAnswer) and has_our_evidence):
            return self.evidence(trace, posterior), None
        merits = self.merits(posterior)
        answer, rival = first_two(merits)
        lead = self.rule.lead_between(trace, answer, rival)
        factors = {"correction": self._base_rate_factors(posterior), "costs": by_label(self._stakes.costs, posterior)}
        if not all(factor.get(label, 1) for factor in factors.values() for label in (answer, rival)):
            return lead.evidence, None  # The stakes rule the rival out, so the lead is infinite.
        ratios = {name: factor.get(answer, 1) / factor.get(rival, 1) for name, factor in factors.items()}
        terms: dict[Any, float] = lead.terms | _stakes_as_terms(lead, ratios)
        total = sum(part.contribution or 0 for part in lead.evidence.values()) + sum(terms.values())
        if lead.unit == "log-odds" and merits[rival] > _SMALLEST_EXACT:
            log_odds = math.log(merits[answer] / merits[rival])
            terms["other"] = log_odds - total
            total = log_odds
        always_shown = "base_rate" if lead.unit == "log-odds" else None
        return lead.evidence, Explanation(
            runner_up=rival,
            total=total,
            unit=lead.unit,
            terms={name: term for name, term in terms.items() if abs(term) > _ROUNDING or name == always_shown},
            later_weights=lead.later_weights,
            earlier=self.earlier(trace),
        )

    def earlier(self, trace: Trace) -> list[Standing]:
        """How the verdict stood after each round but the last."""
        shorter = [trace.up_to(rounds) for rounds in range(1, trace.rounds)]
        posteriors = map(self.corrected, self.rule.posteriors(shorter) if shorter else ())
        return [Standing(answer=self.answer(posterior), posterior=posterior) for posterior in posteriors]


def _stakes_as_terms(lead: Lead, ratios: Mapping[str, float]) -> dict[str, float]:
    """The stakes as terms of the lead. Each ratio multiplies the answer's odds over its rival, or else its votes."""
    if lead.unit == "log-odds":
        return {name: math.log(ratio) for name, ratio in ratios.items()}
    votes = sum(max(part.contribution or 0, 0) for part in lead.evidence.values())
    terms = {}
    for name, ratio in ratios.items():
        terms[name] = votes * (ratio - 1)
        votes *= ratio
    return terms


def at_the_base_rate(examples: Sequence[Trace], stakes: Stakes) -> Sequence[Trace]:
    """As many of the labels as make a fair sample of the real mix: drawn by it, until some class runs out."""
    by_class = defaultdict(list)
    for trace in examples:
        by_class[trace.gold or ""].append(trace)
    counts = Counter({label: len(traces) for label, traces in by_class.items()})
    named = {match_label(name, counts) or name: share for name, share in (stakes.base_rate or {}).items()}
    if not named:
        return examples
    real = _with_the_rest(named, counts)
    dice = random.Random(0)
    drawn = []
    while left := by_class[dice.choices(list(real), list(real.values()))[0]]:
        drawn.append(left.pop())
    return drawn


def _with_the_rest(named: Mapping[str, float], mix: Mapping[str, float]) -> dict[str, float]:
    """Every class's share. Those that are not `named` split what is left in proportion to the `mix`."""
    others = {label: size for label, size in mix.items() if label not in named}
    left = max(1 - sum(named.values()), 0)
    return {**named, **{label: left * size / sum(others.values()) for label, size in others.items()}}


def _mix_assumed_by(rule: Aggregator, examples: Sequence[Trace]) -> dict[str, float]:
    """How many of its labels the rule expects in each class. That is near their real count, if it has learned it."""
    expected: dict[str, float] = defaultdict(float)
    for posterior in rule.posteriors([trace.blinded() for trace in examples]) if examples else ():
        for label, chance in posterior.items():
            expected[label_key(label)] += chance
    return expected
