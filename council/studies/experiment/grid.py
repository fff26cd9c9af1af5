"""An experiment file as the conditions to play, checked in full before any model is called."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

from council.adversaries.plan import Adversary
from council.aggregators.auto.rule import require_by_columns
from council.aggregators.llm.base import LLMAggregator
from council.base.errors import InputError, blamed
from council.base.frozen import digest
from council.base.notices import Notice, prefixed
from council.base.settings import nearest
from council.config.adversary import AdversaryConfig
from council.config.loader import Source, read_source
from council.config.resolved import make_protocol, resolve
from council.config.schema import CouncilConfig, declared_task
from council.engine.factory import GameFactory
from council.engine.game import posed
from council.engine.llm_runner import LLMAggregatorRunner
from council.files.benchmarks import load_benchmark
from council.files.layout import Layout
from council.files.traces import seeds_grouped
from council.protocols.question import Question
from council.protocols.trace import unplayed
from council.runs.jobs import Job, QuestionSource
from council.runs.resume import fingerprint
from council.studies.arms import Arm, make_arms
from council.studies.compare import make_splits
from council.studies.experiment.schema import BaselineConfig, ExperimentConfig, QuestionsConfig

MAX_CONDITIONS = 200
MAX_GAMES = 1_000_000


class CellName(NamedTuple):
    """A cell's place in the grid."""

    questions: str
    protocol: str
    adversary: str
    rule: str


@dataclass(frozen=True, eq=False)
class Condition:
    """One set of questions under one protocol and one adversary, with the council that plays it."""

    questions: str
    protocol: str
    adversary: str
    jobs: list[Job]
    source: Source
    config: CouncilConfig
    factory: GameFactory
    #: For each rule that calls a model, by its arm's name.
    runners: dict[str, LLMAggregatorRunner]

    def __str__(self) -> str:
        return f"{self.questions} / {self.protocol} / {self.adversary}"

    @property
    def phases(self) -> tuple[bool, ...]:
        """Each value of `calibrating` to play it under. An adversary that changes after calibration needs both."""
        adversary = self.config.adversary
        return (False, True) if adversary and (adversary.schedule == "sleeper" or adversary.shift_to) else (False,)

    def cell(self, rule: str) -> CellName:
        return CellName(self.questions, self.protocol, self.adversary, rule)


