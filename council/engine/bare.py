"""Candidates for a question that brings none."""

from collections import Counter
from collections.abc import Sequence

from council.engine.judge import Judge
from council.engine.turn import Outcome
from council.protocols.parsing.open_answers import NONE_OF_THESE, MergedAnswers, candidates_from, merge_variants
from council.protocols.question import Question


async def merge_answers(
    answers: Sequence[str], question: Question, judge: Judge | None, log: Outcome
) -> dict[str, str]:
    """Map each opening answer to its candidate. Paraphrases take the name of the one that most seats gave."""
    merged = merge_variants(answers, question.question)
    support = Counter(merged[answer] for answer in answers if merged[answer] != NONE_OF_THESE)
    if judge and len(support) > 1:
        for group in await judge.paraphrases(sorted(support), question, log):
            if not group:
                continue
            name = min(group, key=lambda answer: (-support[answer], len(answer), answer))
            merged = {answer: name if candidate in group else candidate for answer, candidate in merged.items()}
    return dict(sorted(merged.items()))


async def match_gold(gold: str, merged: dict[str, str], question: Question, judge: Judge | None, log: Outcome) -> str:
    """The candidate that the gold text is. Asked only after the game, so the gold can't shape the candidates."""
    candidate = MergedAnswers(merged, question.question).candidate_for(gold)
    if candidate != NONE_OF_THESE or judge is None:
        return candidate
    answers = candidates_from(merged)[:-1]
    for group in await judge.paraphrases([*answers, gold], question, log):
        if gold in group:
            for answer in group:
                if answer != gold:
                    return answer
    return NONE_OF_THESE
