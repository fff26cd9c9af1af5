"""Verdicts that never saw their own row's gold, whatever has been done to their table."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from council.aggregators.base import Aggregator, leaders
from council.base.errors import InputError
from council.base.frozen import digest
from council.base.notices import Notice, notice_of
from council.calibration.coverage import FEWEST_LABELS
from council.calibration.decision import Decision
from council.calibration.fitted_rule import DecisionPolicy
from council.calibration.verdict import Verdict
from council.config.stakes import Stakes
from council.files.loading import Loaded
from council.grading.cross_fitting import Graded, RowOutcome, grade
from council.grading.sources import Part, rule_of, stakes_for, standing_verdicts
from council.grading.verdicts import Verdicts
from council.protocols.ratings import consensus
from council.protocols.rows import Rows

# A spreadsheet may have kept only a few digits of each probability.
_DIGITS = 4
_ROUNDING = 0.011


def unseen_verdicts(source: Any, part: Part) -> tuple[Graded, DecisionPolicy]:
    """The council's own verdicts, with `notices` of any that are not as the source has them; and how it decides."""
    loaded = _with_games(part)
    rule = rule_of(loaded)
    return as_unseen(source, loaded, standing_verdicts(source, loaded, part.reading, rule).graded, rule)


def as_unseen(source: Any, loaded: Loaded, standing: Graded, rule: Aggregator) -> tuple[Graded, DecisionPolicy]:
    """The same, from the verdicts that are `standing` on rows that have any games that can be found."""
    rows = loaded.rows
    policy = DecisionPolicy(rule, rows.task, stakes_for(loaded))
    graded = replace(standing, notices=[])
    if policy.rule.supervised and _is_by_a_saved_fit(source, loaded, graded):
        message = "the verdicts seem to be by a saved fit, which may have been calibrated on these very rows"
        if not rows.games:
            advice = f"{message}; if it was, the figures are too high, so keep the table's traces beside it"
            return replace(_restored(graded, policy), notices=[Notice(code="verdicts_redone", message=advice)]), policy
        message += "; so these are of a fit on the table's other labels"
        recorded = (loaded.provenance.rule or {}).get("name") if loaded.provenance else None
        if recorded not in (None, policy.rule.name):
            message += f", by {policy.rule.name}, since {recorded!r:.80} is not known without --plugin or its package"
        return replace(grade(rows, policy), notices=[Notice(code="verdicts_redone", message=message)]), policy
    return _restored(graded, policy) if loaded.table else graded, policy


def without_raters(rows: Rows, raters: Collection[str], policy: DecisionPolicy) -> Graded:
    """The verdicts of a fit on the golds that the rows would have without these raters."""
    golds = list(rows.given_golds)
    for row, ratings in rows.ratings.items():
        others = [gold for rater, gold in ratings.items() if rater not in raters]
        sides = consensus(others, rows.task) if others else []
        golds[row] = sides[int(digest(rows.contents[row]), 16) % len(sides)] if sides else None
    return grade(replace(rows, given_golds=golds, ratings={}), policy)


def _with_games(part: Part) -> Loaded:
    """The part's rows, with their games if those can be found."""
    loaded, reading, _ = part
    if loaded.table and not loaded.rows.games:
        with suppress(InputError):
            played = loaded.table.rows(reading.task, reading.seats, needs_games=True, wants_games=True)
            rows = replace(loaded.rows, games=played.games, game_of=played.game_of, failed=played.failed)
            return replace(loaded, rows=rows)
    return loaded


def _is_by_a_saved_fit(source: Any, loaded: Loaded, graded: Graded) -> bool:
    """Whether a fit on labels from elsewhere decided a labelled row. Feedback comes after its verdict, and is safe."""
    rows = graded.rows
    if isinstance(source, Verdicts) and source.summary.fit:
        return True
    may_be_decided = not loaded.provenance or loaded.provenance.shown
    if loaded.table and may_be_decided and len((loaded.before_the_sheet or rows).labelled) < FEWEST_LABELS:
        return any(verdict.calibrated for verdict in loaded.table.verdicts)
    games = map(rows.game, rows.labelled if rows.games else ())
    return any(game.verdict and game.verdict.get("fit") and not game.feedback_time for game in games)


def _restored(graded: Graded, policy: DecisionPolicy) -> Graded:
    """A table's verdicts, with those that a person has written over put back as their probabilities have them."""
    decision = Decision(Stakes(costs=policy.stakes.costs), policy.rule, [])

    def own(outcome: RowOutcome) -> RowOutcome:
        if not (isinstance(outcome, Verdict) and outcome.posterior):
            return outcome
        merits = decision.merits(outcome.posterior)
        first, *tied = leaders(merits)
        is_rounded = all(round(chance, _DIGITS) == chance for chance in outcome.posterior.values())
        is_near = merits.get(outcome.answer, -1) >= merits[first] - _ROUNDING * is_rounded
        # Without a record of the costs, only the row's own warning shows that they chose another answer.
        is_told_of = any(text.startswith(repr(outcome.answer)) for text in outcome.warnings)
        is_own = is_told_of or (is_near and not (tied and policy.task.candidates))
        return outcome if is_own else outcome.model_copy(update={"answer": first})

    outcomes = list(map(own, graded.outcomes))
    count = sum(outcomes[number].answer != graded.outcomes[number].answer for number in graded.outcome_of)
    message = f"{count:,} verdicts have been written over; the council's own, by their probabilities, count here"
    notices = [notice_of("verdicts_redone", message, rows=count)] if count else []
    return replace(graded, outcomes=outcomes, notices=notices)
