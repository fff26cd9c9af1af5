"""The report's first screen: what the data supports, in plain sentences, and what speaks against it."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from council.base.notices import Notice, NoticeCode
from council.measurement import wording
from council.measurement.agreement_results import Agreement, Estimate
from council.measurement.leaderboard import Leaderboard
from council.measurement.results import Change, Measurement, Rate, leading, name_of, ranked
from council.reports.contents import Contents
from council.studies.selection_view import saving_in_words

_MOST_NAMED = 4
_MOST_CRITERIA_NAMED = 8
_FEWEST_OF_A_CLASS = 5
# These tell how the data was read, and cast no doubt on the answer. Every other code does, any new one included.
_ASIDES: set[NoticeCode] = {
    "labels_held_out",
    "labels_weighted",
    "raters_settled",
    "raters_split",
    "no_gold",
    "report_truncated",
    "verdicts_unexplained",
    "traces_not_used",
}
# These are true only of the agreement, whose section says them.
_SAID_ELSEWHERE: set[NoticeCode] = {"no_gold", "labels_held_out"}


class Finding(NamedTuple):
    """A `headline` and its `detail`, with the `link` to its evidence."""

    headline: str
    detail: str
    link: str


class Answer(NamedTuple):
    """The `findings`, the `cautions` that may void them, further `advice`, and `asides` on how the data was read."""

    findings: list[Finding]
    cautions: list[Finding]
    advice: list[Finding]
    asides: list[Notice]


def answer_of(contents: Contents) -> Answer:
    results = contents.results
    measurement, board, agreement = results.measurement, results.leaderboard, results.agreement
    findings: list[Finding] = []
    if measurement:
        findings += _leader(measurement, results.asked.lower_is_better, results.has_a_direction)
        findings.append(_figure(measurement))
    if measurement and measurement.change:
        findings.append(_change(measurement, measurement.change))
    if board:
        findings.append(_top_of(board))
    if agreement:
        findings.append(_trust(agreement, any(own.held_out for own in results.parts.values())))
    own = (notice for result in (measurement, board, agreement) if result for notice in result.notices)
    # Each command tells in its own words of the rows that have no verdict, and the first caution does for all.
    notices = [x for x in {x.message: x for x in [*own, *contents.notices]}.values() if x.code != "no_answer"]
    doubts = [Finding("", f"Note: {notice.message}.", "") for notice in notices if notice.code not in _ASIDES]
    asides = [notice for notice in notices if notice.code in _ASIDES - _SAID_ELSEWHERE]
    if measurement and not results.has_a_direction:
        asides.append(
            Notice(code="not_scored", message="nothing says which verdict is the good one; name it with --of")
        )
    if not contents.comparison:
        asides += contents.study_notices
    if not (measurement or board) and any(own.verdicts.graded.rows.task.labels for own in contents.parts.values()):
        asides.append(Notice(code="not_scored", message="for the rate of a verdict, name it with --of"))
    return Answer(findings, [*_failures(contents), *doubts], list(_advice(contents)), asides)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _listed(names: Sequence[str], last: str = "and") -> str:
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} others"]
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


class _Rivals(NamedTuple):
    """Those that can't be told from the first, those that are shown to be `behind`, and those that no label places."""

    level: list[str]
    behind: list[str]
    unknown: list[str]


def _standing(claim: str, figure: str, rivals: _Rivals, ahead_of: str, link: str, everyone: str = "") -> Finding:
    """A `claim` of first place, with as much doubt as its rivals cast on it."""
    level, behind, unknown = rivals
    headline = f"{claim}."
    if level:
        headline = f"{claim}, but can't be told from {_listed(level, 'or')}."
    elif not behind:
        headline = f"{claim}, but no interval backs that."
    sentences = [figure]
    if behind:
        is_everyone = everyone and len(behind) > 1 and not (level or unknown)
        sentences.append(f"It is clearly {ahead_of} {everyone if is_everyone else _listed(behind)}.")
    if unknown and (level or behind):
        sentences.append(f"No interval sets it apart from {_listed(unknown, 'or')}.")
    return Finding(headline, " ".join(sentences), link)


