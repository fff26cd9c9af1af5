"""Each figure's change from an old run, why any has no interval, and the rows that most likely got worse."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from council.aggregators._core.tally import Ints
from council.base.cells import column_named, numbered, plain_text
from council.base.notices import Notice, of_criteria, prefixed
from council.files.fingerprints import comparable_text
from council.grading.cross_fitting import Graded
from council.labels.checks import in_one_block
from council.labels.design import SampleDesign
from council.labels.pairing import Pairing
from council.labels.sheets import is_about_a_change
from council.measurement.paired_means import EstimatedChange, estimate_change, total_change
from council.measurement.quantity import Quantity, answer_of, posterior_of
from council.measurement.rates import MeasuredValues, doubts_about, members_of, partitions_by, unrepresented_in
from council.measurement.results import Change, GroupKey, Measurement, WorseRow, group_id
from council.measurement.totals import merged
from council.protocols.rows import Rows

_MOST_LISTED = 100
_LEAST_CHANCE_LISTED = 0.1
_LONGEST_PROMPT = 200
_ROUNDING = 1e-9


class Run(NamedTuple):
    """A run's verdicts, and the `quantity` that is measured, as that run spells it."""

    graded: Graded
    quantity: Quantity


class PairedRuns(NamedTuple):
    """Two runs on one criterion."""

    old: Run
    new: Run
    pairing: Pairing


class _Figure(NamedTuple):
    """A `change` as it is shown, with its estimate."""

    change: Change
    estimate: EstimatedChange


def with_changes(
    result: Measurement,
    criteria: Mapping[str, PairedRuns],
    by: Sequence[str],
    lower_is_better: bool,
    criterion_at: int | None = None,
) -> Measurement:
    """The new run's measurement, with the change of each of its figures. Only a total has several `criteria`.

    If each group is one criterion's, its key has that criterion's name at `criterion_at`.
    """
    clusters = _clusters(criteria, by)
    changes = {name: _Changes(own, by, clusters[name], lower_is_better) for name, own in criteria.items()}
    if not result.weights:
        return next(iter(changes.values())).added_to(result)

    def change_of(key: GroupKey) -> Change | None:
        values = [key] if isinstance(key, str) else list(key)
        if criterion_at is not None and key:
            name = values.pop(criterion_at)
            return changes[name].change_of(tuple(values)) if name in changes else None
        parts = {name: part for name in result.weights if (part := changes[name].figures.get(group_id(key)))}
        return _total(parts, result) if parts else None

    return result.with_notices(
        of_criteria({name: own.notices for name, own in changes.items()}),
        change=change_of(()),
        groups={key: rate.model_copy(update={"change": change_of(key)}) for key, rate in result.groups.items()},
        criteria={
            name: changes[name].added_to(own) if name in changes else own for name, own in result.criteria.items()
        },
    )


def _clusters(criteria: Mapping[str, PairedRuns], by: Sequence[str]) -> dict[str, Ints]:
    """A number for each pair, which those that err together share: in either run, and under any criterion."""
    _, numbers = numbered([pair.prompt for own in criteria.values() for pair in own.pairing.pairs])
    ends = np.cumsum([len(own.pairing.pairs) for own in criteria.values()])
    prompts = dict(zip(criteria, np.split(np.array(numbers, np.intp), ends[:-1]), strict=True))
    clusters = {}
    for name, (_, new, pairing) in criteria.items():
        design = SampleDesign.of(new.graded.rows, partitions_by(new.graded.rows.table, by))
        clusters[name] = design.clusters[[pair.new for pair in pairing.pairs]]
    of_prompt = merged(prompts, clusters)
    return {name: of_prompt[own] for name, own in prompts.items()}


