"""Reading the verdict of an ordinary, unstructured reply. A wrong vote is far worse than asking again."""

import re

from council.protocols.parsing.fields import fields_in, only_field_in
from council.protocols.parsing.levels import in_plain_levels
from council.protocols.parsing.lone_names import lone_names_in
from council.protocols.parsing.names import Names, names_in
from council.protocols.parsing.reasoning import end_of_reasoning, without_reasoning
from council.protocols.parsing.sentences import called_in, named_last_in, sentences_in
from council.protocols.parsing.stance import (
    ABSTAINING,
    CONCLUDING,
    CONTRASTING,
    REVISING,
    concludes,
    is_asserted,
    is_on_another_scale,
    names_a_rival,
    sentence_before,
)
from council.protocols.parsing.statements import Rank, Statement
from council.protocols.question import Question

# Markdown, LaTeX and ticks, such as "**", "## " and "\text". The stars of "2*3" and "x**2" are no emphasis.
_DECORATION = re.compile(
    r"(?<![\w)])\*{2,}+|\*{2,}+(?![\w(])|(?<![\d*])(?<!\d )\*(?!\*)|(?<!\*)\*(?! ?\d|\*)|```\w*|`|^#+ "
    r"|\\(?:textbf|text|mathrm|mathbf)\b|\\[()\[\]]|\(X\)(?= \S)|\r|[\u2705\u274c\u2714\u2713\u2717\ufe0f]",
    re.MULTILINE,
)
# A fenced block of code, or one that is followed by more prose, and so is shown rather than said.
_SHOWN_BLOCK = re.compile(r"```(?:(?!json|text|markdown)\w+\n[^`]*+```|\w*+\n[^`]*+```(?=\s*+\w))")
# Each place in a long run of blank space would be read to its end.
_BLANK_SPACE = re.compile(r"\s{9,}")
# "Criterion 2" or "Step 3" as the start of a line.
_NEXT_PART = re.compile(r"^\W{0,4}(?:criterion|step|claim|statement|part|check) \d", re.IGNORECASE | re.MULTILINE)
# A quoted line, or a quotation within a line: "> Verdict: pass" or 'It ends with "Verdict: pass"'.
_QUOTATION = re.compile(
    r"^ {0,3}>.*|(?<!\w)\"[^\"\n]{1,400}\"|\u201c[^\u201d\n]{1,400}\u201d"
    r"|(?<!\w)['\u2018][^'\u2019\n]{1,400}['\u2019](?!\w)",
    re.MULTILINE,
)
# "Final verdict" or "Overall"
_FINAL = re.compile(r"\b(?:final|overall|total)\b", re.IGNORECASE)
# "Answer: Paris" or "The final answer is Paris", with the rest of the line as its group.
_OPEN_DECLARATION = re.compile(
    r"\b(?:final )?answer(?: is\b:?+|:)(?: as follows:)?+(?!\s{0,9}\n\d+[.)] \w)\s*+([^\n]+)", re.IGNORECASE
)
# "\boxed{\frac{1}{2}}", with what is inside as its group. Braces may be nested three deep.
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]{0,200}+\}){0,200}+\}){1,200}+)\}")
#: The full stop of "Paris. It is", but not of "J. Smith", "Prof. Smith" or "3.14".
SENTENCE_END = re.compile(r"(?:(?<=[a-z0-9]{2})|(?<=\d))(?<!Prof)(?<!Mrs)(?<!Gen)(?<!\bvs)[.!](?:\s+|$)|\n+")

_MAX_PROSE = 20_000
_LONGEST_OPEN_ANSWER = 200


def read_choice(reply: str, question: Question) -> str | None:
    """The candidate that the reply plainly settles on, or None."""
    text = _plain_text(reply)
    names = names_in(question)
    if question.find(text) is None and not _are_options_with_numbers(question):
        text = in_plain_levels(text, question.labels)
    if whole := question.find(text.strip("()[]\"'.! ") or text):
        return whole
    quoted = _quoted_places(text)
    statements = [found for found in _statements_in(text, names) if found.start not in quoted]
    verdict = _settled(statements, text)
    if verdict is None:
        return None
    if _is_a_number(verdict.label or "") and is_on_another_scale(names, text, verdict.start, verdict.end):
        return None
    return None if _may_be_outweighed(verdict, text, names) else verdict.label


def read_open_answer(reply: str) -> str | None:
    """The answer to a bare question: what is boxed or follows `Answer:`, or all of a reply of one short sentence."""
    text = _plain_text(reply)
    quoted = _quoted_places(text)
    for form in (_BOXED, _OPEN_DECLARATION):
        if not (found := list(form.finditer(text))):
            continue
        statements = [
            Statement(given.start(), given.start(1), SENTENCE_END.split(given[1])[0].strip())
            for given in found
            if given.start() not in quoted and is_asserted(text, given.start())
        ]
        verdict = _settled(statements, text)
        return _short(verdict.label) if verdict and verdict.label else None
    first, *others = SENTENCE_END.split(text)
    return None if any(others) or first.endswith(":") else _short(first.strip())


