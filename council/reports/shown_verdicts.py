"""The verdicts that a report shows: those that were given and, only failing those, ones that are worked out now."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from council.aggregators.base import Aggregator, SeatEvidence
from council.aggregators.registry import RuleSpec, make_aggregator, rule_from
from council.base.errors import InputError
from council.base.notices import Notice, notice_of
from council.calibration.fitted_rule import DecisionPolicy, Ruling
from council.calibration.store.fits import Fit, read_fit
from council.calibration.verdict import Standing, Verdict, verdict_given
from council.files.audit_log import SERVED
from council.files.loading import Loaded
from council.files.traces import with_seats
from council.files.verdict_tables import are_alike
from council.grading.cross_fitting import Graded, SavedLabels, grade
from council.grading.detached import DetachedVerdict
from council.grading.sources import rule_of, stakes_for, standing_verdicts
from council.grading.verdicts import Verdicts
from council.measurement.judged import JudgedPart
from council.protocols.rows import Rows
from council.protocols.trace import Trace, real_seats_in, unplayed

#: Stored with its trace; held in a verdict table; or worked out now, by a saved fit or by the other rows' golds.
Origin = Literal["stored", "table", "fit", "golds"]


class ShownRow(NamedTuple):
    """One row as the report shows it. Only a `stored` verdict's id and time mean anything."""

    trace: Trace
    verdict: Verdict
    origin: Origin
    earlier: list[Standing]


class ShownVerdicts:
    """Every row's trace and outcome. A whole verdict costs more, so `at` makes it when asked."""

    def __init__(self, source: Any, judged: JudgedPart, rule: RuleSpec) -> None:
        self.loaded = loaded = judged.part.loaded
        rows = loaded.rows
        if not len(rows):
            raise InputError("there are no traces to report on")
        self.is_served = loaded.traces is not None and loaded.traces.name.endswith(SERVED)
        saved = _fit_beside(loaded.traces, rows) if loaded.traces and self.is_served else None
        #: The rule that works out whatever is not stored.
        self.rule = _rule_of(saved.fit, rule) if saved else rule_of(loaded, rule)
        self.graded, self.redone, self.against = judged.graded, judged.redone, judged.against
        if saved:
            self.graded, self.redone = standing_verdicts(source, loaded, judged.part.reading, self.rule, saved)
        #: Where the verdicts that are not stored come from.
        self.origin: Origin = "table" if not self.redone else "fit" if saved else "golds"
        self.outcomes = _explicable(self.graded)
        self.notices = rows.notices
        if not rows.games:
            message = "the table's votes or traces are not beside it, so nothing is shown of the seats"
            self.notices.append(Notice(code="traces_not_used", message=message))
            rows = replace(rows, games=[unplayed(rows.task.candidates)], game_of=[0] * len(rows))
        elif loaded.table and not self.redone:
            self._explain_the_table(loaded)
        elif self.redone and (self.is_served or loaded.provenance or loaded.table or self.redone < len(rows)):
            self.notices.append(_worked_out_again(self.redone, self.rule, saved))
        if loaded.provenance and loaded.traces and not loaded.table and not isinstance(source, Verdicts):
            message = "these are a table's games, which lack its repeated rows and any that were not played; the table "
            self.notices.append(Notice(code="report_truncated", message=message + "itself gives every row"))
        self.traces = list(map(rows.trace, range(len(rows))))
        # A game that serves several rows was paid for once.
        for row in set(range(len(rows))).difference(rows.without_repeats(range(len(rows)))):
            self.traces[row] = self.traces[row].model_copy(update={"calls": ()})
        #: The rows whose golds the page must not show.
        self.held_out = {row for row in rows.set_aside if self.traces[row].gold}
        for row in self.held_out:
            self.traces[row] = self.traces[row].model_copy(update={"gold": None, "gold_text": None})
        self.stored = {row: x for row, x in enumerate(self.outcomes) if isinstance(x, Verdict) and x.evidence}
        self._explained: dict[int, tuple[Verdict, list[Standing]]] = {}

    def at(self, row: int) -> ShownRow:
        trace = self.traces[row]
        verdict, earlier = self._explain(self.outcomes[row], trace)
        # A table's own figures are shown, though those that explain them may differ by rounding.
        given = self.graded.outcome(row)
        figures = {"posterior": given.posterior, "confidence": given.posterior.get(given.answer, verdict.confidence)}
        origin = "stored" if row in self.stored else self.origin
        return ShownRow(trace, verdict.model_copy(update={"trace": trace, **figures}), origin, earlier)

    def _explain(self, outcome: Verdict | Ruling, trace: Trace) -> tuple[Verdict, list[Standing]]:
        """The whole verdict, and how it stood after each earlier round."""
        if isinstance(outcome, Verdict):
            # If no rule's weights explain it, there is only what each seat said.
            said = {seat: SeatEvidence(answer=answer) for seat, answer in trace.last_answers().items()}
            verdict = outcome.model_copy(update={"evidence": outcome.evidence or said})
            return verdict, verdict.explanation.earlier if verdict.explanation else []
        if id(outcome) not in self._explained:
            verdict = outcome.verdict("", trace)
            earlier = verdict.explanation.earlier if verdict.explanation else outcome.decision.earlier(outcome.blind)
            self._explained[id(outcome)] = (verdict, earlier)
        return self._explained[id(outcome)]

    def _explain_the_table(self, loaded: Loaded) -> None:
        """Put in the place of each of a table's verdicts the same one with its weights, where that can be had.

        `decide` stored it with the game. For any other table, the rule reaches it again from the table's own labels.
        """
        rows = loaded.rows
        whole: list[Verdict | Ruling | None] = [verdict_given(rows.game(row)) for row in range(len(rows))]
        if not any(self._agrees(row, outcome) for row, outcome in enumerate(whole)):
            with suppress(InputError):  # The rule needs labels, so it was not the table's.
                graded = grade(
                    loaded.before_the_sheet or rows, DecisionPolicy(self.rule, rows.task, stakes_for(loaded))
                )
                whole = list(_explicable(graded))
        unexplained = 0
        for row, outcome in enumerate(whole):
            if outcome and self._agrees(row, outcome):
                self.outcomes[row] = outcome
            elif self.outcomes[row].answer:
                unexplained += 1
        if unexplained:
            advice = "" if loaded.provenance else "; if the table was made with a --rule or --seats, give the same here"
            message = (
                f"the verdicts are the table's own, but {self.rule.name} doesn't reach {unexplained:,} of them again "
                f"from the table as it stands, so those have no weights{advice}"
            )
            self.notices.append(notice_of("verdicts_unexplained", message, rows=unexplained))

    def _agrees(self, row: int, other: Verdict | Ruling | None) -> bool:
        written = self.outcomes[row]
        if (
            other is None
            or not written.answer
            or (written.answer, written.calibrated) != (other.answer, other.calibrated)
        ):
            return False
        return are_alike(written.posterior, other.posterior)