class _Changes:
    """One criterion's `figures`: each group's, and under an empty key that of all the pairs."""

    def __init__(self, runs: PairedRuns, by: Sequence[str], clusters: Ints, lower_is_better: bool) -> None:
        self._runs = runs
        self._lower_is_better = lower_is_better
        pairs = runs.pairing.pairs
        self._is_changed = np.array([pair.is_changed for pair in pairs])
        self._doubts: list[Notice] = []
        places = np.array([pair.new for pair in pairs])
        self._old = self._values(runs.old, np.array([pair.old for pair in pairs]), clusters, "old")
        self._new = self._values(runs.new, places, clusters, "new")
        self._worse = self._worse_rows()
        partitions = partitions_by(runs.new.graded.rows.table, by)
        members = members_of([x._replace(of_row=x.of_row[places]) for x in partitions])
        members[()] = np.arange(len(pairs))
        lost = _lost_by_group(runs, by, members)
        self.figures = {group_id(name): self._figure(own, lost[name]) for name, own in members.items()}
        whole = self.figures[group_id(())].change
        self.notices = [*runs.pairing.notices, *(prefixed(x, "in the old run, ") for x in runs.old.graded.rows.notices)]
        if whole.withheld:
            code = self._doubts[0].code if self._doubts else "no_interval"
            self.notices.append(Notice(code=code, message=f"the change has no interval, since {whole.withheld}"))

    def change_of(self, key: GroupKey) -> Change | None:
        figure = self.figures.get(group_id(key))
        return figure.change if figure else None

    def added_to(self, result: Measurement) -> Measurement:
        groups = {key: rate.model_copy(update={"change": self.change_of(key)}) for key, rate in result.groups.items()}
        return result.with_notices(self.notices, change=self.change_of(()), groups=groups)

    def _values(self, run: Run, places: Ints, clusters: Ints, name: str) -> MeasuredValues:
        """A run's values, a pair at a time. Whatever speaks against its labels is added to the doubts."""
        rows = run.graded.rows
        values = MeasuredValues.of(run.graded, run.quantity, SampleDesign.of(rows))
        graded = replace(run.graded, rows=replace(rows, doubts=[x for x in rows.doubts if not is_about_a_change(x)]))
        # If the old run's labels were picked, that shows best on the unchanged rows, where most of them are.
        for stratum in [self._is_changed, ~self._is_changed][: 2 if name == "old" else 1]:
            some = np.sort(places[stratum])
            labelled = np.flatnonzero(values.design.is_labelled[some]).tolist()
            if labelled:
                in_a_block = bool(in_one_block(labelled, range(len(some))))
                doubts = doubts_about(graded.within(some.tolist()), values.within(some), in_a_block)
                self._doubts += [prefixed(doubt, f"in the {name} run, ") for doubt in doubts]
        values = values.within(places)
        return replace(values, design=replace(values.design, clusters=clusters))

    def _figure(self, some: Ints, lost: int) -> _Figure:
        old, new, is_changed = self._old.within(some), self._new.within(some), self._is_changed[some]
        before, after = (run.within(np.flatnonzero(is_changed)) for run in (old, new))
        why_not = [doubt.message for doubt in self._doubts]
        for name, run in [("new", after), ("old", before)]:
            if not run.design.labels:
                advice = "label rows from `council sample --against`"
                why_not.append(f"no changed row has a label in the {name} run; {advice}")
                continue
            why_not += [f"among the {name} run's changed rows, {x.message}" for x in unrepresented_in(run.design)]
        quantity = self._runs.new.quantity
        estimate = estimate_change(
            old, new, is_changed, quantity, bool(self._doubts or self._runs.new.graded.rows.doubts)
        )
        withheld = why_not[0] if why_not and is_changed.any() else None
        if withheld:
            estimate = estimate._replace(interval=None)
        listed = set(some.tolist())
        change = Change(
            **_shown(estimate, quantity.span),
            pairs=len(some),
            changed=int(is_changed.sum()),
            # A mean that excludes rows is over fewer, and all the lost ones may have applied.
            lost=lost and lost / (lost + float(old.applies.sum())),
            labels=before.design.labels + after.design.labels,
            withheld=withheld,
            paired_by=self._runs.pairing.column,
            compared=self._runs.pairing.compared,
            lower_is_better=self._lower_is_better,
            worse=[row for place, row in self._worse.items() if place in listed][:_MOST_LISTED],
        )
        return _Figure(change, estimate)

    def _worse_rows(self) -> dict[int, WorseRow]:
        """The pairs that more likely got worse than better, the likeliest first. A gold is taken as sure."""
        old, new, pairing = self._runs
        rows = new.graded.rows
        asked = pairing.column if pairing.column in rows.roles.prompts else None
        prompts = list(rows.table.column(asked)) if asked else None
        sign = -1 if self._lower_is_better else 1
        found = {}
        for place, pair in enumerate(pairing.pairs):
            if not pair.is_changed:
                continue
            both = product(_chances(old, pair.old), _chances(new, pair.new))
            falls = [(sign * (then - now), p * q) for (then, p), (now, q) in both]
            chance = sum(p for fall, p in falls if fall > 0)
            if chance >= _LEAST_CHANCE_LISTED and chance > sum(p for fall, p in falls if fall < 0) + _ROUNDING:
                found[place] = WorseRow(
                    id=rows.ids[pair.new],
                    prompt=(plain_text(prompts[pair.new]) if prompts else pair.prompt)[:_LONGEST_PROMPT],
                    system=rows.systems[pair.new] if rows.systems else None,
                    old=answer_of(old.graded.outcome(pair.old)),
                    new=answer_of(new.graded.outcome(pair.new)),
                    old_gold=old.graded.rows.gold_labels[pair.old],
                    new_gold=rows.gold_labels[pair.new],
                    chance=min(chance, 1),
                )
        return dict(sorted(found.items(), key=lambda item: -item[1].chance))


