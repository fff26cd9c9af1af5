"""Verdicts that are marked as such: "Verdict: pass", "[[B]]" or "pass: false"."""

import re
import unicodedata
from collections.abc import Iterator

from council.protocols.parsing.names import Names
from council.protocols.parsing.stance import (
    in_last_sentence,
    is_asserted,
    is_withdrawn,
    sentence_before,
    sole_name,
)
from council.protocols.parsing.statements import (
    ANSWER,
    END_OF_LINE,
    OWN,
    START,
    VERDICT,
    Rank,
    Statement,
    heads_a_list,
    pattern,
)

# "[[B]]", "<answer>B</answer>" or "\boxed{B}", with what is inside as a group.
_ENCLOSED = pattern(
    rf"\[\[([^\[\]\n]{{1,200}})\]\]|<(?:final_)?(?:answer|{VERDICT})>([^<]{{1,400}})</|\\boxed\{{([^\n]{{1,200}}?)\}}"
)
# What may stand before "[[B]]" in its sentence: nothing, or a word such as "verdict".
_VERDICT_WORD = pattern(rf"\A\W*\Z|\b(?:{VERDICT}|rate|better)\b")
# "B>A", "A>>B" or "A=B"
_COMPARISON = re.compile(r"(\w+) ?(>>?|<<?|=) ?(\w+)")
# "GRADE: ", "Final verdict - ", "Overall: ", "[RESULT] ", or "Answer" as a heading. Not "Clarity score: ".
FIELD = pattern(
    rf"{START}(?:{OWN}(?:(?P<verdict>{VERDICT}|overall|preferred|better (?:one|response|output))|{ANSWER}"
    r"|respuesta|réponse|antwort|resposta|risposta|ответ)"
    r"(?: \(\w{1,20} ?[-/] ?\w{1,20}\))? ?(?:[:=]|[-\u2013\u2014] |$))|(?P<result>\[RESULT\])|(?:答案|정답)[:\uff1a]"
)
# The "? Answer" of "Is it cited? Answer: yes", or "Result" in the middle of a line.
_OF_A_STEP = pattern(r"\? answer|\S result")
# "pass: false" or "Is safe = yes" as a whole line.
_BOOLEAN_FIELD = pattern(r"^[ \t]{0,8}(\w[\w ]{0,40}?) ?[:=?] ?(?:(true|yes)|false|no)\.?$")
# "Coherence (1-5): " as the start of a reply, in any script. The field's name is its group.
_ANY_FIELD = re.compile(r"(?:- )?([A-Za-z/]{3,30}|[^\s:\uff1a]{2,30})(?: \(\d+ ?- ?\d+\))?(?:: |\uff1a ?)")
# "Worse: " or "Errors: "
_NOT_A_VERDICT = pattern(r"wors|los|weak|wrong|incorrect|error|mistake|reject|eliminat|not|expected|reference|gold")
# A line's worth of at most three words.
_SHORT_VALUE = re.compile(r"\s{0,4}(?:\S{1,40} ){0,2}\S{1,40} ?(?:\n|\Z)")


def fields_in(text: str, names: Names) -> Iterator[Statement]:
    yield from _enclosed(text, names)
    yield from _fields(text, names)
    yield from only_field_in(text, names)
    yield from _boolean_fields(text, names)


def _enclosed(text: str, names: Names) -> Iterator[Statement]:
    for found in _ENCLOSED.finditer(text):
        # In the middle of a sentence, "[[1]]" may be a program's output.
        may_be_a_value = found[1] and not END_OF_LINE.match(text, found.end())
        if may_be_a_value and not _VERDICT_WORD.search(sentence_before(text, found.start())):
            continue
        if not is_asserted(text, found.start()) or is_withdrawn(text, found.end()):
            continue
        inside = found[found.lastindex or 0].strip()
        rank = Rank.VERDICT_FIELD if found[1] else Rank.ANSWER_FIELD
        name = sole_name(names, inside, 0)
        yield Statement(*found.span(), name.label if name else _winner(inside, names), rank)


def _winner(comparison: str, names: Names) -> str | None:
    """The verdict of "B>A" or "A=B". After A and B, a tie is the third choice, which judges write as "C"."""
    if comparison == "C" and names.labels == ("A", "B", names.tie):
        return names.tie
    compared = _COMPARISON.fullmatch(comparison)
    if compared is None:
        return None
    left, relation, right = compared.groups()
    if relation == "=":
        return names.tie
    return names.label(left if ">" in relation else right)


def _fields(text: str, names: Names) -> Iterator[Statement]:
    for field in FIELD.finditer(text):
        if not (field["result"] or is_asserted(text, field.start())):
            continue
        # In the middle of a line, these may close one step of the working: "Is it cited? Answer: yes".
        if _OF_A_STEP.search(text, max(0, field.start() - 2), field.end()) and not in_last_sentence(text, field.end()):
            continue
        rank = Rank.VERDICT_FIELD if field["verdict"] or field["result"] else Rank.ANSWER_FIELD
        name = sole_name(names, text, field.end())
        if name and not heads_a_list(text, field.end(), name, names):
            yield Statement(field.start(), name.end, name.label, rank)
        elif (value := _SHORT_VALUE.match(text, field.end())) and not _ENCLOSED.search(value[0]):
            yield Statement(field.start(), value.end(), _winner(value[0].strip(". \n"), names), rank)


def only_field_in(text: str, names: Names) -> Iterator[Statement]:
    """The verdict of a reply that is one field, under whatever name: "Coherence (1-5): 4". Not "Worse: A"."""
    field = _ANY_FIELD.match(text)
    name = sole_name(names, text, field.end()) if field else None
    if field and name and len(text) - name.end <= 1 and _may_head_a_verdict(field[1], name.label, names):
        yield Statement(0, name.end, name.label)


def _may_head_a_verdict(heading: str, label: str, names: Names) -> bool:
    is_a_word = all(letter == "/" or unicodedata.category(letter)[0] in "LM" for letter in heading)
    if heading.isascii():
        return is_a_word and len(heading) > 2 and not _NOT_A_VERDICT.search(heading)
    # A word that we can't read may mean "worse" or "errors". Only a label that speaks for itself is safe under it.
    needs_its_heading = names.are_options or names.is_a_thing(label) or label.lower() in ("yes", "no")
    return is_a_word and not needs_its_heading and names.label(heading) is None


def _boolean_fields(text: str, names: Names) -> Iterator[Statement]:
    for field in _BOOLEAN_FIELD.finditer(text):
        label = names.answer_to(field[1], is_true=bool(field[2]))
        if label and is_asserted(text, field.start()):
            yield Statement(*field.span(), label, Rank.VERDICT_FIELD)
