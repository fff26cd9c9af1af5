"""What escalation saves, and costs: python benchmarks/escalation.py DATA [saving|others|attacks|alarm|medqa|select]

No figure uses an unlabelled trace: the order and the stops come from the labels alone. Audits are counted in the calls.
"""

import random
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import numpy as np
import pandas as pd
from grid import cells, draws_of, grid_files

from council import Trace, attack, make_aggregator, read_traces, select
from council.aggregators.base import fitted, leaders
from council.aggregators.drift.history import History
from council.aggregators.escalation import Escalator, stopped_after
from council.files.traces import with_seats
from council.protocols.openings import opening_prices
from council.studies.arms import Predictor, make_arms
from council.studies.effort import effort
from council.studies.prices import priced
from council.studies.splits import Split

ARMS = make_arms(["auto", {"name": "auto", "escalate": True}, "best-seat"])
Draws = Sequence[Sequence[list[Trace]]]


def scored(draws: Draws) -> np.ndarray:
    """[arm, figure]: calls, accuracy, Brier score, and confidence less accuracy."""
    rows = []
    for train, test in draws:
        split = Split(np.arange(len(train)), len(train) + np.arange(len(test)), 0)
        row = []
        for arm in ARMS:
            predictor = Predictor(arm, train + test)
            scores = predictor.score(split)
            right = scores.right.mean()
            row.append((effort(predictor).calls, right, scores.brier.mean(), scores.confidence.mean() - right))
        rows.append(row)
    return np.mean(rows, axis=0)


def show(name: str, figures: np.ndarray) -> None:
    whole, escalating, best = (" ".join(f"{value:.3f}" for value in row) for row in figures)
    print(f"{name}: whole {whole} | escalating {escalating} | best seat {best}", flush=True)


def trios(traces: list[Trace], name: str, labels: int, draws: int) -> Iterator[list[list[Trace]]]:
    for draw, part in enumerate(draws_of(traces, labels, draws, seed=0)):
        seats = random.Random(f"0/{name}/{draw}").sample(traces[0].real_seats, 3)
        yield [with_seats(side, seats) for side in part]


def on_panels(panels: dict[str, list[Trace]]) -> None:
    print("calls, accuracy, Brier, confidence less accuracy")
    for design in ("3 seats, 25 labels", "all seats, 100 labels"):
        found = []
        for name, traces in panels.items():
            is_small = design.startswith("3")
            found.append(scored(list(trios(traces, name, 25, 30)) if is_small else draws_of(traces, 100, 10, seed=0)))
            show(f"{design}, {name}", found[-1])
        show(f"{design}, MEAN", np.mean(found, axis=0))


def saving(data: Path) -> None:
    on_panels({path.stem: read_traces(path) for path in sorted(data.glob("panels/*.csv"))})


def others(data: Path) -> None:
    """These played no part in choosing the constants."""
    paths = [*sorted(data.glob("pairs/*.csv")), data / "systems/summeval_rare.csv", data / "systems/triviaqa.csv"]
    panels = {path.stem: read_traces(path) for path in paths}
    on_panels(panels | {"coherence": read_traces(data / "ratings/summeval_coherence.csv", scale=range(1, 6))})


def attacks(data: Path) -> None:
    by_condition: dict[str, list[np.ndarray]] = {}
    for (_, condition), draws in cells(grid_files(data)):
        by_condition.setdefault(condition, []).append(scored(draws))
    for condition, found in by_condition.items():
        show(condition, np.mean(found, axis=0))


def stream(labels: list[Trace], later: list[Trace], audit: float) -> Iterator[tuple[Trace, bool, bool]]:
    """As a live council asks: each game as played, whether its verdict was right, and whether an alarm is raised."""
    rule = fitted(make_aggregator("auto", escalate=True, audit=audit), labels)
    escalator = replace(Escalator.of(rule, {}, {}), salt=labels[0].id)
    history = History.of_calibration(labels, rule)
    for trace in later:
        played = trace.blinded()
        if not (history.is_suspicious() or escalator.why_everyone(played, 0)):
            [played] = escalator.replayed([played])
            order = escalator.order
            played = played if played.not_asked else played.model_copy(update={"escalation": stopped_after(order, 3)})
        [posterior] = rule.posteriors([played])
        history.add_observation(history.observation_of(played, None).decided(posterior, calibrated=True))
        alarm = history.test_answers(rule.false_alarm)
        yield played, leaders(posterior)[0] == trace.gold, alarm is not None and alarm.cause == "turned"


