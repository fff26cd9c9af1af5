"""Several runs of the same questions, such as those of two protocols, lined up to be compared in pairs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from council.base.errors import InputError
from council.base.frozen import digest
from council.base.notices import Notice, notice_of, prefixed
from council.files.layout import holds_traces
from council.files.loading import Reading, are_traces, opened
from council.files.traces import run_of, stored_traces
from council.protocols.rows import Rows
from council.protocols.trace import Trace
from council.studies.labelled_traces import labelled_traces


def runs_in(source: Any, reading: Reading) -> dict[str, Any]:
    """Each run's source, by its name: a run for each of several files, or for each council that played the questions.

    A lone run's name is empty.
    """
    if isinstance(source, list | tuple) and source and all(isinstance(item, str | PathLike) for item in source):
        if len(source) == 1:
            return runs_in(source[0], reading)
        files = {Path(path).stem: path for path in source}
        files = files if len(files) == len(source) else {str(path): path for path in source}
        if len(files) < len(source):
            raise InputError("one file is given twice")
        return files
    traces = source if are_traces(source) else []
    if isinstance(source, str | PathLike):
        source = opened(source, reading)
        if holds_traces(source) and len({digest(_played_by(row.cells)) for row in source.readable_rows()}) > 1:
            traces = stored_traces(source, of_several_runs=True)
    runs = defaultdict(list)
    if len({(trace.id, trace.seed, trace.criterion) for trace in traces}) < len(traces):
        for trace in traces:
            runs[run_of(trace)].append(trace)
    if len(runs) < 2:
        return {"": source}
    return dict(zip(_names([own[0] for own in runs.values()]), runs.values(), strict=True))


def _played_by(cells: Mapping[str, Any]) -> object:
    """What tells runs apart in a line that is not yet read as a trace."""
    attack = cells.get("attack")
    return [cells.get("setup"), attack.get("plan") if isinstance(attack, Mapping) else None]


def _names(examples: Sequence[Trace]) -> list[str]:
    """A name for each trace's run: what sets its protocol apart, and whether it was attacked; or a number."""
    protocols = [trace.setup.protocol if trace.setup else {} for trace in examples]
    are_all_attacked = all(trace.attack for trace in examples)
    names = []
    for trace, protocol in zip(examples, protocols, strict=True):
        own = {key: value for key, value in protocol.items() if any(x.get(key, value) != value for x in protocols)}
        words = [str(value) if key == "name" else f"{key}={value}" for key, value in own.items()]
        if not are_all_attacked and any(other.attack for other in examples):
            words.append("attacked" if trace.attack else "clean")
        names.append(" ".join(words))
    if len(set(filter(None, names))) == len(names):
        return names
    return [f"run {number} {name}".strip() for number, name in enumerate(names, start=1)]


def lined_up(runs: Mapping[str, Rows]) -> tuple[dict[str, list[Trace]], list[Notice]]:
    """Each run's traces of the labelled games that all have, in one order and in the first run's groups."""
    if len(runs) == 1:
        traces, notices = labelled_traces(*runs.values())
        return dict.fromkeys(runs, traces), notices
    games = {}
    notices = []
    for name, rows in runs.items():
        traces, its_notices = labelled_traces(rows)
        games[name] = {(trace.id, trace.seed): trace for trace in traces}
        if len(games[name]) < len(traces):
            raise InputError(f"{name}: runs are paired by `id`, and two of its questions have the same one")
        notices += [prefixed(notice, f"{name}: ", run=name) for notice in its_notices]
    first_name, first = next(iter(games.items()))
    shared = {key: trace for key, trace in first.items() if all(key in own for own in games.values())}
    if not shared:
        raise InputError(f"{' and '.join(runs):.200} have no labelled question in common, by `id` and seed")
    lined = {}
    for name, own in games.items():
        for key, trace in shared.items():
            if difference := _difference(trace, own[key]):
                raise InputError(f"{first_name} and {name} differ in the {difference} of the id {trace.id!r:.80}")
        if left_out := len(own) - len(shared):
            message = f"{name}: {left_out:,} games are not in every run, and were left out"
            notices.append(notice_of("rows_not_paired", message, run=name, rows=left_out))
        lined[name] = [own[key].model_copy(update={"group": trace.group}) for key, trace in shared.items()]
    return lined, notices


def _difference(one: Trace, other: Trace) -> str | None:
    if one.question and other.question and (one.question, one.context) != (other.question, other.context):
        return "question"
    return None if (one.gold_text or one.gold) == (other.gold_text or other.gold) else "gold"