def _leader(result: Measurement, lower_is_better: bool, has_a_direction: bool) -> Iterator[Finding]:
    keys = list(ranked(result))[:: -1 if lower_is_better else 1]
    if len(keys) < 2 or result.is_by_criterion:
        return
    leader, *rest = keys
    rivals, disputing = _Rivals([], [], []), []
    for key in rest:
        interval = result.difference(*((key, leader) if lower_is_better else (leader, key))).interval
        place = rivals.unknown if interval is None else rivals.behind if interval[0] > 0 else rivals.level
        place.append(name_of(key))
        if interval and interval[1] < 0:
            disputing.append(name_of(key))
    shown = leading(result.groups[leader])
    what = "total" if result.weights else result.title[0].lower() + result.title[1:]
    verb = "leads, with" if has_a_direction else "has"
    claim = f"{name_of(leader)} {verb} the {'lowest' if lower_is_better else 'highest'} {what}"
    interval_text = f" (95% interval {wording.span(result, shown.interval)})" if shown.interval else ""
    figure = f"Its figure is {wording.amount(result, shown.value)}{interval_text}."
    ahead_of = "ahead of" if has_a_direction else "below" if lower_is_better else "above"
    finding = _standing(claim, figure, rivals, ahead_of, "rate", "all the others")
    if tied := [name_of(key) for key in rest if math.isclose(leading(result.groups[key]).value, shown.value)]:
        headline = f"{_listed([name_of(leader), *tied])} tie for first place in {what}."
        yield Finding(headline, f"Each has {wording.amount(result, shown.value)}.", "rate")
    elif disputing:
        detail = f"{finding.detail} By each one's own labels alone, it comes after {_listed(disputing)}."
        yield Finding(f"{claim}, but the labels dispute that.", detail, "rate")
    else:
        yield finding


def _top_of(board: Leaderboard) -> Finding:
    (leader, top), *others = board.systems.items()
    league = {name: own for name, own in others if own.league == top.league}
    unknown = [name for name, own in league.items() if not (top.interval and own.interval)]
    level = [name for name in league if name not in top.above and name not in unknown]
    interval = " (95% interval {:.0f} to {:.0f})".format(*top.interval) if top.interval else ""
    is_whole = len(league) == len(others)
    claim = f"{leader} leads" if is_whole else f"{leader} leads the largest league"
    figure = f"Its rating is {top.rating:.0f} Elo points{interval}."
    rivals = _Rivals(level, top.above, unknown)
    return _standing(claim, figure, rivals, "ahead of", "leaderboard", "all the others" if is_whole else "")


def _figure(result: Measurement) -> Finding:
    whose = ", over all rows" if len(result.groups) > 1 else ""
    scale = ", on a scale of {:g} to {:g}".format(*result.scale) if result.scale else ""
    headline = f"{result.title}{whose}: {wording.amount(result, result.value)}{scale}."
    if result.interval:
        sentences = [f"The 95% interval is {wording.span(result, result.interval)}."]
    else:
        sentences = ["It has no interval, and may be far off."]
    if 0 < len(result.criteria) <= _MOST_CRITERIA_NAMED:
        each = (
            f"{name} {wording.amount(own, own.value)}" + (f" out of {own.scale[1]:g}" if own.scale else "")
            for name, own in result.criteria.items()
        )
        sentences.append(f"By criterion: {', '.join(each)}.")
    return Finding(headline, " ".join(sentences), "rate")


def direction_of(change: Change) -> str:
    """`better` or `worse`, if the change's interval shows which; otherwise nothing."""
    if change.interval is None or change.interval[0] <= 0 <= change.interval[1]:
        return ""
    return "worse" if (change.interval[0] > 0) == change.lower_is_better else "better"


class ChangedFigure(NamedTuple):
    """The `change` of a group, a criterion or a group on a criterion. `units` is the measurement that it is in."""

    group: str
    criterion: str
    units: Measurement
    change: Change

    @property
    def name(self) -> str:
        return " on ".join(filter(None, [self.group, self.criterion]))


def changes_in(result: Measurement) -> Iterator[ChangedFigure]:
    """The figures that have rows which changed."""
    for criterion, own in {"": result, **result.criteria}.items():
        rates: dict[str, Rate] = {name_of(key): rate for key, rate in ranked(own).items()}
        if criterion and not rates:
            rates = {"": own}
        for group, rate in rates.items():
            if rate.change and rate.change.changed:
                yield ChangedFigure(group, criterion, own, rate.change)


def _change(result: Measurement, change: Change) -> Finding:
    size = wording.step_with_unit(result, change.value)
    if not change.changed:
        return Finding("No row differs from the old run.", f"{counted(change.pairs, 'row')} are in both.", "change")
    if direction := direction_of(change):
        headline = f"This run is {direction} than the old one."
    elif change.interval:
        headline = "This run can't be told from the old one."
    else:
        headline = "No interval backs the change from the old run."
    interval = f"95% interval {wording.step_span(result, change.interval)}" if change.interval else "no interval"
    sentences = [f"The change is {size} ({interval})."]
    for word in ("worse", "better"):
        clear = [figure for figure in changes_in(result) if direction_of(figure.change) == word]
        on_the_whole = {figure.group for figure in clear if not figure.criterion}
        if names := [figure.name for figure in clear if not (figure.criterion and figure.group in on_the_whole)]:
            sentences.append(f"Clearly {word}: {_listed(names)}.")
    return Finding(headline, " ".join(sentences), "change")


