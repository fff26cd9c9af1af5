"""Open answers: a question with no candidates, whose candidates are the answers that the seats give."""

from dataclasses import dataclass

from council.protocols.labels import Candidates
from council.protocols.parsing.open_answers import MergedAnswers
from council.protocols.tasks.task import GoldAs, Task, task_of


@dataclass(frozen=True)
class OpenAnswers(Task):
    """An open question. Once it is played, `merged` maps each answer that was given to the candidate that it became."""

    merged: dict[str, str] | None = None
    question: str = ""

    name = "open"
    is_implicit = True
    has_classes = False
    is_open = True

    @property
    def description(self) -> str:
        return "without candidates"

    def for_question(self, candidates: Candidates | None) -> Task:
        return self if candidates is None else task_of(None, candidates)

    def generalised(self, recurs: bool) -> list[Task]:
        return [OpenAnswers()]

    def read_gold(self, written: str, reading: GoldAs | None = None, is_guessed: bool = False) -> str:
        """The candidate that equals the gold, or else "none of these". Before the game, it stays as written."""
        if label := self.read_vote(written):
            return label
        return written if self.merged is None else MergedAnswers(self.merged, self.question).candidate_for(written)
