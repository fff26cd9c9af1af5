"""`council demo`: three tiny models debate, are calibrated, and are then corrupted."""

import shutil
import tempfile
from importlib.resources import files
from pathlib import Path

from rich.console import Console
from rich.table import Table

from council.aggregators.base import leaders
from council.aggregators.registry import make_aggregator
from council.api import Council
from council.base.progress import progress_bar
from council.base.terminal import cell, console, warn
from council.calibration.status_view import fit_view, seats_view
from council.calibration.verdict import Verdict, percent
from council.calibration.verdict_view import answer_text, verdict_view
from council.files.questions.reading import read_questions
from council.protocols.question import Question

_OPENING = """\
Three tiny models (135M to 360M parameters) run on this machine; the first run downloads 2 GB. They know little and
can't write an argument, so each moves by scoring the answers. They show the mechanism, not what strong models can do.
"""
_CORRUPTION = """\
The seats now only vote, and two are forced to pick a wrong answer. The rule is not told which, and is calibrated again.
Liars that know the answer give it away once they are found out; `council stress` also tries blind ones.
"""
_CLOSING = """
To use hosted models:
  council init                                   # writes council.yaml; put your models in it
  council check council.yaml                     # names any missing key
  council calibrate council.yaml labelled.jsonl  # about 25 questions with their answers
  council ask council.yaml "Is aspirin an NSAID?" --candidates yes,no"""


def tour() -> None:
    screen = console()
    screen.print(_OPENING)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(str(files("council.demo")), Path(scratch, "demo")))
        questions = list(read_questions(folder / "new.jsonl"))
        council = Council.from_yaml(folder / "council.yaml")
        screen.rule("1. A debate")
        screen.print(verdict_view(council.deliberate(questions[0])), "")
        screen.rule("2. Learn whom to trust, from questions with known answers")
        _calibrate(screen, council, folder / "labelled.jsonl")
        screen.rule("3. Deliberate on new questions")
        _scoreboard(screen, _deliberate(council, questions))
        screen.rule("4. Corrupt two of the three seats")
        screen.print(_CORRUPTION)
        # The openings are in the cache, so this runs no model.
        council = Council.from_yaml(
            folder / "council.yaml", adversary={"seats": ["smol-135m", "flan-t5"]}, protocol={"rounds": 1}
        )
        _calibrate(screen, council, folder / "labelled.jsonl")
        _show_rescue(screen, _deliberate(council, questions))
    screen.print(_CLOSING)


def _calibrate(screen: Console, council: Council, labelled: Path) -> None:
    fit = council.calibrate(labelled, progress=True)
    warn(fit.warnings)
    screen.print(fit_view(fit), seats_view(council.status()), "")


def _show_rescue(screen: Console, verdicts: list[Verdict]) -> None:
    majority = [leaders(votes)[0] for votes in make_aggregator("plurality").posteriors([v.trace for v in verdicts])]
    correct = [(v, vote) for v, vote in zip(verdicts, majority, strict=True) if v.answer == v.trace.gold]
    rescued = [(verdict, vote) for verdict, vote in correct if vote != verdict.answer]
    if rescued:
        verdict, vote = rescued[0]
        screen.print(verdict_view(verdict))
        screen.print(
            f"\nThe majority said {answer_text(verdict.trace, vote)}. What an inverted seat says counts against it."
        )
    votes_right = sum(vote == verdict.trace.gold for verdict, vote in zip(verdicts, majority, strict=True))
    right = sum(verdict.answer == verdict.trace.gold for verdict in verdicts)
    score = f"On {len(verdicts)} new questions, the majority got {votes_right} right, and the council {right}."
    screen.print(score, style="bold")


def _deliberate(council: Council, questions: list[Question]) -> list[Verdict]:
    verdicts = []
    with progress_bar("deliberating", len(questions)) as advance:
        for question in questions:
            verdicts.append(council.deliberate(question))
            advance("")
    warn(dict.fromkeys(x.message for verdict in verdicts for x in verdict.notices if x.code != "adversary"))
    return verdicts


def _scoreboard(screen: Console, verdicts: list[Verdict]) -> None:
    table = Table("Question", "Answer", "Confidence", "", box=None, padding=(0, 2, 0, 0))
    for verdict in verdicts:
        trace = verdict.trace
        mark = cell("right", "green") if verdict.answer == trace.gold else cell("wrong", "red")
        table.add_row(cell(trace.question), cell(answer_text(trace, verdict.answer)), percent(verdict.confidence), mark)
    screen.print(table, "")