def estimate_in_words(found: Estimate, form: str = "z.1%") -> str:
    if found.value is None:
        return "n/a"
    ends = f" ({found.interval[0]:{form}} to {found.interval[1]:{form}})" if found.interval else ""
    return f"{found.value:{form}}{ends}"


def _trust(found: Agreement, is_held_out: bool) -> Finding:
    if not found.labels:
        cause = "Every label is held out." if is_held_out else "No row has both a label and a verdict."
        return Finding("Nothing here shows how far to trust the judges.", cause, "")
    mean = " on average" if found.criteria else ""
    headline = f"The judges' verdicts match the labels {found.accuracy.value:.1%} of the time{mean}."
    kappa = f"Kappa is {estimate_in_words(found.kappa, 'z.2f')}, where 0 is chance and 1 perfect"
    labels = counted(found.labels, "label") + (" of all the criteria together" if found.criteria else "")
    sentences = [f"That is on {labels}." if found.kappa.value is None else f"{kappa}, on {labels}."]
    kappas = {name: own.kappa.value for name, own in found.criteria.items() if own.kappa.value is not None}
    if len(kappas) > 1:
        name = min(kappas, key=kappas.__getitem__)
        sentences.append(f"It is lowest on {name}: {kappas[name]:z.2f}.")
    recalls = {name: own.recall.value or 0 for name, own in found.classes.items() if own.golds >= _FEWEST_OF_A_CLASS}
    if len(recalls) > 1 and not (found.criteria or found.is_weighted) and min(recalls.values()) < 1:
        name = min(recalls, key=recalls.__getitem__)
        sentences.append(f"Of the rows labelled \u201c{name}\u201d, they find {recalls[name]:.1%}.")
    if found.as_a_rater:
        sentences.append(found.as_a_rater.sentence)
    return Finding(headline, " ".join(sentences), "agreement")


def _failures(contents: Contents) -> Iterator[Finding]:
    failures = contents.failures
    some = "a" if len(contents.parts) == 1 else "some criterion's"
    if failures.no_verdict:
        text = f"{failures.no_verdict:,} of the {counted(contents.rows, 'row')} went without {some} verdict."
        yield Finding(text, "", "rows?show=failed")
    if failures.requests:
        yield Finding(f"{counted(failures.requests.total(), 'request')} got no verdict.", "", "failures")
    if failures.lost_a_seat:
        yield Finding(
            f"On {counted(failures.lost_a_seat, 'row')}, a seat failed and the others decided.", "", "failures"
        )
    if failures.uncalibrated:
        text = f"On {counted(failures.uncalibrated, 'row')}, the confidence is not calibrated."
        yield Finding(text, "It can't be read as a probability there.", "failures")


def _advice(contents: Contents) -> Iterator[Finding]:
    """What the studies of the council itself found."""
    results, comparison, selection = contents.results, contents.comparison, contents.selection
    if comparison and comparison.attack:
        yield Finding("These games were attacked.", str(comparison.attack), "rules")
    figures = results.measurement
    # Whoever has labelled every row has no use for the verdicts, and is studying the council.
    is_a_study = not results.leaderboard and not (figures and (figures.groups or not figures.is_all_labelled))
    if comparison and is_a_study:
        yield Finding("Which rule?", comparison.recommendation, "rules")
    if comparison and comparison.debate:
        yield Finding("Debate?", comparison.debate.sentence, "debates")
    if contents.stress and contents.stress.findings:
        yield Finding("Under attack?", contents.stress.findings[0], "attacks")
    if selection and selection.recommended != selection.whole:
        codes = {notice.code for notice in selection.notices}
        basis = "That is from a smaller trial, of first answers alone"
        doubt = ", which can't rule out that it is worse" * (selection.recommended.brier_gap.interval[1] > 0)
        if "worse_than_the_whole" in codes:
            doubt = ", in which it is measurably worse"
        # A seat that only replies would be dropped without its replies having been heard.
        if "seat_only_replies" not in codes:
            yield Finding("A cheaper council?", f"{saving_in_words(selection)} {basis}{doubt}.", "cost")