def _explicable(graded: Graded) -> list[Verdict | Ruling]:
    """Each row's whole verdict, or the ruling that can give it."""
    outcomes = enumerate(map(graded.outcome, range(len(graded.rows))))
    return [graded.verdict(row) if isinstance(x, DetachedVerdict) else x for row, x in outcomes]


def _fit_beside(log: Path, rows: Rows) -> SavedLabels | None:
    """The fit beside a server's log, if any of its verdicts is not stored, with the seats that the log has."""
    path = log.with_name(log.name.removesuffix(SERVED) + ".fit.json")
    if all(game.verdict for game in rows.games) or not path.exists():
        return None
    fit = read_fit(path)
    seats = set(real_seats_in(rows.games)) & set(real_seats_in(fit.examples))
    return SavedLabels(fit, with_seats(fit.examples, seats or None))


def _rule_of(fit: Fit, otherwise: RuleSpec) -> Aggregator:
    with suppress(InputError):  # It was a user's own rule.
        return make_aggregator(fit.aggregator, **fit.settings or {})
    return rule_from(otherwise)


def _worked_out_again(count: int, rule: Aggregator, saved: SavedLabels | None) -> Notice:
    how = f"by {rule.name}, from whatever golds are in this file"
    if saved:
        how = (
            f"by {rule.name}, from the labels of the fit that is now beside the log, without feedback, alarms or costs"
        )
    message = (
        f"{count:,} of these traces don't hold the verdict that was given, or were cut to fewer seats; their verdicts "
        f"are worked out again {how}, and may differ from those that were given"
    )
    return notice_of("verdicts_redone", message, rows=count)
