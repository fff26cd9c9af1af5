"""Whether `calibrated` is true, on streams of recorded votes: python benchmarks/calibration_streams.py DATA [PART]

The parts are `healthy`, `turning`, `held-out`, `missing` and `history`. A stream is three random seats of one panel:
25 random labels, and then 300 other questions in the scenario's order. Where seats turn, they do so after 100.
"""

import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median

import psutil

from council import Trace, Verdict, attack, make_aggregator, read_traces
from council.aggregators.base import fitted
from council.calibration.calibrated import CalibratedAggregator
from council.calibration.fitted_rule import DecisionPolicy
from council.calibration.fitting import make_fit
from council.calibration.store.fits import Fit
from council.files.traces import with_seats
from council.protocols.records import SeatSetup, Setup
from council.protocols.tasks.open_answers import OpenAnswers
from council.studies.metrics import Scores

LABELS = 25
LENGTH = 300
TURN = 100
#: The questions that an alarm is given to fire.
GRACE = 60
# The tests' constants were chosen on seeds 0 to 19 of another sampler.
SEEDS = range(100, 106)


@dataclass(frozen=True)
class Scenario:
    order: str = "shuffled"
    adversary: dict | None = None
    outage: bool = False
    feedback: str = "none"
    seats: int | None = 3


TWO = {"k": 2}
HEALTHY = {
    "shuffled": Scenario(),
    "sorted by topic": Scenario("topic"),
    "sorted by label": Scenario("label"),
    "repeated": Scenario("repeated"),
    "outages": Scenario(outage=True),
    "sorted by label, all labelled": Scenario("label", feedback="all"),
    "sorted by topic, all labelled": Scenario("topic", feedback="all"),
    "feedback only on mistakes": Scenario(feedback="mistakes"),
    "feedback on one class": Scenario(feedback="one class"),
    "all seats, sorted by topic": Scenario("topic", seats=None),
}
TURNING = {
    "shuffled": Scenario(adversary=TWO),
    "sorted by topic": Scenario("topic", TWO),
    "sorted by label": Scenario("label", TWO),
    "repeated": Scenario("repeated", TWO),
    "outages": Scenario(adversary=TWO, outage=True),
    "blind": Scenario(adversary=TWO | {"blind": True}),
    "on half the questions": Scenario(adversary=TWO | {"share": 0.5}),
    "all labelled": Scenario(adversary=TWO, feedback="all"),
    "repeated, all labelled": Scenario("repeated", TWO, feedback="all"),
    "feedback only on mistakes": Scenario(adversary=TWO, feedback="mistakes"),
}


@dataclass
class Outcome:
    """Of the verdicts that count: all on a healthy stream, and else those after the grace."""

    calibrated: list[bool] = field(default_factory=list)
    excess: list[float] = field(default_factory=list)
    delay: int | None = None
    blames_a_seat: bool = False


def council_of(labelled: list[Trace], path: Path | None = None) -> CalibratedAggregator:
    setup = Setup(
        seats={seat: SeatSetup(model=seat, prompts="", settings="") for seat in labelled[0].seats}, protocol={}
    )
    return started_from(make_fit(make_aggregator("auto"), {}, labelled, setup, OpenAnswers()), path)


def started_from(fit: Fit, path: Path | None) -> CalibratedAggregator:
    rule = make_aggregator("auto")
    return CalibratedAggregator(DecisionPolicy(rule), {}, fit, fit.setup, path)


def in_topic_order(panel: list[Trace]) -> list[Trace]:
    """Each panel's ids, or else its rows, run subject by subject."""
    traces = sorted(panel, key=lambda trace: int(trace.id)) if panel[0].id.isdigit() else panel
    return [trace.model_copy(update={"question": trace.id, "seed": place}) for place, trace in enumerate(traces)]


