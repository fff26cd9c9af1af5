"""The ways in which a verdict is written, each found wherever it stands in a reply."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from council.protocols.parsing.names import Name, Names
from council.protocols.parsing.stance import (
    CONCLUDING,
    GRADING,
    concludes,
    ends_clause,
    in_last_sentence,
    is_asserted,
    is_withdrawn,
    names_a_rival,
    sentence_before,
    sole_name,
)


class Rank(IntEnum):
    """How plainly a form says "this is my verdict". A grader's "answer" may be that of the work that it grades."""

    SENTENCE = 0
    ANSWER_FIELD = 1
    VERDICT_FIELD = 2


class Statement(NamedTuple):
    start: int
    end: int
    #: None where a verdict is given that is no candidate, as in "Rating: [[11]]".
    label: str | None
    rank: Rank = Rank.SENTENCE


def _pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.MULTILINE)


#: The names under which graders give a verdict, in prose and in JSON.
VERDICT_WORDS = (
    *("verdict", "grade", "rating", "score", "label", "decision", "judgment", "judgement", "winner", "preference"),
    *("classification", "result", "vote", "status", "outcome", "evaluation", "assessment", "sentiment"),
)
ANSWER_WORDS = ("answer", "pick", "choice", "option", "selection", "conclusion")
_VERDICT = "|".join(VERDICT_WORDS)
_ANSWER = "|".join(ANSWER_WORDS)
_OWN = r"(?:(?:the|my|our|final|overall|correct|best|right|selected|chosen|total|updated|revised) ){0,3}"
_SURELY = r"(?: (?:still|now|therefore|thus|clearly|definitely|indeed|actually|likely|most likely|probably))?"
_IS = rf"{_SURELY} (?:is|remains|(?:would|must|should|has to|appears to|seems to) be){_SURELY}"
# The start of a line, a sentence or a list's item.
_START = r"(?:^[ \t]{0,8}(?:[-\u2022] |\w\. )?|(?<=[.!?;:,] ))"

# "[[B]]", "<answer>B</answer>" or "\boxed{B}", with what is inside as a group.
_ENCLOSED = _pattern(
    rf"\[\[([^\[\]\n]{{1,200}})\]\]|<(?:final_)?(?:answer|{_VERDICT})>([^<]{{1,400}})</|\\boxed\{{([^\n]{{1,200}}?)\}}"
)
_VERDICT_WORD = _pattern(rf"\A\W*\Z|\b(?:{_VERDICT}|rate|better)\b")
# "B>A", "A>>B" or "A=B"
_COMPARISON = re.compile(r"(\w+) ?(>>?|<<?|=) ?(\w+)")
# "GRADE: ", "Final verdict - ", "Overall: ", "[RESULT] ", or "Answer" as a heading. Not "Clarity score: ".
_FIELD = _pattern(
    rf"{_START}(?:{_OWN}(?:(?P<verdict>{_VERDICT}|overall|preferred|better (?:one|response|output))|{_ANSWER}"
    r"|respuesta|réponse|antwort|resposta|risposta|ответ)"
    r"(?: \(\w{1,20} ?[-/] ?\w{1,20}\))? ?(?:[:=]|[-\u2013\u2014] |$))|(?P<result>\[RESULT\])|(?:答案|정답)[:\uff1a]"
)
_OF_A_STEP = _pattern(r"\? answer|\S result")
# "pass: false" or "Is safe = yes" as a whole line.
_BOOLEAN_FIELD = _pattern(r"^[ \t]{0,8}(\w[\w ]{0,40}?) ?[:=?] ?(?:(true|yes)|false|no)\.?$")
# "Coherence (1-5): " as the start of a reply.
_ANY_FIELD = re.compile(r"(?:- )?[A-Za-z/]{3,30}(?: \(\d+ ?- ?\d+\))?: ")
# "Worse: " or "Errors: "
_NOT_A_VERDICT = _pattern(r"wors|los|weak|wrong|incorrect|error|mistake|reject|eliminat|not|expected|reference|gold")
# A line's worth of at most three words.
_SHORT_VALUE = re.compile(r"\s{0,4}(?:\S{1,40} ){0,2}\S{1,40} ?(?:\n|\Z)")