def _lost_by_group(runs: PairedRuns, by: Sequence[str], members: Mapping[GroupKey, Ints]) -> dict[GroupKey, int]:
    """How many old rows of each group have no partner. A column that only the new run has tells none apart."""
    old, new, pairing = runs
    columns = [name for name in by if column_named(name, pairing.within)]

    def groups_in(rows: Rows) -> list[tuple[str, ...]]:
        cells = [list(map(comparable_text, rows.table.column(name))) for name in columns]
        return [tuple(own[row] for own in cells) for row in range(len(rows))]

    before, after = groups_in(old.graded.rows), groups_in(new.graded.rows)
    lost = Counter(before[row] for row in pairing.lost)
    of_groups = {name: lost[after[pairing.pairs[own[0]].new]] for name, own in members.items()}
    return of_groups | {(): len(pairing.lost)}


def _chances(run: Run, row: int) -> list[tuple[float, float]]:
    """Each value that a row may count for, with its chance."""
    gold = run.graded.rows.gold_labels[row]
    posterior = posterior_of(run.graded.outcome(row)) if gold is None else {gold: 1.0}
    return [(run.quantity.values.get(x, 0), p) for x, p in posterior.items() if x not in run.quantity.excluding]


def _total(parts: Mapping[str, _Figure], result: Measurement) -> Change:
    """The change in the criteria's weighted total. Its interval is recovered from theirs, as that of a total is."""
    changes = [part.change for part in parts.values()]
    weights = np.array([result.weights[name] for name in parts])
    total = total_change([part.estimate for part in parts.values()], weights)
    lacking = [f"on {name}, {part.change.withheld}" for name, part in parts.items() if part.change.withheld]
    worse = (row.model_copy(update={"criterion": name}) for name, part in parts.items() for row in part.change.worse)
    update = {
        **_shown(total, result.scale[1] - result.scale[0] if result.scale else 1),
        **{count: max(getattr(change, count) for change in changes) for count in ("pairs", "changed", "labels")},
        "lost": float(np.average([change.lost for change in changes], weights=weights)),
        "withheld": next(iter(lacking), None),
        "worse": sorted(worse, key=lambda row: -row.chance)[:_MOST_LISTED],
    }
    return changes[0].model_copy(update=update)


def _shown(estimate: EstimatedChange, span: float) -> dict[str, Any]:
    """An estimate's figures in the quantity's own units."""
    value, interval, most, *_ = estimate.cut()
    return {
        "value": span * value,
        "interval": interval and (span * interval[0], span * interval[1]),
        "most": span * most,
    }