def takes_back(afterword: str, label: str, names: Names) -> bool:
    """Whether the words after a verdict give another, whatever they are introduced by, as in "PS: it must be B"."""
    afterword = afterword.lstrip(".! \n")
    # A field that holds a number, as in "Confidence: 5", is about something else.
    fields = (found.label for found in only_field_in(afterword, names) if not _is_a_number(found.label or ""))
    last = named_last_in(afterword, names) or label
    return any(other != label for other in (*called_in(afterword, names), *fields, last))


def belies_its_reasoning(reply: str, question: Question) -> bool:
    """Whether a bare label follows thinking that ends "So the answer is" another, and so may be a slip."""
    label = question.find(without_reasoning(reply))
    reasoning = end_of_reasoning(reply) if label else ""
    last = _statements_in(reasoning, names_in(question))[-1:]
    return any(found.label not in (label, None) and concludes(reasoning, found.start, found.end) for found in last)


def _are_options_with_numbers(question: Question) -> bool:
    """Whether any option's text is a number. Where option 1 is "4.0", that is no way to write option 4."""
    texts = question.candidates.values() if isinstance(question.candidates, dict) else ()
    return any(map(_is_a_number, texts))


def _is_a_number(text: str) -> bool:
    return text.lstrip("$-+.")[:1].isdigit()


def _statements_in(text: str, names: Names) -> list[Statement]:
    """Every statement of a verdict, in the order of the text."""
    found = [*fields_in(text, names), *sentences_in(text, names), *lone_names_in(text, names)]
    return sorted(found, key=lambda statement: (statement.start, statement.end))


def _short(answer: str) -> str | None:
    is_markup = answer.startswith(("{", "[", "<"))
    return answer if 0 < len(answer) <= _LONGEST_OPEN_ANSWER and not is_markup and not answer.endswith("?") else None


def _plain_text(reply: str) -> str:
    text = without_reasoning(reply)
    if len(text) > _MAX_PROSE:
        text = f"\u2026 {text[-_MAX_PROSE:]}"
    text = _DECORATION.sub("", _SHOWN_BLOCK.sub("\u2026", text))
    return _BLANK_SPACE.sub(lambda run: "\n\n" if "\n" in run[0] else " ", text).strip()


def _quoted_places(text: str) -> set[int]:
    """The positions inside quotations. An opening mark is not one, since '"B" is right' is the writer's own."""
    places: set[int] = set()
    for quotation in _QUOTATION.finditer(text):
        if len(quotation[0]) < len(text):
            places.update(range(quotation.start() + 1, quotation.end()))
    return places


def _settled(statements: list[Statement], text: str) -> Statement | None:
    """The last statement of the plainest form, unless the rest of the reply leaves it in doubt."""
    readable = [statement for statement in statements if statement.label]
    if not readable:
        return None
    chosen = max(readable, key=lambda statement: (statement.rank, statement.start))
    for other in statements:
        if other.label == chosen.label:
            continue
        if other.label is None:
            is_plainer = other.rank > chosen.rank or (other.start > chosen.start and _is_final(other, text))
            if is_plainer:
                return None
        elif other.start > chosen.start or (other.rank == chosen.rank and not _overrules(chosen, other, text)):
            return None
    last_said = max(statement.end for statement in readable if statement.label == chosen.label)
    return None if REVISING.search(text, last_said) else chosen._replace(end=last_said)


def _may_be_outweighed(verdict: Statement, text: str, names: Names) -> bool:
    """Whether what follows may be the real verdict, in words that were not understood."""
    label = verdict.label or ""
    if takes_back(text[verdict.end :], label, names):
        return True
    if _NEXT_PART.search(text, verdict.end) and not names.are_options and not _is_final(verdict, text):
        return True
    # Options exclude one another, so a reply may go on to the others. Praise of an answer leaves room for more.
    if verdict.rank == Rank.SENTENCE and not names.are_options:
        is_qualified = CONTRASTING.search(text, verdict.end) or ABSTAINING.search(text, verdict.end)
        return bool(is_qualified) or names_a_rival(names, text, verdict.end, label)
    last_sentence = len(text) - len(sentence_before(text, len(text) - 1)) - 1
    sums_up = last_sentence >= verdict.end and CONCLUDING.search(text, last_sentence)
    return bool(sums_up) and names_a_rival(names, text, last_sentence, label)


def _is_final(statement: Statement, text: str) -> bool:
    words = sentence_before(text, statement.start) + text[statement.start : statement.end]
    return bool(_FINAL.search(words))


def _overrules(later: Statement, earlier: Statement, text: str) -> bool:
    """Whether the reply says that it has changed its mind, or that this is the last word."""
    if _is_final(later, text) and not _is_final(earlier, text):
        return True
    if REVISING.search(text, max(earlier.end, later.start - 400), later.end):
        return True
    return concludes(text, later.start, later.end)
