"""Two runs of one evaluation: their rows in pairs, and each label on the answer that it is about."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from council.base.cells import column_named
from council.base.errors import InputError, blamed
from council.base.notices import Notice, notice_of
from council.files.loading import Loaded
from council.grading.sources import WHOLE, Criteria, Part
from council.labels.pairing import Pairing, paired
from council.labels.raters import with_sheets
from council.labels.sampling import likely_votes
from council.labels.sheets import Sheet, is_about_a_change
from council.protocols.labels import label_key
from council.protocols.rows import Rows


class Runs(NamedTuple):
    """One criterion's part of the `old` run and the `new`, with all their labels."""

    old: Part
    new: Part
    pairing: Pairing


def runs_of(old: Criteria, new: Criteria, by: Sequence[str] = ()) -> tuple[dict[str, Runs], list[Notice]]:
    """The runs on each criterion that both have, and a notice of any other. No sheet has been placed on them yet."""
    names = {name: column_named(name, old.parts) for name in new.parts}
    runs = {name: _labelled(old.parts[own], new.parts[name], by) for name, own in names.items() if own is not None}
    if not runs:
        now, then = (", ".join(run.parts) or "a single question" for run in (new, old))
        advice = "; choose one with --criterion" if WHOLE in {*new.parts, *old.parts} else ""
        raise InputError(f"the runs' criteria differ: the new has {now:.200}, and the old {then:.200}{advice}")
    lone = [*(name for name in new.parts if name not in runs), *(x for x in old.parts if x not in names.values())]
    message = f"only one of the runs has {', '.join(lone):.200}, so no change is known there"
    return runs, [notice_of("rows_not_paired", message, criteria=lone)] if lone else []


def require_the_criteria_of(old: Criteria, new: Criteria) -> None:
    """Refuse a gate on a run that has lost a criterion, since that may be the one that got worse."""
    before, after = (run.parts[WHOLE].loaded.rows.criteria if WHOLE in run.parts else run.parts for run in (old, new))
    if after and (lost := [name for name in before if not column_named(name, after)]):
        raise InputError(f"the new run lacks the criterion {lost[0]:.80}; if that is meant, say --paired-only")


def _labelled(old: Part, new: Part, by: Sequence[str]) -> Runs:
    before, after = _without_votes(old.loaded), _without_votes(new.loaded)
    pairing = paired(before, after, by)
    notices = list(pairing.notices)
    before, after = _with_states(before, after, pairing)
    # The strata allow for labels that lean by this change. Those in the old table lean by an earlier one.
    doubts = list(filter(is_about_a_change, before.doubts))
    if doubts:
        before = _without_changed_golds(before)
    before, after = (replace(x, doubts=[y for y in x.doubts if not is_about_a_change(y)]) for x in (before, after))

    for_old: list[Sheet] = []
    for_new: list[Sheet] = []
    for sheet in new.sheets:
        divided = sheet.between(before, after, pairing)
        for_old += filter(None, [divided.old])
        for_new += filter(None, [divided.new])
        notices += divided.notices
        doubts += divided.doubts
    before, after = with_sheets(before, for_old), with_sheets(after, for_new)
    before, after, conflicts = _shared_golds(before, after, pairing)
    after = replace(after, doubts=[*after.doubts, *doubts], reading_notices=[*after.reading_notices, *conflicts])
    return Runs(
        old._replace(loaded=replace(old.loaded, rows=before)),
        new._replace(loaded=replace(new.loaded, rows=after)),
        replace(pairing, notices=notices),
    )


def _without_votes(loaded: Loaded) -> Rows:
    """The rows. In a verdict table with no record of its seats, votes would pass for a part of what was judged."""
    rows = loaded.rows
    if rows.games or loaded.provenance:
        return rows
    votes = likely_votes(rows.table, loaded.layout, set(map(label_key, rows.task.labels)))
    return replace(rows, roles=replace(rows.roles, others=[x for x in rows.roles.others if x not in votes]))


def _with_states(old: Rows, new: Rows, pairing: Pairing) -> tuple[Rows, Rows]:
    before, after = ["unpaired"] * len(old), ["unpaired"] * len(new)
    for pair in pairing.pairs:
        before[pair.old] = after[pair.new] = "changed" if pair.is_changed else "unchanged"
    return replace(old, states=before), replace(new, states=after)


def _without_changed_golds(rows: Rows) -> Rows:
    golds = [None if state == "changed" else gold for gold, state in zip(rows.given_golds, rows.states, strict=True)]
    message = "the labels lean by an earlier change, so those of rows that have changed now are not used"
    notice = Notice(code="golds_not_used", message=message)
    return replace(rows, given_golds=golds, reading_notices=[*rows.reading_notices, notice])


def _shared_golds(old: Rows, new: Rows, pairing: Pairing) -> tuple[Rows, Rows, list[Notice]]:
    """The runs, with each unchanged row's gold in both. Where they differ, the new run's stands.

    A gold that the old run holds out is held out in the new one too.
    """
    before, after = list(old.given_golds), list(new.given_golds)
    conflicts = []
    has_lent = False
    for one, other, _, is_changed in pairing.pairs:
        then, now = before[one], after[other]
        if is_changed or then == now:
            continue
        if now is not None:
            # Where the raters are split, each run drew its own gold by lot.
            if then is not None and label_key(then) != label_key(now) and then not in new.splits.get(other, ()):
                conflicts.append(other + 1)
            with blamed(f"{old.table.name}, row {one + 1}, labelled in the new run"):
                before[one] = old.read_gold(one, now)
        elif then is not None:
            has_lent = True
            with blamed(f"{new.table.name}, row {other + 1}, labelled in the old run"):
                after[other] = new.read_gold(other, then)
    notices = []
    if conflicts:
        message = (
            f"{len(conflicts)} rows say the same in both runs and have two golds, of which the new run's stands; "
            f"the first is row {min(conflicts)} of {new.table.name}"
        )
        notices.append(notice_of("golds_conflict", message, golds=len(conflicts)))
    doubts = [*new.doubts, *(old.doubts if has_lent else ())]
    held_out = {*new.held_out, *(x.new for x in pairing.pairs if x.old in old.held_out and not x.is_changed)}
    new = replace(new, given_golds=after, doubts=doubts, held_out=held_out)
    return replace(old, given_golds=before), new, notices