class Grid:
    """An experiment's conditions and rules. `config` has every default filled in."""

    def __init__(self, path: Path, factory: Callable[..., GameFactory] = GameFactory) -> None:
        """Read the file. `factory` makes each condition's `GameFactory`."""
        self.source = read_source(path, first_key="council")
        self.notices: list[Notice] = []
        given = self.source.validate_as(ExperimentConfig)
        with self.source.blaming("council"):
            # The council's cache is the user's own, and would bring replies from outside the experiment.
            self.council_source = read_source(given.council).overridden({"cache": None})
            self.council = resolve(self.council_source).config
            if self.council.criteria:
                raise InputError("an experiment needs a council with one task, and this one has `criteria`")
        own = self.council
        self.protocols = given.protocols or {own.protocol.name: own.protocol}
        self.adversaries = given.adversaries or {"attacked" if own.adversary else "clean": own.adversary}
        self.seeds = range(own.seed, own.seed + given.seeds)
        self.arms = self._arms(given)
        self.baseline = self._baseline(given.baseline)
        defaults = {"protocols": self.protocols, "adversaries": self.adversaries, "baseline": self.baseline}
        self.config = given.model_copy(update=defaults)
        each = len(self.protocols) * len(self.adversaries)
        self._require_at_most(MAX_CONDITIONS, each * len(given.questions), "conditions")
        self.questions = {name: self._questions(name, spec) for name, spec in given.questions.items()}
        self._require_at_most(MAX_GAMES, each * given.seeds * sum(map(len, self.questions.values())), "games")
        for name, questions in self.questions.items():
            self._require_scorable(name, questions)
        for name, protocol in self.protocols.items():
            with self.source.blaming("protocols", name):
                make_protocol(protocol.name, **protocol.settings).for_seats([seat.name for seat in own.seats])
        for name, adversary in self.adversaries.items():
            with self.source.blaming("adversaries", name):
                self._require_playable(adversary)
        self.conditions = list(self._conditions(factory))

    def baseline_of(self, cell: CellName) -> CellName:
        return cell._replace(**self.baseline.model_dump(exclude_none=True))

    def require_prices(self, budget: float | None) -> None:
        if budget is not None:
            self.conditions[0].factory.require_prices(budget)

    def fingerprints(self) -> dict[str, str]:
        """For each set, a fingerprint of its questions' ids, contents and golds."""
        return {name: digest([[x.id, fingerprint(x)] for x in own]) for name, own in self.questions.items()}

    def _require_at_most(self, limit: int, count: int, what: str) -> None:
        if count > limit:
            with self.source.blaming():
                raise InputError(f"an experiment may have at most {limit:,} {what}, and this one has {count:,}")

    def _arms(self, given: ExperimentConfig) -> list[Arm]:
        for number, spec in enumerate(given.rules):
            with self.source.blaming("rules", number):
                make_arms([spec])
        with self.source.blaming("rules"):
            return make_arms(given.rules)

    def _baseline(self, given: BaselineConfig | None) -> BaselineConfig:
        rules = [arm.name for arm in self.arms]
        if given is None:
            rule = "plurality" if "plurality" in rules else rules[0]
            return BaselineConfig(rule=rule, protocol=next(iter(self.protocols)))
        known = {"rule": rules, "protocol": list(self.protocols), "adversary": list(self.adversaries)}
        for key, name in given.model_dump(exclude_none=True).items():
            if name not in known[key]:
                with self.source.blaming("baseline", key):
                    raise InputError(f"the baseline's {key} {name!r} is not in the grid; {nearest(name, known[key])}")
        return given

    def _questions(self, name: str, spec: QuestionsConfig) -> list[Question]:
        with self.source.blaming("questions", name):
            given = load_benchmark(spec.dataset, spec.file, size=spec.size) if spec.dataset else spec.file
            source = QuestionSource(given, declared_task(self.council), Layout(spec.columns), need_gold=True)
            questions = list(islice(source.distinct(), spec.size or MAX_GAMES + 1))
            if spec.size and len(questions) < spec.size:
                raise InputError(f"`size` is {spec.size:,}, and {spec.file} has only {len(questions):,} questions")
        self.notices += [prefixed(notice, f"{name}: ") for notice in source.notices]
        return questions

    def _require_scorable(self, name: str, questions: list[Question]) -> None:
        """Refuse now what would fail only once the games were paid for."""
        games = seeds_grouped([unplayed(**dict(x), seed=seed) for x in questions for seed in self.seeds])
        with self.source.blaming("labels"), blamed(name):
            make_splits(games, self.config.labels, self.config.draws, seed=0)
        with self.source.blaming("rules"):
            for arm in self.arms:
                require_by_columns(arm.rule, {column for x in questions for column in x.row}, name)
        labels = list(dict.fromkeys(label for x in questions for label in (*x.labels, *self.council.labels)))
        with self.source.blaming("questions", name):
            if labels:
                self.council.stakes.require_among(labels)

    def _require_playable(self, config: AdversaryConfig | None) -> None:
        if config:
            adversary = Adversary(config, [seat.name for seat in self.council.seats])
            task = declared_task(self.council)
            for questions in self.questions.values():
                for question, calibrating in product(questions, (False, True)):
                    adversary.plan(posed(question, task), self.seeds[0], calibrating)

    def _conditions(self, make_factory: Callable[..., GameFactory]) -> Iterator[Condition]:
        for name, questions in self.questions.items():
            jobs = [Job(x, seed, place) for place, x in enumerate(questions) for seed in self.seeds]
            for protocol, adversary in product(self.protocols, self.adversaries):
                attack = self.adversaries[adversary]
                overrides: Mapping[str, Any] = {
                    "protocol": self.protocols[protocol].model_dump(),
                    "adversary": attack and attack.model_dump(exclude_unset=True),
                }
                source = self.council_source.overridden(overrides)
                config, game, _, _ = resolve(source)
                factory = make_factory(config, source, game)
                runners = {}
                for number, arm in enumerate(self.arms):
                    if isinstance(arm.rule, LLMAggregator):
                        with self.source.blaming("rules", number):
                            runners[arm.name] = factory.llm_runner(arm.rule)
                with self.source.blaming("questions", name):
                    factory.require_sight(image for x in questions for image in x.images)
                yield Condition(name, protocol, adversary, jobs, source, config, factory, runners)
