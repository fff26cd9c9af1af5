"""`agreement`: how well a council agrees with people, and where it doesn't."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

from council.base.cells import column_named, pick, plain_text
from council.base.errors import InputError, blamed
from council.base.notices import Notice, notice_of, of_criteria
from council.calibration.fitted_rule import DecisionPolicy
from council.config.plugins import Plugins, load_plugins
from council.files.layout import Columns, FileSettings
from council.files.loading import Reading, Traces
from council.grading.cross_fitting import Graded, labels_unlike_rows
from council.grading.sources import WHOLE, Criteria, Part, load_parts
from council.grading.two_runs import runs_of
from council.grading.unseen import unseen_verdicts, without_raters
from council.grading.verdicts import Verdicts
from council.labels.checks import in_one_block, unlike_the_votes
from council.labels.design import SampleDesign
from council.labels.pairing import Pairing
from council.labels.sheets import GoldSource
from council.measurement.agreement_results import Agreement, ClassFigures, Mistake
from council.measurement.judged import Grouping, grouped_by
from council.measurement.rates import partitions_by
from council.measurement.resampling import mean_of
from council.measurement.scoring import Answers, Scoring
from council.protocols.images import without_encoded_images
from council.protocols.labels import label_key, match_label
from council.protocols.openings import first_answers
from council.protocols.rows import Rows

_MISTAKES = 20
_LONGEST_TEXT = 300
# More raters than this are left out of the fit several at a time.
_MOST_REFITS = 8
_FEWEST_CLUSTERS = 10


def agreement(
    source: Traces | Verdicts,
    *,
    golds: GoldSource | None = None,
    by: str | Sequence[str] | None = None,
    against: Traces | Verdicts | None = None,
    holdout: bool = False,
    scale: Sequence[object] | None = None,
    seats: Collection[str] | None = None,
    candidates: Sequence[object] | None = None,
    columns: Columns | None = None,
    plugin: Plugins = None,
    **settings: Unpack[FileSettings],
) -> Agreement:
    """How well the council and each seat agree with the golds, from verdicts that never saw their own gold.

    Every figure has a 95% interval. The labels should be a random sample. No model is called.

    Args:
        source: A verdict table, recorded votes or traces: a file, a data frame, rows, or what `decide` returned.
        golds: More labels, as for `measure`. Each file is one rater's, unless it has a column `rater`.
        by: A column, or a list of several. The rows of each value of each are a slice.
        against: Another rubric's or council's verdicts on the same rows. Its labels count too.
        holdout: Whether to use the held-out labels alone, and list nothing. Otherwise they are left out.
        scale: The levels that the votes are ratings on, from lowest to highest.
        seats: The seats to keep, of votes or traces.
        candidates: The candidates of votes that list none. By default, every answer that a seat gave.
        columns: The table's own names for our fields, as in `{"gold": "label"}`.
        plugin: Python files to run first, whose rules and protocols can then be named.
        settings: `header`, `sheet`, `gold_as`, `missing` and `criterion`, as for `aggregate`.

    Returns:
        The `accuracy`, `kappa`, `classes` and `confusion`. With `criteria`, those of each, and their means.

    Raises:
        InputError: If the table can't be read in just one way, or no row has a label to use.

    >>> found = agreement("systems.csv", by="system")
    >>> found.kappa.interval[0] < found.kappa.value < found.kappa.interval[1], sorted(found.classes)
    (True, ['fail', 'pass'])
    """
    load_plugins(plugin)
    reading = Reading.of(seats, candidates, scale, columns, **settings)
    grouping = Grouping.of(by, reading)
    reading = grouped_by(grouping.within, reading)
    new = load_parts(source, reading, golds, places_sheets=True)
    old = None if against is None else load_parts(against, reading, golds, places_sheets=False)
    cases, notices = _cases(new, old)
    result = agreement_of(cases, grouping, notices, holdout)
    if not (result.labels or result.unanswered):
        each = result.criteria.values() or [result]
        raise InputError(next(x.message for own in each for x in own.notices if x.code == "no_gold"))
    return result


def agreement_of(
    cases: Mapping[str, "CriterionVerdicts"], grouping: Grouping, notices: Sequence[Notice] = (), holdout: bool = False
) -> Agreement:
    """The agreement on a source's parts. It has no figures if no row has a label to use."""
    if (case := cases.get(WHOLE)) and case.graded.rows.criteria:
        cases = {name: case.within(some) for name, some in case.graded.rows.criteria.items()}
    slicing = grouping.of_the_whole if WHOLE in cases else grouping.within
    results = {name: _agreement(case, slicing, holdout) for name, case in cases.items()}
    if whole := results.pop(WHOLE, None):
        return Agreement(**dict(whole) | {"notices": [*notices, *whole.notices]})
    notices = [*notices, *of_criteria({name: own.notices for name, own in results.items()})]
    return Agreement(**_means(list(results.values())), holdout=holdout, criteria=results, notices=notices)