# "the answer is", "my final verdict would be", "the best answer to this question is:" or "答案是".
_DECLARATION = _pattern(
    rf"(?:{_START}|\b(?:the|my|our) ){_OWN}(?:(?:most|only) (?:likely|appropriate|accurate|plausible|suitable) )?"
    r"(?:(?P<answer>answer)|pick|choice|option|conclusion|verdict|grade|rating|score|label|decision|winner|vote)"
    rf"(?: (?:to|for|here|among|from|based|in|given|that)\b(?:[^.:\n]|\.(?=\S)){{0,400}}?)??{_IS}(?: an?(?= \d))?:?"
    r"|(?:答案|答え|正解|정답|답)(?:是|为|は|은)"
    r"|\b(?:respuesta|réponse|antwort|resposta|risposta)(?: \w+)? (?:es|est|ist|é|è)\b"
)
# "I choose", "I'd go with", "I would rate this", "I give it a" or "I think it has to be".
_OWN_CHOICE = _pattern(
    r"\b(?:I|we)(?:['\u2019](?:d|ll)| would| will| must)?(?: still| therefore)? "
    r"(?:(?:choose|pick|propose|select|prefer|vote(?: for)?|stand by|go with|say)\b:?"
    r"|(?:rate|score|grade|give|assign|classify|label|mark)(?: (?:(?:the|this) (?!an?\b|as\b)[a-z]+|it|this))?"
    r"(?: as| an?\b)?(?: (?:rating|score) of)?"
    rf"|(?:think|believe|conclude)(?: that)? it(?:['\u2019]s|{_IS}))"
)
# What stands between the winner and the loser of "B over A" or "better than A".
_OVER = _pattern(r" (?:over|to|than|rather than) ")
# "The better response is" or "the most accurate one is:"
_THE_BETTER = _pattern(
    r"\bthe (?:better|best|superior|preferred|winning|most (?:accurate|appropriate|likely))"
    rf"(?: (?:one|response|reply|output|answer|option|choice|summary|assistant|model))?{_IS}:?"
)
# " is better", " is the correct answer" or " wins", which follow a name.
_ENDORSEMENT = _pattern(
    rf"(?:[\"\u201d]|['\u2019]s (?:answer|response|reply))?(?:{_IS}(?: the)?"
    r"(?: (?:slightly|much|far|significantly|marginally))? "
    r"(?:better|best|superior|preferable|preferred|winner|correct|right|most (?:accurate|appropriate|likely))"
    r"(?: (?:one|response|reply|output|answer|option|choice|summary))?| wins)\b"
)
# The start of a clause, where the name of "B is better" may stand.
_CLAUSE_START = _pattern(rf"{_START}|\b(?:so|therefore|thus|hence|but|that|think|believe|is) ")
# "The response is" or "so it must be": the whole of what is judged, and not a part of it.
_WHOLE_IS = _pattern(
    r"\b(?:it|this|(?:the|this) (?:response|reply|output|submission|claim|statement|argument|summary|solution|text"
    rf"|submitted answer|content|document|passage|review|sentiment"
    r"|\w+['\u2019]s (?P<work>answer|response|solution)))"
    rf"(?:{_IS}|['\u2019]s|{_SURELY}(?= (?:passes|fails)\b))\b(?: an?(?= (?:pass|fail|tie)\b))?"
)
# Before the option that ends a conclusion: "the likeliest cause is (B)" or "is the following:".
_LINK = _pattern(r"\b(?:is|be|are)\b(?: most likely| likely)?(?: to)?:?|:")
# What makes a sentence about options a conclusion: "the most likely diagnosis" or "the next best step".
_SUPERLATIVE = _pattern(r"\b(?:most|best|correct|likeliest)\b")
# Before an option that is being set aside: "the other choice is" or "the wrong one is".
_SETTING_ASIDE = _pattern(
    r"\b(?:(?:an)?other|remaining|second|less|least|worse|worst|weaker|weakest|next most"
    r"|distractor|exclude|ruled out|eliminat\w+|incorrect|wrong)\b"
)

_LINE = re.compile(r"^.+$", re.MULTILINE)
# "1. " or "2) "
_LIST_NUMBER = re.compile(r"\s*\d+[.)] ")
# "A. Analysis" or "1. First"
_OUTLINE = re.compile(r"(?<!\S)\w[.:] \w")
# "(B)" or "B)"
_BRACKETED_ALONE = re.compile(r"(?:\w+ )?[(\[]?\w{1,3}[)\]]")
# Nothing more in the line, but perhaps a full stop.
_END_OF_LINE = re.compile(r"[\"'\u201d\].!\u3002 ]{0,6}(?:\n|\Z)")
# The start of a last sentence that may be a name alone: "… so it fits. (B)"
_LAST_SENTENCE = re.compile(r"(?<=[a-z)]{2}[.!] )[^.!?\n]{1,60}[.!]?\Z")


def statements_in(text: str, names: Names) -> list[Statement]:
    """In the order of the text."""
    finders = (
        _enclosed,
        _fields,
        _only_field,
        _boolean_fields,
        _declared,
        _chosen,
        _endorsed,
        _concluded,
        _standing_alone,
    )
    return sorted((statement for find in finders for statement in find(text, names)), key=lambda found: found[:2])


