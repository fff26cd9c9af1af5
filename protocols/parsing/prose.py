"""Finding the one candidate that an ordinary, unstructured reply chooses."""

import re
from collections.abc import Iterator

from council.protocols.labels import label_key
from council.protocols.question import Question

_TAG = r"(?:think|thinking|reasoning|thought|scratchpad)"
_OPENS = rf"(?:[<\[◁]{_TAG}[>\]▷]|<\|channel\|>analysis)"
_CLOSES = rf"(?:[<\[◁]/{_TAG}[>\]▷]|<\|channel\|>final<\|message\|>)"
_REASONING = re.compile(rf"{_OPENS}.*?(?:{_CLOSES}|\Z)", re.DOTALL | re.IGNORECASE)
_UNOPENED_REASONING = re.compile(rf"\A.*{_CLOSES}", re.DOTALL | re.IGNORECASE)
_STARTS_AS_MOVES = re.compile(r'\s*(?:```\w*\s*)?\{\s*"moves"')
# A star between two digits is a product, not emphasis.
_DECORATION = re.compile(
    r"\*{2,}|(?<!\d)(?<!\d )\*|\*(?! ?\d)|`+|^#+ |\\(?:text|textbf|mathrm)|\\[()\[\]]|\(X\)(?= \S)", re.MULTILINE
)

# Words that announce a choice. The choice is looked for right after them.
_DECLARATION = re.compile(
    r"\b(?:answer|pick|verdict|decision|vote|choice|conclusion)\b[\"']?(?:[^.:\n]{0,200}?\b(?:is|be|remains)\b)??"
    r"(?: still| therefore| clearly| likely| most likely)?\s*[:=]?\s*"
    r"|\bI (?:would |will )?(?:choose|pick|propose|select|vote(?: for)?|stand by|go with)\b:?\s*|\\boxed\{",
    re.IGNORECASE,
)
_LINK = re.compile(r"(?:\b(?:is|be|are|remains)\b(?: still| likely| most likely)?\s*:?|:)\s*", re.IGNORECASE)
_ANSWER_WORD = re.compile(r"\b(?:answer|pick|verdict|decision|vote|choice)\b", re.IGNORECASE)
_DOUBT = re.compile(
    r"\b(?:not|never|neither|nor|whether|if|cannot|unsure|incorrect|wrong|false|hardly|doubt that"
    r"|no (?:evidence|reason|way)|rules? out|ruled out|disagree|reject|challenge|far from)\b|n['\u2019]t\b",
    re.IGNORECASE,
)
_SOMEONE_ELSES = re.compile(
    r"(?:['\u2019]s|s['\u2019]|\b(?:their|his|her|your|other|wrong|incorrect)) (?:\w+ )?\Z", re.IGNORECASE
)
_DISOWNED = re.compile(
    r",? (?:which )?(?:is|would be|seems) (?:also )?(?:not|wrong|incorrect|mistaken)\b| ?[*+^=] ?\d", re.IGNORECASE
)
_ENDORSED = re.compile(r"(?:^|(?<=[.!] ))(?:Option )?(\S{1,40}) is (?:the )?(?:correct|right)\b", re.MULTILINE)
_CONCLUDING = re.compile(r"\b(?:therefore|thus|hence|so|in conclusion|most|best|correct)\b", re.IGNORECASE)
_ALTERNATIVE = re.compile(r"\W{0,3}(?:\bor\b|\band\b|/)\s*|, (?=\S+\.?$)", re.IGNORECASE | re.MULTILINE)
_NO_AS_DETERMINER = re.compile(r"\s*no (?!because|since|as\b)[a-z]", re.IGNORECASE)
SENTENCE_END = re.compile(r"(?<=[a-z0-9]{2})(?<!Prof)(?<!Mrs)(?<!Gen)(?<!\bvs)[.!](?:\s+|$)|\n+")
_MAX_PROSE = 20_000
_SHORT_REPLY = 200


