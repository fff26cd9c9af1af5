"""Verdicts in a sentence: "The answer is B", "I prefer B" or "B is better"."""

from collections.abc import Iterator

from council.protocols.parsing.fields import FIELD
from council.protocols.parsing.names import Name, Names
from council.protocols.parsing.stance import (
    CONCLUDING,
    GRADING,
    concludes,
    ends_clause,
    in_last_sentence,
    is_asserted,
    mentions_in,
    sentence_before,
    sole_name,
)
from council.protocols.parsing.statements import END_OF_LINE, OWN, START, Statement, heads_a_list, pattern

_SURELY = r"(?: (?:still|now|therefore|thus|clearly|definitely|indeed|actually|likely|most likely|probably))?"
_IS = rf"{_SURELY} (?:is|remains|(?:would|must|should|has to|appears to|seems to) be){_SURELY}"
# "the answer is", "my final verdict would be", "the best answer to this question is:" or "答案是".
_DECLARATION = pattern(
    rf"(?:{START}|\b(?:the|my|our) ){OWN}(?:(?:most|only) (?:likely|appropriate|accurate|plausible|suitable) )?"
    r"(?:(?P<answer>answer)|pick|choice|option|conclusion|verdict|grade|rating|score|label|decision|winner|vote)"
    rf"(?: (?:to|for|here|among|from|based|in|given|that)\b(?:[^.:\n]|\.(?=\S)){{0,400}}?)??{_IS}(?: an?(?= \d))?:?"
    r"|(?:答案|答え|正解|정답|답)(?:是|为|は|은)"
    r"|\b(?:respuesta|réponse|antwort|resposta|risposta)(?: \w+)? (?:es|est|ist|é|è)\b"
)
# "I choose", "I'd go with", "I would rate this", "I give it a" or "I think it has to be".
_OWN_CHOICE = pattern(
    r"\b(?:I|we)(?:['\u2019](?:d|ll)| would| will| must)?(?: still| therefore)? "
    r"(?:(?:choose|pick|propose|select|prefer|vote(?: for)?|stand by|go with|say)\b:?"
    r"|(?:rate|score|grade|give|assign|classify|label|mark)(?: (?:(?:the|this) (?!an?\b|as\b)[a-z]+|it|this))?"
    r"(?: as| an?\b)?(?: (?:rating|score) of)?"
    rf"|(?:think|believe|conclude)(?: that)? it(?:['\u2019]s|{_IS}))"
)
# What stands between the winner and the loser of "B over A" or "better than A".
_OVER = pattern(r" (?:over|to|than|rather than) ")
# "The better response is" or "the most accurate one is:"
_THE_BETTER = pattern(
    r"\bthe (?:better|best|superior|preferred|winning|most (?:accurate|appropriate|likely))"
    rf"(?: (?:one|response|reply|output|answer|option|choice|summary|assistant|model))?{_IS}:?"
)
# " is better", " is the correct answer" or " wins", which follow a name.
_ENDORSEMENT = pattern(
    rf"(?:[\"\u201d]|['\u2019]s (?:answer|response|reply))?(?:{_IS}(?: the)?"
    r"(?: (?:slightly|much|far|significantly|marginally))? "
    r"(?:better|best|superior|preferable|preferred|winner|correct|right|most (?:accurate|appropriate|likely))"
    r"(?: (?:one|response|reply|output|answer|option|choice|summary))?| wins)\b"
)
# The start of a clause, where the name of "B is better" may stand.
_CLAUSE_START = pattern(rf"{START}|\b(?:so|therefore|thus|hence|but|that|think|believe|is) ")
# "The response is" or "so it must be": the whole of what is judged, and not a part of it.
_WHOLE_IS = pattern(
    r"\b(?:it|this|(?:the|this) (?:response|reply|output|submission|claim|statement|argument|summary|solution|text"
    r"|submitted answer|content|document|passage|review|sentiment"
    r"|\w+['\u2019]s (?P<work>answer|response|solution)))"
    rf"(?:{_IS}|['\u2019]s|{_SURELY}(?= (?:passes|fails)\b))\b(?: an?(?= (?:pass|fail|tie)\b))?"
)
# Before the option that ends a conclusion: "the likeliest cause is (B)" or "is the following:".
_LINK = pattern(r"\b(?:is|be|are)\b(?: most likely| likely)?(?: to)?:?|:")
# What makes a sentence about options a conclusion: "the most likely diagnosis" or "the next best step".
_SUPERLATIVE = pattern(r"\b(?:most|best|correct|likeliest)\b")
# Before an option that is being set aside: "the other choice is" or "the wrong one is".
_SETTING_ASIDE = pattern(
    r"\b(?:(?:an)?other|remaining|second|less|least|worse|worst|weaker|weakest|next most"
    r"|distractor|exclude|ruled out|eliminat\w+|incorrect|wrong)\b"
)
# Before the loser of "better than B", or the top of "3 (fair)/5".
_COMPARED_WITH = pattern(r"(?:\b(?:over|than|out of) (?:\w+ )?|/ ?)\Z")
# The " instead." of "Make it B instead."
_ONE_MORE_WORD = pattern(r" \w+(?:[.!]|\Z)")
_TURN = pattern(r"(?:\bbut|[:\u2014]| -) ?\Z|\bI should have \w+ \Z")
_WORDS_OF_A_CORRECTION = 6