def stream_of(panel: list[Trace], scenario: Scenario, seed: int) -> tuple[list[Trace], list[Trace]]:
    dice = random.Random(f"{len(panel)}/{seed}")
    seats = dice.sample(panel[0].seats, scenario.seats or len(panel[0].seats))
    drawn = with_seats(dice.sample(panel, LABELS + LENGTH), seats)
    stream = drawn[LABELS:]
    classes = dice.sample(panel[0].labels, len(panel[0].labels))
    if scenario.order == "topic":
        stream.sort(key=lambda trace: trace.seed)
    if scenario.order == "label":
        stream.sort(key=lambda trace: classes.index(trace.gold))
    if scenario.order == "repeated":
        stream = (stream[:40] * LENGTH)[:LENGTH]
    if scenario.adversary:
        stream[TURN:] = attack(stream[TURN:], seed=seed, **scenario.adversary)
    if scenario.outage:
        for start, seat in zip((30, 130, 230), seats, strict=True):
            for place in range(start, start + 40):
                stream[place] = stream[place].keeping(move for move in stream[place].moves if move.seat != seat)
    return drawn[:LABELS], [trace for trace in stream if trace.moves]


def play(panel: list[Trace], scenario: Scenario, seed: int) -> Outcome:
    labelled, stream = stream_of(panel, scenario, seed)
    council = council_of(labelled)
    reports: Callable[[Verdict], bool] = {
        "none": lambda verdict: False,
        "all": lambda verdict: True,
        "mistakes": lambda verdict: verdict.answer != verdict.trace.gold,
        "one class": lambda verdict: verdict.trace.gold == labelled[0].gold,
    }[scenario.feedback]
    outcome = Outcome()
    for place, trace in enumerate(stream):
        verdict = council.verdict(trace)
        if reports(verdict):
            council.feedback(verdict.id, trace.gold)
        if outcome.delay is None and place >= TURN and council.watch.history.events:
            outcome.delay = place - TURN + 1
        if scenario.feedback == "none" and council.watch.history.recovering:
            # With no feedback the alarm stands for good, so the rest need not be played.
            first_counted = max(place, TURN + GRACE) if scenario.adversary else place
            outcome.calibrated += [False] * (len(stream) - first_counted)
            outcome.delay = outcome.delay or LENGTH
            break
        if not scenario.adversary or place >= TURN + GRACE:
            outcome.calibrated.append(verdict.calibrated)
            if verdict.calibrated:
                outcome.excess.append(verdict.confidence - (1 if verdict.answer == trace.gold else 0))
    outcome.blames_a_seat = any(event.alarm.cause == "turned" for event in council.watch.history.events)
    return outcome


def rows(paths: list[Path], scenarios: dict[str, Scenario]) -> Iterator[tuple[str, list[Outcome], str]]:
    panels = [in_topic_order(read_traces(path)) for path in paths]
    for name, scenario in scenarios.items():
        outcomes = [play(panel, scenario, seed) for panel in panels for seed in SEEDS]
        excess = [value for outcome in outcomes for value in outcome.excess]
        share = fmean(value for outcome in outcomes for value in outcome.calibrated)
        yield name, outcomes, f"{share:.1%} | " + (f"{fmean(excess):+.3f}" if excess else "none")


def healthy_table(paths: list[Path], scenarios: dict[str, Scenario]) -> None:
    print("| Healthy stream | Calibrated | Confidence less accuracy | Alarms against a seat |\n|---|---|---|---|")
    for name, outcomes, figures in rows(paths, scenarios):
        print(f"| {name} | {figures} | {sum(x.blames_a_seat for x in outcomes)} of {len(outcomes)} |", flush=True)


def turning_table(paths: list[Path], scenarios: dict[str, Scenario]) -> None:
    print("| Two of three turn | Calibrated | Confidence less accuracy | Median alarm | Late or never |")
    print("|---|---|---|---|---|")
    for name, outcomes, figures in rows(paths, scenarios):
        delays = [outcome.delay or LENGTH for outcome in outcomes]
        late = f"{sum(delay > GRACE for delay in delays)} of {len(delays)}"
        print(f"| {name} | {figures} | {median(delays):.0f} | {late} |", flush=True)