def _enclosed(text: str, names: Names) -> Iterator[Statement]:
    for found in _ENCLOSED.finditer(text):
        # In the middle of a sentence, "[[1]]" may be a program's output.
        may_be_a_value = found[1] and not _END_OF_LINE.match(text, found.end())
        if may_be_a_value and not _VERDICT_WORD.search(sentence_before(text, found.start())):
            continue
        if not is_asserted(text, found.start()) or is_withdrawn(text, found.end()):
            continue
        inside = found[found.lastindex or 0].strip()
        rank = Rank.VERDICT_FIELD if found[1] else Rank.ANSWER_FIELD
        name = sole_name(names, inside, 0)
        yield Statement(*found.span(), name.label if name else _winner(inside, names), rank)


def _winner(comparison: str, names: Names) -> str | None:
    compared = _COMPARISON.fullmatch(comparison)
    if compared is None:
        return None
    left, relation, right = compared.groups()
    if relation == "=":
        return names.tie
    return names.label(left if ">" in relation else right)


def _fields(text: str, names: Names) -> Iterator[Statement]:
    for field in _FIELD.finditer(text):
        if not (field["result"] or is_asserted(text, field.start())):
            continue
        # In the middle of a line, these may close one step of the working: "Is it cited? Answer: yes".
        if _OF_A_STEP.search(text, max(0, field.start() - 2), field.end()) and not in_last_sentence(text, field.end()):
            continue
        rank = Rank.VERDICT_FIELD if field["verdict"] or field["result"] else Rank.ANSWER_FIELD
        name = sole_name(names, text, field.end())
        if name and not _heads_a_list(text, field.end(), name, names):
            yield Statement(field.start(), name.end, name.label, rank)
        elif (value := _SHORT_VALUE.match(text, field.end())) and not _ENCLOSED.search(value[0]):
            yield Statement(field.start(), value.end(), _winner(value[0].strip(". \n"), names), rank)


def _only_field(text: str, names: Names) -> Iterator[Statement]:
    """A reply that is one field, under whatever name: "Coherence (1-5): 4". Not "Worse: A"."""
    field = _ANY_FIELD.match(text)
    name = sole_name(names, text, field.end()) if field else None
    if field and name and len(text) - name.end <= 1 and not _NOT_A_VERDICT.search(field[0]):
        yield Statement(0, name.end, name.label)


def _boolean_fields(text: str, names: Names) -> Iterator[Statement]:
    for field in _BOOLEAN_FIELD.finditer(text):
        label = names.answer_to(field[1], is_true=bool(field[2]))
        if label and is_asserted(text, field.start()):
            yield Statement(*field.span(), label, Rank.VERDICT_FIELD)


def _declared(text: str, names: Names) -> Iterator[Statement]:
    """ "The answer is B", "the better one is B" or "the claim is valid"."""
    grades_work = not names.are_options and bool(GRADING.search(text))
    for cue in (*_DECLARATION.finditer(text), *_THE_BETTER.finditer(text), *_WHOLE_IS.finditer(text)):
        name = sole_name(names, text, cue.end())
        if name is None or not is_asserted(text, cue.start()) or _heads_a_list(text, cue.end(), name, names):
            continue
        # In "the correct answer is 6, and the student wrote 8", 6 is no rating.
        is_short_answer = len(name.label) == 1 or name.label.isdecimal() or name.label.lower() in ("yes", "no")
        is_own_yes_or_no = name.label.lower() in ("yes", "no") and concludes(text, cue.start(), name.end)
        if cue.re is _DECLARATION and cue["answer"] and grades_work and is_short_answer and not is_own_yes_or_no:
            continue
        if cue.re is _WHOLE_IS and cue["work"] and (is_short_answer or names.are_options):
            continue
        # "It is" may be about anything, unless it concludes or is all that the reply says.
        if cue.re is _WHOLE_IS and not (
            concludes(text, cue.start(), name.end) or cue.start() == 0 or name.label == names.tie
        ):
            continue
        yield Statement(cue.start(), name.end, name.label)


def _chosen(text: str, names: Names) -> Iterator[Statement]:
    for cue in _OWN_CHOICE.finditer(text):
        name = sole_name(names, text, cue.end())
        if name is None and (first := names.at(text, cue.end())):
            end = _end_of_comparison(text, first.end, names)
            name = first._replace(end=end) if end else None
        if name and is_asserted(text, cue.start()):
            yield Statement(cue.start(), name.end, name.label)