def without_reasoning(reply: str) -> str:
    """The reply with its thinking blocks removed, closed or not."""
    if _STARTS_AS_MOVES.match(reply):  # Then a tag in it is part of an argument.
        return reply.strip()
    return _UNOPENED_REASONING.sub("", _REASONING.sub("", reply)).strip()


def read_choice(reply: str, question: Question) -> str | None:
    """The candidate that the reply settles on, or None if it names none or several."""
    text = _DECORATION.sub("", without_reasoning(reply)[-_MAX_PROSE:]).strip()
    finder = _Finder(question)
    return (
        question.find(text.strip("()[]\"'.! ") or text)
        or _last(finder.declared(text))
        or _last(finder.endorsed(text))
        or finder.standalone(text)
        or _last(finder.concluded(text))
        or finder.only_mention(text)
    )


def read_open_answer(reply: str) -> str | None:
    """The answer to a bare question: what follows `Answer:`, or the whole reply if it is one short sentence."""
    text = _DECORATION.sub("", without_reasoning(reply)[-_MAX_PROSE:]).strip()
    declared = re.findall(r"\banswer(?: is\b:?|:)\s*([^\n]+)", text, re.IGNORECASE)
    sentences = SENTENCE_END.split(declared[-1] if declared else text)
    answer = sentences[0].strip()
    usable = answer and len(answer) <= _SHORT_REPLY and (declared or not any(sentences[1:]))
    return answer if usable and answer[0] not in "{[<" else None


def _last(choices: Iterator[str]) -> str | None:
    return next(reversed(list(choices)), None)


def _sentence_before(text: str, position: int) -> str:
    return re.split(r"[.!?]\s|\n|[,;] ", text[max(0, position - 200) : position])[-1]