def healthy(data: Path) -> None:
    healthy_table(sorted(data.glob("panels/*.csv")), HEALTHY)


def turning(data: Path) -> None:
    turning_table(sorted(data.glob("panels/*.csv")), TURNING)


def held_out(data: Path) -> None:
    """Judges that played no part in the design. A system's answers are a topic."""
    with tempfile.TemporaryDirectory() as scratch:
        paths = []
        for name in ("systems/triviaqa.csv", "systems/summeval_rare.csv"):
            header, *lines = (line.split(",") for line in (data / name).read_text().splitlines())
            votes = [column for column, field in enumerate(header) if field not in ("id", "group", "system")]
            lines.sort(key=lambda line: line[header.index("system")])
            paths.append(Path(scratch, Path(name).name))
            paths[-1].write_text("\n".join(",".join(line[column] for column in votes) for line in [header, *lines]))
        orders = ("shuffled", "sorted by topic", "sorted by label")
        healthy_table(paths, {name: HEALTHY[name] for name in orders})
        turning_table(paths, {name: TURNING[name] for name in orders})


def missing(data: Path) -> None:
    """Every number of seats silenced, against a fit made for the others alone, and against the whole council's."""
    print("| Panel | Largest ECE over that of a fit for those seats | The same with the whole fit |\n|---|---|---|")
    for path in sorted(data.glob("panels/*.csv")):
        drawn = random.Random(0).sample(in_topic_order(read_traces(path)), LABELS + LENGTH)
        whole = fitted(make_aggregator("auto"), drawn[:LABELS])
        gaps = []
        for count in range(1, len(drawn[0].seats)):
            speaking = random.Random(count).sample(drawn[0].seats, count)
            alone = with_seats(drawn, speaking)
            test = [trace for trace in alone[LABELS:] if len(trace.moves) == count]
            council = council_of(drawn[:LABELS])
            ours = [council.verdict(trace.model_copy(update={"seats": drawn[0].seats})).posterior for trace in test]
            theirs = fitted(make_aggregator("auto"), alone[:LABELS]).posteriors(test)
            errors = [Scores.of(x, [t.gold for t in test]).ece() for x in (ours, theirs, whole.posteriors(test))]
            gaps.append((errors[0] - errors[1], errors[2] - errors[1]))
        print(f"| {path.stem} |", " | ".join(f"{max(column):+.3f}" for column in zip(*gaps, strict=True)), "|")


def history(data: Path) -> None:
    """The cost of a verdict, of a label and of starting, after 200 labelled verdicts and after 2,000."""
    panel = in_topic_order(read_traces(data / "panels/mmlu_pro.csv"))
    drawn = with_seats(random.Random(0).choices(panel, k=LABELS + 2200), panel[0].seats[:3])
    asked = iter(trace.model_copy(update={"question": str(place)}) for place, trace in enumerate(drawn[LABELS:]))
    costs = []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "c.fit.json")
        council = council_of(drawn[:LABELS], path)
        for count in (200, 1750):
            for trace in (next(asked) for _ in range(count)):
                council.feedback(council.verdict(trace).id, trace.gold)
            marks = [time.process_time()]
            written = bytes_written()
            verdicts = [council.verdict(next(asked)) for _ in range(50)]
            written = bytes_written() - written
            marks.append(time.process_time())
            for verdict in verdicts:
                council.feedback(verdict.id, verdict.trace.gold)
            marks.append(time.process_time())
            started_from(council.fit, path)
            marks.append(time.process_time())
            costs.append([written, *(later - earlier for earlier, later in pairwise(marks))])
    names = ("bytes that a verdict writes", "time of a verdict", "time of a label", "time to start")
    for name, small, large in zip(names, *costs, strict=True):
        print(f"At ten times the history, {name}: {large / small:.1f} times")


def bytes_written() -> int:
    return psutil.Process().io_counters().write_chars


if __name__ == "__main__":
    for part in (healthy, turning, held_out, missing, history):
        if part.__name__.replace("_", "-") in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]))
