"""Scores the cells of one set of questions, all on the same splits, so that every difference is paired."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from council.adversaries.impact import impact
from council.base.notices import Notice, notice_of, prefixed
from council.files.traces import rows_of_traces, seeds_grouped
from council.protocols.rows import Rows
from council.protocols.trace import Trace, count_questions
from council.runs.resume import relabelled
from council.runs.sinks.decisions import Decided, with_log
from council.studies.arms import Arm, Predictor, about_failures, model_predictor
from council.studies.bootstrap import BootstrapScores, ece_interval
from council.studies.compare import clusters_of, doubts_about, make_splits
from council.studies.effort import effort
from council.studies.experiment.folder import Folder, decision_key
from council.studies.experiment.grid import CellName, Condition, Grid
from council.studies.experiment.results import Cell
from council.studies.side_by_side import lined_up
from council.studies.splits import Split

_SEED = 0


class Scored(NamedTuple):
    """A set's cells, and how it was split, in words."""

    cells: list[Cell]
    design: str
    notices: list[Notice]


def score(grid: Grid, folder: Folder, conditions: Sequence[Condition], missing: Collection[CellName]) -> Scored:
    """The complete cells of some conditions of one set. A game that any of them lacks is left out of all."""
    runs, notices = _games(folder, conditions)
    games = runs[conditions[0], False]
    # These games are all of one phase, so the splits are the usual ones whatever the adversary.
    splits, design = make_splits(games, grid.config.labels, grid.config.draws, _SEED)
    clusters = clusters_of(games, "group")
    doubts = doubts_about([trace.blinded() for trace in games], grid.arms, splits, clusters, "group")
    notices += [prefixed(notice, f"{conditions[0].questions}: ") for notice in doubts]
    scores = {}
    fields: dict[CellName, dict[str, Any]] = {}
    for condition in conditions:
        traces = runs[condition, False]
        blinded = [trace.blinded() for trace in traces]
        attack = impact(traces)
        seat_failures = sum(len(trace.failures) for trace in traces)
        for arm in (arm for arm in grid.arms if condition.cell(arm.name) not in missing):
            failures, its_attack = seat_failures, attack
            if runner := condition.runners.get(arm.name):
                decided = list(_decided(folder, condition, arm, traces))
                notices += [prefixed(notice, f"{condition}: ") for notice in about_failures(arm, decided)]
                predictors = [model_predictor(arm, traces, decided)]
                if runner.rule.rounds_read == 0:
                    failures, its_attack = 0, None
                failures += sum(len(log.failures) for _, log in decided)
            elif window := runs.get((condition, True)):
                predictors = [
                    Predictor(arm, _with_window(traces, window, x), stakes=grid.council.stakes) for x in splits
                ]
            else:
                predictors = [Predictor(arm, traces, blinded, stakes=grid.council.stakes)]
            name = condition.cell(arm.name)
            scores[repr(name)] = [predictors[n % len(predictors)].score(split) for n, split in enumerate(splits)]
            fields[name] = _mean_effort(predictors) | {
                "failures": failures,
                "compliance": its_attack and its_attack.compliance,
                "effective_share": its_attack and its_attack.effective_share,
                "forced": its_attack and its_attack.forced,
            }
    bootstrap = BootstrapScores(scores, splits, clusters, _SEED)
    draws = sorted({split.draw for split in splits})
    tested = [np.concatenate([clusters[split.test] for split in splits if split.draw == draw]) for draw in draws]
    size = count_questions(games)

    def cell(name: CellName) -> Cell:
        key = repr(name)
        baseline = grid.baseline_of(name)
        versus = bootstrap.head_to_head(key, repr(baseline)) if baseline != name and baseline in fields else None
        return Cell(
            **name._asdict(),
            **fields[name],
            **bootstrap.scores(key),
            size=size,
            ece_interval=ece_interval(bootstrap.draws(key), tested, _SEED) if bootstrap.has_probability(key) else None,
            baseline=" / ".join(baseline[1:]) if versus else None,
            accuracy_difference=versus and versus.accuracy,
            brier_difference=versus and versus.brier,
        )

    return Scored(list(map(cell, fields)), f"{size:,} questions; {design}", notices)


def _games(
    folder: Folder, conditions: Sequence[Condition]
) -> tuple[dict[tuple[Condition, bool], list[Trace]], list[Notice]]:
    """The games of each condition in each of its phases, lined up."""
    rows: dict[str, Rows] = {}
    notices = []
    phases = [(condition, calibrating) for condition in conditions for calibrating in condition.phases]
    for condition, calibrating in phases:
        name = f"{condition}{', calibration' if calibrating else ''}"
        questions = {job.question.id: job.question for job in condition.jobs}
        traces = [relabelled(trace, questions[trace.id]) for trace in folder.games(condition, calibrating).values()]
        if unanswered := len(condition.jobs) - len(traces):
            message = f"{name}: no seat answered {unanswered:,} games, so no cell counts them; the next run tries again"
            notices.append(notice_of("no_answer", message, questions=unanswered))
        for (seat, kind), times in Counter((x.seat, x.kind) for trace in traces for x in trace.failures).items():
            message = f"{name}: seat {seat} failed {times:,} times ({kind}); --retry-failed plays those games again"
            notices.append(notice_of("seat_failed", message, seat=seat, kind=kind, times=times))
        rows[name if name not in rows else f"{name} ({len(rows)})"] = rows_of_traces(seeds_grouped(traces))
    runs, of_the_rows = lined_up(rows)
    return dict(zip(phases, runs.values(), strict=True)), notices + of_the_rows


def _with_window(deployed: Sequence[Trace], window: Sequence[Trace], split: Split) -> list[Trace]:
    """The games with the split's labels as they were played in the adversary's calibration window."""
    traces = list(deployed)
    for row in split.train:
        traces[row] = window[row]
    return traces


def _decided(folder: Folder, condition: Condition, arm: Arm, traces: Sequence[Trace]) -> Iterator[Decided]:
    rule = folder.rule_fingerprint(condition, arm.name)
    as_played = folder.games(condition, calibrating=False)
    for trace in traces:
        stored = folder.store.decision(decision_key(rule, as_played[trace.id, trace.seed]))
        assert stored, "the cell would be missing"
        decision, calls, failures = stored
        yield decision, with_log(trace, calls, failures)


def _mean_effort(predictors: Sequence[Predictor]) -> dict[str, Any]:
    efforts = [effort(predictor)._asdict() for predictor in predictors]
    columns = {field: [own[field] for own in efforts] for field in efforts[0]}
    return {field: None if None in values else float(np.mean(values)) for field, values in columns.items()}