def _means(results: Sequence[Agreement]) -> dict[str, Any]:
    """The criteria's figures as one. A kappa of all their rows together would count telling the criteria apart."""
    classes = {}
    for label in dict.fromkeys(label for own in results for label in own.classes):
        found = [own.classes[label] for own in results if label in own.classes]
        precision, recall = mean_of(x.precision for x in found), mean_of(x.recall for x in found)
        classes[label] = ClassFigures(precision=precision, recall=recall, golds=sum(x.golds for x in found))
    counts = {name: sum(getattr(x, name) for x in results) for name in ("labels", "unanswered", "abstained")}
    means = {name: mean_of(getattr(x, name) for x in results) for name in ("accuracy", "kappa", "between_raters")}
    return {**counts, **means, "classes": classes}


class CriterionVerdicts(NamedTuple):
    """One criterion's verdicts, the `policy` that makes them, and any `other` council's verdict on each row."""

    graded: Graded
    policy: DecisionPolicy
    other: Answers | None = None

    def within(self, some: Sequence[int]) -> "CriterionVerdicts":
        other = self.other and {place: self.other[row] for place, row in enumerate(some) if row in self.other}
        return CriterionVerdicts(self.graded.within(some), self.policy, other)


def _cases(new: Criteria, old: Criteria | None) -> tuple[dict[str, CriterionVerdicts], list[Notice]]:
    placed = new._replace(parts={name: part._replace(sheets=()) for name, part in new.parts.items()})
    runs, notices = runs_of(old, placed) if old else ({}, [])
    cases = {}
    for name, part in new.parts.items():
        if old and name in runs:
            its_old = old.parts[column_named(name, old.parts) or WHOLE]
            cases[name] = _against(new.source, part, old.source, its_old, runs[name].pairing)
        else:
            cases[name] = CriterionVerdicts(*unseen_verdicts(new.source, part))
    return cases, [*new.notices, *notices]


def _against(source: Any, new: Part, other_source: Any, old: Part, pairing: Pairing) -> CriterionVerdicts:
    """Both councils on the same labels. Tables that don't hold what was judged are taken to be of the same rows."""
    same = {pair.new: pair.old for pair in pairing.pairs if not (pair.is_changed and pairing.compared)}
    if not same:
        raise InputError("no row says the same in both tables; to compare two runs of a system, use `measure`")
    own, others = new.loaded.rows, old.loaded.rows
    lacking = {row: its for row, its in same.items() if own.given_golds[row] is None}
    rows = _with_labels(own, others, lacking)
    held_out = {*rows.held_out, *(row for row, its in same.items() if its in others.held_out)}
    doubts = [*own.doubts, *(others.doubts if rows.given_golds != own.given_golds else ())]
    rows = replace(rows, held_out=held_out, doubts=doubts)
    graded, policy = unseen_verdicts(source, new._replace(loaded=replace(new.loaded, rows=rows)))
    with blamed("--against"):
        lent = _with_labels(others, rows, {its: row for row, its in same.items()})
        before, _ = unseen_verdicts(other_source, old._replace(loaded=replace(old.loaded, rows=lent)))
    answers = {row: before.outcome(its).answer for row, its in same.items()}
    if rows.task.candidates and not rows.task.is_open:
        spelled = {answer: match_label(answer, rows.task.labels) for answer in set(answers.values()) - {""}}
        if unknown := [answer for answer in spelled if not spelled[answer]]:
            raise InputError(f"--against has the verdict {min(unknown)!r:.80}; add it with --candidates or --scale")
        answers = {row: spelled.get(answer) or "" for row, answer in answers.items()}

    notices = [*graded.notices, *(notice_of(x.code, f"--against: {x.message}", **x.data) for x in before.notices)]
    if not pairing.compared:
        message = f"the tables don't both hold what was judged, so rows with one {pairing.column} count as the same"
        notices.append(Notice(code="changes_assumed", message=message))
    pairs = ((rows.given_golds[row], others.given_golds[its]) for row, its in same.items())
    if count := sum(label_key(now) != label_key(then) for now, then in pairs if now and then):
        message = f"{count:,} rows have another gold in {others.table.name}; both are scored by this table's"
        notices.append(notice_of("golds_conflict", message, golds=count))
    return CriterionVerdicts(replace(graded, notices=notices), policy, answers)


