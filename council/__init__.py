"""Several LLMs debate a question, and Bayesian Dialectical Argumentation turns their moves into a calibrated answer."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from council.aggregators.base import Aggregator
    from council.aggregators.registry import make_aggregator
    from council.api import Council
    from council.base.errors import CouncilError, InputError
    from council.base.notices import Notice
    from council.calibration.scorecard import Scorecard
    from council.calibration.verdict import Verdict
    from council.files.benchmarks import load_benchmark
    from council.files.loading import read_traces
    from council.files.questions.reading import read_questions
    from council.files.traces import write_traces
    from council.grading.aggregating import aggregate
    from council.grading.sample import sample
    from council.grading.verdicts import Verdicts
    from council.measurement.agreement import agreement
    from council.measurement.gates import GateError
    from council.measurement.leaderboard import rank
    from council.measurement.measure import measure
    from council.protocols.question import Question
    from council.protocols.records import NoAnswerError
    from council.protocols.trace import Trace
    from council.reports.report import report
    from council.studies.compare import compare
    from council.studies.experiment.run import experiment
    from council.studies.replication import simulate
    from council.studies.select import select
    from council.studies.simulator import Simulator
    from council.studies.stress import attack, stress

    __version__: str

__all__ = [
    "Aggregator",
    "Council",
    "CouncilError",
    "GateError",
    "InputError",
    "NoAnswerError",
    "Notice",
    "Question",
    "Scorecard",
    "Simulator",
    "Trace",
    "Verdict",
    "Verdicts",
    "aggregate",
    "agreement",
    "attack",
    "compare",
    "experiment",
    "load_benchmark",
    "make_aggregator",
    "measure",
    "rank",
    "read_questions",
    "read_traces",
    "report",
    "sample",
    "select",
    "simulate",
    "stress",
    "write_traces",
]

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "Aggregator": "aggregators.base",
    "Council": "api",
    "CouncilError": "base.errors",
    "GateError": "measurement.gates",
    "InputError": "base.errors",
    "NoAnswerError": "protocols.records",
    "Notice": "base.notices",
    "Question": "protocols.question",
    "Scorecard": "calibration.scorecard",
    "Simulator": "studies.simulator",
    "Trace": "protocols.trace",
    "Verdict": "calibration.verdict",
    "Verdicts": "grading.verdicts",
    "aggregate": "grading.aggregating",
    "agreement": "measurement.agreement",
    "attack": "studies.stress",
    "compare": "studies.compare",
    "experiment": "studies.experiment.run",
    "load_benchmark": "files.benchmarks",
    "make_aggregator": "aggregators.registry",
    "measure": "measurement.measure",
    "rank": "measurement.leaderboard",
    "read_questions": "files.questions.reading",
    "read_traces": "files.loading",
    "report": "reports.report",
    "sample": "grading.sample",
    "select": "studies.select",
    "simulate": "studies.replication",
    "stress": "studies.stress",
    "write_traces": "files.traces",
}

# Silent unless the program sets up logging.
logging.getLogger(__name__).addHandler(logging.NullHandler())

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("bda-council")
        if name not in _HOMES:
            raise AttributeError(f"module 'council' has no attribute {name!r}")
        return getattr(import_module(f"council.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