def sentences_in(text: str, names: Names) -> Iterator[Statement]:
    yield from _declared(text, names)
    yield from _chosen(text, names)
    yield from _endorsed(text, names)
    yield from _concluded(text, names)


def called_in(text: str, names: Names) -> Iterator[str]:
    """What the whole may be said to be, as in "it should be fail". That is too little for a vote, but casts doubt."""
    for cue in _WHOLE_IS.finditer(text):
        name = sole_name(names, text, cue.end())
        if name and not cue["work"] and is_asserted(text, cue.start()):
            yield name.label


def named_last_in(text: str, names: Names) -> str | None:
    """The last candidate that the text puts forward, in whatever words: "Make that B", but not "clearer than B"."""
    found = [(start, name) for start, name in mentions_in(names, text) if _is_put_forward(text, start, name, names)]
    # A list of criteria, each with its mark, has no last word.
    are_marks = len(found) > 1 and all(text[:start].rstrip(" ").endswith(":") for start, _ in found[-2:])
    return found[-1][1].label if found and not are_marks else None


def _is_put_forward(text: str, start: int, name: Name, names: Names) -> bool:
    before = sentence_before(text, start)
    is_a_number = name.label[:1].isdecimal()
    # Before a colon, it heads what is said of it.
    is_closed = ends_clause(text, name.end) and not text.startswith(":", name.end)
    if not is_closed and (name.is_marked or not before.strip() or not _ONE_MORE_WORD.match(text, name.end)):
        return False
    if _COMPARED_WITH.search(before) or (is_a_number and before.rstrip().endswith(":")):
        return False
    # An explanation goes through the other options, and counts things. A correction is brief.
    if is_a_number or names.are_options or names.is_a_thing(name.label) or not is_closed:
        is_last = in_last_sentence(text, name.end)
        if len(before.split()) > _WORDS_OF_A_CORRECTION or not (is_last or start <= len(before)):
            return False
    # What comes before a turn, as in "not A but B", denies something else.
    return is_asserted(text, start) or bool(_TURN.search(before) and is_asserted(text, start, denial_counts=False))


def _declared(text: str, names: Names) -> Iterator[Statement]:
    """Verdicts that are declared, as in "the answer is B", "the better one is B" or "the claim is valid"."""
    grades_work = not names.are_options and bool(GRADING.search(text))
    for cue in (*_DECLARATION.finditer(text), *_THE_BETTER.finditer(text), *_WHOLE_IS.finditer(text)):
        name = sole_name(names, text, cue.end())
        if name is None or not is_asserted(text, cue.start()) or heads_a_list(text, cue.end(), name, names):
            continue
        # In "the correct answer is 6, and the student wrote 8", 6 is no rating.
        is_short_answer = len(name.label) == 1 or name.label.isdecimal() or name.label.lower() in ("yes", "no")
        is_own_yes_or_no = name.label.lower() in ("yes", "no") and concludes(text, cue.start(), name.end)
        if cue.re is _DECLARATION and cue["answer"] and grades_work and is_short_answer and not is_own_yes_or_no:
            continue
        if cue.re is _WHOLE_IS and cue["work"] and (is_short_answer or names.are_options):
            continue
        # "It is" may be about anything, unless it opens or concludes the reply.
        is_about_the_whole = concludes(text, cue.start(), name.end) or cue.start() == 0 or name.label == names.tie
        if cue.re is _WHOLE_IS and not is_about_the_whole:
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
    """Verdicts given as praise, as in "B is better", but not "B is better at spelling"."""
    for clause in _CLAUSE_START.finditer(text):
        name = names.at(text, clause.end())
        praise = _ENDORSEMENT.match(text, name.end) if name else None
        if name is None or praise is None or not is_asserted(text, clause.end()):
            continue
        # Both of a pair may be correct, and only one is the better.
        is_only_called_correct = praise[0].lower().endswith(("correct", "right")) and not names.are_options
        if is_only_called_correct and not in_last_sentence(text, name.end):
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
        if name is None or heads_a_list(text, link.end(), name, names):
            continue
        sentence = sentence_before(text, link.start())
        is_displayed = name.is_marked and link[0][0] != ":" and _fills_next_line(text, link.end(), name)
        is_headed = name.is_marked and bool(FIELD.match(_line_above(text, link.start())))
        if not (is_displayed or is_headed or CONCLUDING.search(sentence) or _SUPERLATIVE.search(sentence)):
            continue
        # An option's bare text may be a step on the way, as in "So x is 12, and y is 15".
        if not (name.is_marked or END_OF_LINE.match(text, name.end)):
            continue
        # "The drug that is not safe is (B)" picks a marked option; "I don't think it is safe" picks nothing.
        is_set_aside = _SETTING_ASIDE.search(sentence.rpartition(", ")[2])
        if is_asserted(text, link.start(), denial_counts=not name.is_marked) and not is_set_aside:
            yield Statement(link.start(), name.end, name.label)


def _fills_next_line(text: str, start: int, name: Name) -> bool:
    return "\n" in text[start : name.end] and bool(END_OF_LINE.match(text, name.end))


def _line_above(text: str, position: int) -> str:
    lines = text[max(0, position - 400) : position].rpartition("\n")[0].rstrip().split("\n")
    return lines[-1]