def _with_labels(rows: Rows, lender: Rows, partners: dict[int, int]) -> Rows:
    """The rows, with the golds and ratings of their partners."""
    golds, ratings = list(rows.given_golds), dict(rows.ratings)
    for row, partner in partners.items():
        if (gold := lender.given_golds[partner]) is not None:
            with blamed(f"{rows.table.name}, row {row + 1}, labelled in the other table"):
                golds[row] = rows.read_gold(row, gold)
                ratings[row] = {name: rows.read_gold(row, x) for name, x in lender.ratings.get(partner, {}).items()}
    return replace(rows, given_golds=golds, ratings=ratings)


def _agreement(case: CriterionVerdicts, by: Sequence[str], holdout: bool) -> Agreement:
    graded, rows = case.graded, case.graded.rows
    labelled = [row for row, gold in enumerate(rows.golds) if gold is not None]
    used = [row for row in labelled if (row in rows.set_aside) == holdout]
    notices = [*graded.notices, *rows.notices]
    if not used:
        message = "no row has a gold; label a sheet from `council sample`, and name it with --golds"
        if labelled:
            message = "no label is held out; see `sample --holdout`" if holdout else "every label is held out"
        return Agreement(holdout=holdout, notices=[*notices, Notice(code="no_gold", message=message)])
    if not holdout and (count := len(labelled) - len(used)):
        message = f"{count:,} labels are held out, and are in none of these figures; --holdout gives theirs"
        notices.append(notice_of("labels_held_out", message, labels=count))

    scoring = Scoring(rows, used, partitions_by(rows.table, by))
    verdicts = {row: graded.outcome(row).answer for row in scoring.labels}
    matches = scoring.matches(verdicts)
    found: dict[str, Any] = dict(scoring.figures(matches)) | {"seats": scoring.seats()}
    sure = {row: answer for row, answer in verdicts.items() if not graded.outcome(row).abstained}
    if abstained := len(verdicts) - len(sure):
        found |= {"abstained": abstained, "accuracy_when_sure": scoring.accuracy(scoring.matches(sure))}
    if count := int(found["unanswered"]):
        message = f"{count:,} labelled rows have no verdict; they may be hard ones, and are in none of the figures"
        notices.append(notice_of("no_answer", message, rows=count))
    if settlers := scoring.settlers:
        message = f"{', '.join(settlers):.200} only settled split rows, and so is in no comparison of raters"
        notices.append(notice_of("raters_settled", message, raters=settlers))
    if raters := scoring.raters:
        found["between_raters"] = scoring.between_raters()
        found["as_a_rater"], found["raters"] = scoring.as_a_rater(dict(_without_each(raters, case, verdicts)))
        if not rows.games:
            message = "without the table's votes or traces, the council can't be fitted again without each rater"
            notices.append(Notice(code="verdicts_redone", message=f"{message}, which may flatter it against them"))
    if case.other is not None:
        found["change"] = change = scoring.compared(verdicts, case.other, lists_rows=not holdout)
        if count := len(verdicts) - change.labels:
            message = f"{count:,} labelled rows are not compared: the tables differ there, or one has no verdict"
            notices.append(notice_of("rows_not_paired", message, rows=count))
    if holdout:
        no_counts: dict[str, object] = {"confusion": {}, "confusion_shares": {}}
        found |= no_counts | {"seats": {name: x.model_copy(update=no_counts) for name, x in found["seats"].items()}}
        notices += [Notice(code="labels_held_out", message="held-out labels are never sliced by --by")] if by else []
    else:
        found |= {"slices": scoring.slices(matches), "mistakes": _surest_mistakes(graded, verdicts, scoring)}
    notices += _doubts(graded, scoring, labelled)
    return Agreement(**found, is_weighted=bool(scoring.levels), holdout=holdout, notices=list(dict.fromkeys(notices)))