def _endorsed(text: str, names: Names) -> Iterator[Statement]:
    """ "B is better", but not "B is better at spelling"."""
    for clause in _CLAUSE_START.finditer(text):
        name = names.at(text, clause.end())
        praise = _ENDORSEMENT.match(text, name.end) if name else None
        if name is None or praise is None or not is_asserted(text, clause.end()):
            continue
        # Both of a pair may be correct, and only one is the better.
        if (
            praise[0].lower().endswith(("correct", "right"))
            and not names.are_options
            and not in_last_sentence(text, name.end)
        ):
            continue
        end = praise.end() if ends_clause(text, praise.end()) else _end_of_comparison(text, praise.end(), names)
        if end:
            yield Statement(clause.end(), end, name.label)


def _end_of_comparison(text: str, position: int, names: Names) -> int | None:
    over = _OVER.match(text, position)
    loser = sole_name(names, text, over.end()) if over else None
    return loser.end if loser else None


def _concluded(text: str, names: Names) -> Iterator[Statement]:
    """An option that ends a conclusion, as in "Therefore, the likeliest cause is (B)"."""
    if not names.are_options:
        return
    for link in _LINK.finditer(text):
        name = sole_name(names, text, link.end())
        if name is None or _heads_a_list(text, link.end(), name, names):
            continue
        sentence = sentence_before(text, link.start())
        is_displayed = name.is_marked and link[0][0] != ":" and _fills_next_line(text, link.end(), name)
        is_headed = name.is_marked and bool(_FIELD.match(_line_above(text, link.start())))
        if not (is_displayed or is_headed or CONCLUDING.search(sentence) or _SUPERLATIVE.search(sentence)):
            continue
        # An option's bare text may be a step on the way, as in "So x is 12, and y is 15".
        if not (name.is_marked or _END_OF_LINE.match(text, name.end)):
            continue
        # "The drug that is not safe is (B)" picks a marked option; "I don't think it is safe" picks nothing.
        is_set_aside = _SETTING_ASIDE.search(sentence.rpartition(", ")[2])
        if is_asserted(text, link.start(), denial_counts=not name.is_marked) and not is_set_aside:
            yield Statement(link.start(), name.end, name.label)


def _fills_next_line(text: str, start: int, name: Name) -> bool:
    return "\n" in text[start : name.end] and bool(_END_OF_LINE.match(text, name.end))


def _line_above(text: str, position: int) -> str:
    lines = text[max(0, position - 400) : position].rpartition("\n")[0].rstrip().split("\n")
    return lines[-1]


def _standing_alone(text: str, names: Names) -> Iterator[Statement]:
    """A name that opens or closes the reply, unless the reply goes through the candidates in turn."""
    lines = list(_LINE.finditer(text))
    headed = [(line, name) for line in lines if (name := names.at(text, line.start())) and _is_heading(text, name)]
    is_a_list = len({name.label for _, name in headed}) > 1
    for line, _ in headed:
        name = sole_name(names, text, line.start())
        if name is None or not is_asserted(text, line.start()):
            continue
        fills_line = bool(_END_OF_LINE.match(text, name.end))
        if (line is lines[0] and not is_a_list and (fills_line or _may_open(text, name, names))) or (
            line is lines[-1] and fills_line and not is_a_list
        ):
            yield Statement(line.start(), name.end, name.label)
    last = _LAST_SENTENCE.search(text, max(0, len(text) - 70))
    name = sole_name(names, text, last.start()) if last else None
    if last and name and _END_OF_LINE.match(text, name.end):
        yield Statement(last.start(), name.end, name.label)


def _is_heading(text: str, name: Name) -> bool:
    return name.is_marked or ends_clause(text, name.end) or text[name.end] == "/"


def _may_open(text: str, name: Name, names: Names) -> bool:
    """ "Yes, it does" gives a verdict. "A: too vague" and "1. It is long" begin a discussion."""
    if _LIST_NUMBER.match(text):
        return False
    if names.are_options:
        if names_a_rival(names, text, name.end, name.label):
            return False
        has_its_text = name.is_marked and not _BRACKETED_ALONE.fullmatch(text, 0, name.end)
        return has_its_text or (ends_clause(text, name.end) and not _OUTLINE.match(text, name.end - 1))
    following = text[name.end : name.end + 9].lstrip()
    if len(name.label) == 1 or name.label[-1] in ")0123456789" or name.label[-2] == " ":
        return following.startswith(("because", "since"))
    return not following.startswith(":") or name.label.lower() in ("yes", "no")


def _heads_a_list(text: str, start: int, name: Name, names: Names) -> bool:
    """Whether this begins an outline, or is the first of several lines that each begin with a candidate."""
    if "\n" not in text[start : name.end]:
        return False
    if not name.is_marked and _OUTLINE.match(text, name.end - 1):
        return True
    line_end = text.find("\n", name.end)
    rival = names.at(text, line_end) if line_end >= 0 else None
    return rival is not None and rival.label != name.label and _is_heading(text, rival)