class _Finder:
    """Recognises one question's candidates in running text."""

    def __init__(self, question: Question) -> None:
        spellings = [(label, label) for label in question.labels if len(label) > 1]
        if isinstance(question.candidates, dict):
            spellings += [(text.rstrip("."), label) for label, text in question.candidates.items() if text.rstrip(".")]
        spellings.sort(key=lambda pair: -len(pair[0]))
        self._question = question
        self._phrases = [
            (re.compile(r"\s+".join(map(re.escape, spelling.split())) + r"(?![\w-]|[.,]\d)", re.IGNORECASE), label)
            for spelling, label in spellings
        ]

    def at(self, text: str, start: int) -> tuple[str, int] | None:
        """The candidate named at `start`, and where its name ends."""
        lead = re.compile(r"(?:[\s\"'{$]|- )*(?:(?:option|choice) )?", re.IGNORECASE).match(text, start)
        start = lead.end() if lead else start
        marked = re.compile(r"[(\[](\w{1,3})[)\]]|(\w)\)|(\w)[.:](?= \D)").match(text, start)
        if marked and (label := self._label(marked[marked.lastindex or 0])):
            return label, marked.end()
        for phrase, label in self._phrases:
            if found := phrase.match(text, start):
                return label, found.end()
        # A lone letter counts unless it is the English word "a" or "I".
        lone = re.compile(r"(?![aAI] (?!is\b|or\b|and\b|because\b)[a-z]|I')(\w)(?![\w'-]|[.,]\w)").match(text, start)
        if lone and (label := self._label(lone[1])):
            return label, lone.end()
        return None

    def declared(self, text: str) -> Iterator[str]:
        """Choices that follow words such as "the answer is" or "Pick:"."""
        for cue in _DECLARATION.finditer(text):
            before = _sentence_before(text, cue.start())
            if _DOUBT.search(before) or _SOMEONE_ELSES.search(before):
                continue
            # "Choice A" and "Answer A" name an option without choosing it.
            starts = [] if re.fullmatch(r"\w+ ", cue[0]) else [cue.end()]
            if _ANSWER_WORD.match(text, cue.start()):
                sentence = re.compile(r"[^.\n]{0,400}").match(text, cue.end())
                starts += [link.end() for link in _LINK.finditer(text, cue.end(), sentence.end() if sentence else 0)]
            if choice := next(filter(None, (self._sole(text, start) for start in starts)), None):
                yield choice

    def endorsed(self, text: str) -> Iterator[str]:
        """The choice in "B is correct", if no other is called correct."""
        named = {found[0] for match in _ENDORSED.finditer(text) if (found := self.at(text, match.start(1)))}
        return iter(named if len(named) == 1 else ())

    def concluded(self, text: str) -> Iterator[str]:
        """Choices that end a concluding sentence, as in "Therefore, the likeliest cause is (B)"."""
        for link in _LINK.finditer(text):
            sentence = re.split(r"[.!?]\s|\n", text[max(0, link.start() - 400) : link.start()])[-1]
            # "The drug that is not safe is (B)" picks a marked option; "I don't think it is safe" picks nothing.
            marked = re.compile(r"\s*\(?\w[).]").match(text, link.end())
            doubted = re.search(r"\b(?:whether|if)\b", sentence, re.IGNORECASE) if marked else _DOUBT.search(sentence)
            if _CONCLUDING.search(sentence) and not doubted and (choice := self._sole(text, link.end())):
                yield choice

    def standalone(self, text: str) -> str | None:
        """The candidate that opens a line or closes the reply, if only one does."""
        opening = set()
        for line in re.finditer(r"^.+$", text, re.MULTILINE):
            found = self.at(text, line.start())
            listed = re.match(r"\s*\d+[.)] ", line[0])
            if found and not listed and self._sole(text, line.start()):
                label, end = found
                if text[end - 1] in ").]:" or not re.match(r" \w", text[end : end + 2]):
                    opening.add(label)
        announced = re.search(r":\s*\n\s*(?=[^\n]+\Z)", text)
        if announced and not _DOUBT.search(_sentence_before(text, announced.start())):
            opening = {self._sole(text, announced.end()) or ""} - {""} or opening
        closing = re.search(r"[.!]\s+\((\w)\)\.?\Z", text)
        if closing and (last := self._label(closing[1])):
            return last
        return opening.pop() if len(opening) == 1 else None

    def only_mention(self, text: str) -> str | None:
        """The one candidate that the reply names at all, unless it is named in doubt."""
        mentions = [(self._label(found[1]), found.start()) for found in re.finditer(r"\((\w)\)", text)]
        if not any(label for label, _ in mentions):
            covered = 0
            for word in re.finditer(r"(?<![\w.-])\S", text):
                found = self.at(text, word.start()) if word.start() >= covered else None
                if not found or self._is_determiner(text, word.start(), found[0]):
                    continue
                if len(text) <= _SHORT_REPLY or found[1] - word.start() > 5:
                    mentions.append((found[0], word.start()))
                    covered = found[1]
        named = {label for label, _ in mentions if label}
        doubted = any(_DOUBT.search(_sentence_before(text, start)) for _, start in mentions)
        doubted = doubted or any(_DISOWNED.match(text, start + 1) for _, start in mentions)
        denied = len(text) <= _SHORT_REPLY and re.search(r"\bis(?: not|n't| wrong| incorrect)\b", text)
        return named.pop() if len(named) == 1 and not doubted and not denied else None

    def _sole(self, text: str, start: int) -> str | None:
        """The candidate at `start`, unless another is offered beside it, as in "A or B"."""
        found = self.at(text, start)
        if found is None or self._is_determiner(text, start, found[0]) or _DISOWNED.match(text, found[1]):
            return None
        alternative = _ALTERNATIVE.match(text, found[1])
        rival = self.at(text, alternative.end()) if alternative else None
        return None if rival and rival[0] != found[0] else found[0]

    def _is_determiner(self, text: str, start: int, label: str) -> bool:
        """Whether this is the "no" of "no doubt" or "no idea", which is not a vote."""
        return label_key(self._question.text_of(label)) == "no" and bool(_NO_AS_DETERMINER.match(text, start))

    def _label(self, spelling: str) -> str | None:
        labels = self._question.labels
        return (
            spelling if spelling in labels else next((x for x in labels if label_key(x) == label_key(spelling)), None)
        )