def _without_each(raters: Sequence[str], case: CriterionVerdicts, verdicts: Answers) -> Iterator[tuple[str, Answers]]:
    """Each rater, with the verdicts of a fit that saw none of their golds."""
    rows = case.graded.rows
    labelled = [row for row, gold in enumerate(rows.given_golds) if gold is not None]
    for first in range(min(len(raters), _MOST_REFITS)):
        some, answers = raters[first::_MOST_REFITS], verdicts
        if rows.games and case.policy.rule.supervised:
            refitted = without_raters(rows.within(labelled), some, case.policy)
            answers = {row: refitted.outcome(place).answer for place, row in enumerate(labelled)}
        yield from ((rater, answers) for rater in some)


def _doubts(graded: Graded, scoring: Scoring, labelled: Sequence[int]) -> Iterator[Notice]:
    """Whatever says that the labels don't stand for the other rows, or are too few for the intervals."""
    rows, design = graded.rows, scoring.design
    yield from [*rows.doubts, *unlike_the_votes(rows), *in_one_block(labelled, range(len(rows)))]
    yield from [*design.about_the_unrepresented(), *design.about_the_weights()]
    if design.is_even:
        yield from labels_unlike_rows(graded, SampleDesign.of(rows))
    if len(golds := {gold for row in scoring.labels for gold in rows.gold_shares(row)}) == 1 and not rows.task.is_open:
        message = f"every gold is {min(golds)!r:.80}, so a council that always said so would seem perfect"
        yield Notice(code="weak_fit", message=message)
    if scoring.clusters < min(_FEWEST_CLUSTERS, len(scoring.labels)):
        message = f"the labels are in only {scoring.clusters} groups, so the intervals may be too narrow"
        yield notice_of("few_clusters", message, groups=scoring.clusters)


def _surest_mistakes(graded: Graded, verdicts: Answers, scoring: Scoring) -> list[Mistake]:
    rows, levels = graded.rows, scoring.levels
    matches = scoring.matches(verdicts)
    wrong = [scoring.labels[place] for place in set(matches.label) - set(matches.label[matches.is_right])]

    def weight(row: int) -> float:
        off = min(abs(levels[verdicts[row]] - levels[gold]) for gold in rows.gold_shares(row)) if levels else 1
        return round(off * graded.outcome(row).posterior.get(verdicts[row], 0), 9)

    def mistake(row: int) -> Mistake:
        game = rows.trace(row) if rows.games else None
        columns = rows.roles.shown or [*rows.roles.asked, *rows.roles.material]
        cells = {name: without_encoded_images(plain_text(pick(rows.table[row], name))) for name in columns}
        named = (f"{name}: {' '.join(cell.split()):.{_LONGEST_TEXT}}" for name, cell in cells.items() if cell)
        text = "\n".join(named) or (game.question[:_LONGEST_TEXT] if game else "")
        return Mistake(
            id=rows.ids[row],
            gold=" or ".join(rows.splits.get(row) or [rows.golds[row] or ""]),
            verdict=verdicts[row],
            confidence=graded.outcome(row).posterior.get(verdicts[row]),
            text=text,
            raters=dict(rows.ratings.get(row, {})),
            votes=first_answers(game) if game else {},
            reasons={x.seat: x.argument for x in (game.moves if game else ()) if x.opens and x.argument},
        )

    return list(map(mistake, sorted(rows.in_fixed_order(wrong), key=weight, reverse=True)[:_MISTAKES]))
