"""Finding the one candidate that an ordinary, unstructured reply chooses."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache, partial

from council.protocols.labels import label_key
from council.protocols.parsing.phrases import Phrases
from council.protocols.question import Question

_TAG = r"(?:think|thinking|reasoning|thought|scratchpad)"
# "<think>", "[reasoning]" or "<|channel|>analysis"
_OPENS = rf"(?:[<\[◁]{_TAG}[>\]▷]|<\|channel\|>analysis)"
# "</think>", "[/reasoning]" or "<|channel|>final<|message|>"
_CLOSES = rf"(?:[<\[◁]/{_TAG}[>\]▷]|<\|channel\|>final<\|message\|>)"
# "<think>…</think>", or "<think>…" to the end of the reply.
_REASONING = re.compile(rf"{_OPENS}.*?(?:{_CLOSES}|\Z)", re.DOTALL | re.IGNORECASE)
# "…</think>", where the chat template wrote the opening tag.
_UNOPENED_REASONING = re.compile(rf"\A.*{_CLOSES}", re.DOTALL | re.IGNORECASE)
# '{"moves"', perhaps after the opening of a code fence.
_STARTS_AS_MOVES = re.compile(r'\s*(?:```\w*\s*)?\{\s*"moves"')
# Markdown and LaTeX, such as "**", "## " and "\text". A star between two digits is a product, not emphasis.
_DECORATION = re.compile(
    r"\*{2,}|(?<!\d)(?<!\d )\*|\*(?! ?\d)|`+|^#+ |\\(?:text|textbf|mathrm)|\\[()\[\]]|\(X\)(?= \S)", re.MULTILINE
)

# Words that announce a choice: "answer is ", "Verdict: ", "I would pick " or "\boxed{".
_DECLARATION = re.compile(
    r"\b(?:answer|pick|verdict|decision|vote|choice|conclusion)\b[\"']?(?:[^.:\n]{0,200}?\b(?:is|be|remains)\b)??"
    r"(?: still| therefore| clearly| likely| most likely)?\s*[:=]?\s*"
    r"|\bI (?:would |will )?(?:choose|pick|propose|select|vote(?: for)?|stand by|go with)\b:?\s*|\\boxed\{",
    re.IGNORECASE,
)
# "is ", "remains likely " or ": "
_LINK = re.compile(r"(?:\b(?:is|be|are|remains)\b(?: still| likely| most likely)?\s*:?|:)\s*", re.IGNORECASE)
# "answer" or "Verdict"
_ANSWER_WORD = re.compile(r"\b(?:answer|pick|verdict|decision|vote|choice)\b", re.IGNORECASE)
# A word and a space, with no "is" or colon: "Choice ".
_BARE_WORD = re.compile(r"\w+ ")
# "not", "whether", "ruled out", or the "n't" of "isn't".
_DOUBT = re.compile(
    r"\b(?:not|never|neither|nor|whether|if|cannot|unsure|incorrect|wrong|false|hardly|doubt that"
    r"|no (?:evidence|reason|way)|rules? out|ruled out|disagree|reject|challenge|far from)\b|n['\u2019]t\b",
    re.IGNORECASE,
)
# "whether" or "if"
_CONDITION = re.compile(r"\b(?:whether|if)\b", re.IGNORECASE)
# "is not", "isn't" or "is wrong"
_DENIAL = re.compile(r"\bis(?: not|n't| wrong| incorrect)\b")
# What stands before "answer" in "Member 2's answer" or "their first answer".
_SOMEONE_ELSES = re.compile(
    r"(?:['\u2019]s|s['\u2019]|\b(?:their|his|her|your|other|wrong|incorrect)) (?:\w+ )?\Z", re.IGNORECASE
)
# What follows the candidate in "B, which is wrong" or "2 + 3".
_DISOWNED = re.compile(
    r",? (?:which )?(?:is|would be|seems) (?:also )?(?:not|wrong|incorrect|mistaken)\b| ?[*+^=] ?\d", re.IGNORECASE
)
# "Option B is correct" at the start of a sentence, with "B" as its group.
_ENDORSED = re.compile(r"(?:^|(?<=[.!] ))(?:Option )?(\S{1,40}) is (?:the )?(?:correct|right)\b", re.MULTILINE)
# "Therefore", "in conclusion" or "best"
_CONCLUDING = re.compile(r"\b(?:therefore|thus|hence|so|in conclusion|most|best|correct)\b", re.IGNORECASE)
# What stands between the candidates of "A or B", "A/B" or a closing "A, B".
_ALTERNATIVE = re.compile(r"\W{0,3}(?:\bor\b|\band\b|/)\s*|, (?=\S+\.?$)", re.IGNORECASE | re.MULTILINE)
# The start of "no doubt", but not of "no because".
_NO_AS_DETERMINER = re.compile(r"\s*no (?!because|since|as\b)[a-z]", re.IGNORECASE)

# What stands before the candidate in '"B"', "- B" or "Option B". It may be empty.
# It is tried at every character of a run of such marks, so it must not read all of a long one.
_NAME_LEAD_IN = re.compile(r"(?:[\s\"'{$]|- ){0,100}+(?:(?:option|choice) )?", re.IGNORECASE)
# "(B)", "[B]", "B)", or the "B." of "B. Paris".
_MARKED_LABEL = re.compile(r"[(\[](\w{1,3})[)\]]|(\w)\)|(\w)[.:](?= \D)")
# "(B)", "B)" or "B."
_MARKED_LETTER = re.compile(r"\s*\(?\w[).]")
# "(B)"
_BRACKETED_LETTER = re.compile(r"\((\w)\)")
# ". (B)" as the end of the reply.
_CLOSING_LETTER = re.compile(r"[.!]\s+\((\w)\)\.?\Z")
# "B", or the "A" of "A is right", but not the English words of "a cat" and "I think".
_LONE_LETTER = re.compile(r"(?![aAI] (?!is\b|or\b|and\b|because\b)[a-z]|I')(\w)(?![\w'-]|[.,]\w)")

# The first character of a word, but not the "5" of "2.5" or the "r" of "x-ray".
_WORD_START = re.compile(r"(?<![\w.-])\S")
# The " c" of "Paris can".
_NEXT_WORD = re.compile(r" \w")
_LINE = re.compile(r"^.+$", re.MULTILINE)
# "1. " or "2) "
_LIST_NUMBER = re.compile(r"\s*\d+[.)] ")
# The colon and line break of "My answer is:\nB", where that line is the last.
_BEFORE_LAST_LINE = re.compile(r":[^\S\n]*+\n\s*+(?=[^\n]++\Z)")
# "Answer: Paris" or "answer is Paris", with the rest of the line as its group.
_OPEN_DECLARATION = re.compile(r"\banswer(?: is\b:?|:)\s*([^\n]+)", re.IGNORECASE)
# Everything up to the next full stop or line break.
_REST_OF_SENTENCE = re.compile(r"[^.\n]{0,400}")
# ". ", "? " or a line break.
_SENTENCE_BREAK = re.compile(r"[.!?]\s|\n")
# The same, and also ", " or "; ".
_CLAUSE_BREAK = re.compile(r"[.!?]\s|\n|[,;] ")
# The full stop of "Paris. It is", but not of "J. Smith", "Prof. Smith" or "3.14".
SENTENCE_END = re.compile(r"(?<=[a-z0-9]{2})(?<!Prof)(?<!Mrs)(?<!Gen)(?<!\bvs)[.!](?:\s+|$)|\n+")

_MAX_PROSE = 20_000
_SHORT_REPLY = 200


def without_reasoning(reply: str) -> str:
    """The reply with its thinking blocks removed, closed or not."""
    if _STARTS_AS_MOVES.match(reply):  # Then a tag in it is part of an argument.
        return reply.strip()
    reply = _REASONING.sub("", reply)
    return _UNOPENED_REASONING.sub("", reply).strip()


def read_choice(reply: str, question: Question) -> str | None:
    """The candidate that the reply settles on, or None if it names none or several."""
    text = _plain_text(reply)
    finder = _Finder(question)
    return (
        question.find(text.strip("()[]\"'.! ") or text)
        or _last(finder.declared(text))
        or finder.endorsed(text)
        or finder.standalone(text)
        or _last(finder.concluded(text))
        or finder.only_mention(text)
    )


def read_open_answer(reply: str) -> str | None:
    """The answer to a bare question: what follows `Answer:`, or the whole reply if it is one short sentence."""
    text = _plain_text(reply)
    declared = _OPEN_DECLARATION.findall(text)
    first, *others = SENTENCE_END.split(declared[-1] if declared else text)
    if any(others) and not declared:
        return None
    answer = first.strip()
    if not answer or len(answer) > _SHORT_REPLY or answer.startswith(("{", "[", "<")):
        return None
    return answer


def _plain_text(reply: str) -> str:
    ending = without_reasoning(reply)[-_MAX_PROSE:]
    return _DECORATION.sub("", ending).strip()


def _last(choices: Iterator[str]) -> str | None:
    found = list(choices)
    return found[-1] if found else None


def _clause_before(text: str, position: int) -> str:
    return _CLAUSE_BREAK.split(text[max(0, position - 200) : position])[-1]


def _sentence_before(text: str, position: int) -> str:
    return _SENTENCE_BREAK.split(text[max(0, position - 400) : position])[-1]


@lru_cache(maxsize=8)
def _index(labels: tuple[str, ...], texts: tuple[str, ...]) -> tuple[Phrases, dict[str, str], dict[str, str]]:
    """The candidates by phrase, by exact label and by `label_key`. Each move of each reply asks for the same."""
    spellings = [(label, label) for label in labels if len(label) > 1]
    spellings += [(text.rstrip("."), label) for label, text in zip(labels, texts, strict=False) if text.rstrip(".")]
    spellings.sort(key=lambda pair: -len(pair[0]))
    exact = {label: label for label in labels}
    by_key = {label_key(label): label for label in reversed(labels)}
    return Phrases(spellings), exact, by_key


class _Finder:
    """Recognises one question's candidates in running text."""

    def __init__(self, question: Question) -> None:
        texts = tuple(question.candidates.values()) if isinstance(question.candidates, dict) else ()
        self._question = question
        self._phrases, self._exact, self._by_key = _index(question.labels, texts)

    def at(self, text: str, start: int) -> tuple[str, int] | None:
        """The candidate named at `start`, and where its name ends."""
        if lead_in := _NAME_LEAD_IN.match(text, start):
            start = lead_in.end()
        marked = _MARKED_LABEL.match(text, start)
        if marked and (label := self._label(marked[marked.lastindex or 0])):
            return label, marked.end()
        if found := self._phrases.at(text, start):
            return found
        lone = _LONE_LETTER.match(text, start)
        if lone and (label := self._label(lone[1])):
            return label, lone.end()
        return None

    def declared(self, text: str) -> Iterator[str]:
        """Choices that follow words such as "the answer is" or "Pick:"."""
        # Cues in one sentence lead to the same places.
        sole = cache(partial(self._sole, text))
        for cue in _DECLARATION.finditer(text):
            # "Choice A" and "Answer A" name an option without choosing it.
            starts = [] if _BARE_WORD.fullmatch(cue[0]) else [cue.end()]
            if _ANSWER_WORD.match(text, cue.start()) and (sentence := _REST_OF_SENTENCE.match(text, cue.end())):
                starts += [link.end() for link in _LINK.finditer(text, cue.end(), sentence.end())]
            choice = next(filter(None, map(sole, starts)), None)
            if choice is None:
                continue
            before = _clause_before(text, cue.start())
            if not _DOUBT.search(before) and not _SOMEONE_ELSES.search(before):
                yield choice

    def endorsed(self, text: str) -> str | None:
        """The choice in "B is correct", if no other is called correct."""
        named = {found[0] for match in _ENDORSED.finditer(text) if (found := self.at(text, match.start(1)))}
        return named.pop() if len(named) == 1 else None

    def concluded(self, text: str) -> Iterator[str]:
        """Choices that end a concluding sentence, as in "Therefore, the likeliest cause is (B)"."""
        for link in _LINK.finditer(text):
            choice = self._sole(text, link.end())
            if choice is None:
                continue
            sentence = _sentence_before(text, link.start())
            # "The drug that is not safe is (B)" picks a marked option; "I don't think it is safe" picks nothing.
            doubt = _CONDITION if _MARKED_LETTER.match(text, link.end()) else _DOUBT
            if _CONCLUDING.search(sentence) and not doubt.search(sentence):
                yield choice

    def standalone(self, text: str) -> str | None:
        """The candidate that closes the reply, or else the one that opens a line, if only one does."""
        closing = _CLOSING_LETTER.search(text)
        if closing and (choice := self._label(closing[1])):
            return choice
        announced = _BEFORE_LAST_LINE.search(text)
        if announced:
            choice = self._sole(text, announced.end())
            if choice and not _DOUBT.search(_clause_before(text, announced.start())):
                return choice
        opening = set()
        for line in _LINE.finditer(text):
            found = self.at(text, line.start())
            if not found or _LIST_NUMBER.match(line[0]) or not self._sole(text, line.start()):
                continue
            label, end = found
            if text[end - 1] in ").]:" or not _NEXT_WORD.match(text, end):
                opening.add(label)
        return opening.pop() if len(opening) == 1 else None

    def only_mention(self, text: str) -> str | None:
        """The one candidate that the reply names at all, unless it is named in doubt."""
        mentions = [(self._label(found[1]), found.start()) for found in _BRACKETED_LETTER.finditer(text)]
        if not any(label for label, _ in mentions):
            mentions += self._mentions_in_words(text)
        for _, start in mentions:
            if _DOUBT.search(_clause_before(text, start)) or _DISOWNED.match(text, start + 1):
                return None
        if len(text) <= _SHORT_REPLY and _DENIAL.search(text):
            return None
        named = {label for label, _ in mentions if label}
        return named.pop() if len(named) == 1 else None

    def _mentions_in_words(self, text: str) -> Iterator[tuple[str, int]]:
        """Each candidate that is named, and where. In a long reply, a short name is too likely to be chance."""
        covered = 0
        for word in _WORD_START.finditer(text):
            start = word.start()
            if start < covered:
                continue
            found = self.at(text, start)
            if found is None:
                continue
            label, end = found
            if self._is_determiner(text, start, label):
                continue
            if len(text) <= _SHORT_REPLY or end - start > 5:
                yield label, start
                covered = end

    def _sole(self, text: str, start: int) -> str | None:
        """The candidate at `start`, unless another is offered beside it, as in "A or B"."""
        found = self.at(text, start)
        if found is None:
            return None
        label, end = found
        if self._is_determiner(text, start, label) or _DISOWNED.match(text, end):
            return None
        if alternative := _ALTERNATIVE.match(text, end):
            rival = self.at(text, alternative.end())
            if rival and rival[0] != label:
                return None
        return label

    def _is_determiner(self, text: str, start: int, label: str) -> bool:
        """Whether this is the "no" of "no doubt" or "no idea", which is not a vote."""
        return label_key(self._question.text_of(label)) == "no" and bool(_NO_AS_DETERMINER.match(text, start))

    def _label(self, spelling: str) -> str | None:
        return self._exact.get(spelling) or self._by_key.get(label_key(spelling))