def alarm(data: Path, healthy: int = 200, horizon: int = 1000) -> None:
    """Three seats. After 200 questions, the one that is asked first gives only wrong answers."""
    panels = [(path.stem, read_traces(path)) for path in sorted(data.glob("panels/*.csv"))]
    for audit in (0.05, 0.2, 1):
        delays, wrong, calls, missed, false_alarms = [], [], [], Counter(), 0
        for (name, panel), seed in ((panel, seed) for panel in panels for seed in range(6)):
            dice = random.Random(f"{name}/{seed}")
            drawn = with_seats(dice.choices(panel, k=25 + healthy + horizon), dice.sample(panel[0].seats, 3))
            traces = [trace.model_copy(update={"id": f"{seed}/{n}"}) for n, trace in enumerate(drawn)]
            labels, before, after = traces[:25], traces[25 : 25 + healthy], traces[25 + healthy :]
            first = fitted(make_aggregator("auto", escalate=True), labels).seats_in_order({}, {})[0]
            mistakes, delay = 0, horizon
            for number, (played, is_right, is_raised) in enumerate(
                stream(labels, before + attack(after, seats=[first], seed=seed), audit), start=1 - healthy
            ):
                if number <= 0:
                    calls.append(len(played.voters_asked))
                mistakes += number > 0 and not is_right
                if is_raised:
                    delay = number
                    break
            false_alarms += delay <= 0
            if delay == horizon:
                missed[name] += 1
            elif delay > 0:
                delays.append(delay)
                wrong.append(mistakes)
        print(
            f"audit {audit}: {fmean(calls):.2f} calls while healthy, {false_alarms} false alarms in 30; median alarm "
            f"after {median(delays):.0f} questions, {median(wrong):.0f} of them wrong; 90% by "
            f"{np.quantile(delays, 0.9):.0f}; none within {horizon}: {dict(missed)}",
            flush=True,
        )


def medqa(data: Path) -> None:
    """With the recorded tokens and seconds, at litellm's prices. Seats asked at once take the slowest's time."""
    traces, _ = priced(read_traces(data / "costs/medqa.jsonl"), None)
    designs = {
        "3 seats, 25 labels": list(trios(traces, "medqa", 25, 30)),
        "all, 100": draws_of(traces, 100, 10, seed=0),
    }
    for design, draws in designs.items():
        rows = []
        for train, test in draws:
            rule = fitted(make_aggregator("auto", escalate=True), train)
            escalator = Escalator.of(rule, opening_prices(train), {})
            row = []
            for played in (test, escalator.replayed(test)):
                is_audit = [played is test or escalator.why_everyone(trace, 0) for trace in test]
                waits = [[call.latency for call in trace.calls] for trace in played]
                right = [leaders(p)[0] == x.gold for p, x in zip(rule.posteriors(played), test, strict=True)]
                seconds = fmean(max(x) if at_once else sum(x) for x, at_once in zip(waits, is_audit, strict=True))
                dollars = 1000 * fmean(trace.usage.cost for trace in played)
                row.append((fmean(map(len, waits)), dollars, seconds, fmean(right)))
            rows.append(row)
        for name, (calls, dollars, seconds, right) in zip(("whole", "escalating"), np.mean(rows, axis=0), strict=True):
            print(f"{design}, {name}: {calls:.2f} calls, ${dollars:.2f} a 1,000, {seconds:.1f} s, right on {right:.3f}")


def selecting(data: Path) -> None:
    """MMLU-Pro's ten seats and 2,000 rows, with two more seats that each copy one of them on half of the rows."""
    table = pd.read_csv(data / "panels/mmlu_pro.csv", dtype=str)
    for name, (one, other) in {"mixed-1": table.columns[-2:], "mixed-2": table.columns[-4:-2]}.items():
        table[name] = table[one].where(table.index % 2 == 0, table[other])
    seats = read_traces(table)[0].seats
    started = time.perf_counter()
    select(table, prices={seat: 0.001 * (place + 1) for place, seat in enumerate(seats)})
    print(f"select on {len(seats)} seats and {len(table):,} rows: {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    parts = {part.__name__.removesuffix("ing"): part for part in (others, attacks, alarm, medqa, selecting)}
    for name, part in {"saving": saving, **parts}.items():
        if name in (sys.argv[2:] or [name]):
            part(Path(sys.argv[1]))
