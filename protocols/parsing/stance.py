"""Whether the words around a candidate's name assert it, or only quote, suppose, deny or qualify it."""

import re
from collections.abc import Iterator

from council.protocols.parsing.names import Name, Names


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


#: What ends a sentence in Chinese, Japanese, the Indic scripts, Urdu, Armenian, Ethiopic, Burmese and Khmer.
OTHER_STOPS = "\u3002\uff01\u0964\u0965\u06d4\u0589\u1362\u104b\u17d4"
# The commas and semicolons of Chinese and Arabic.
_OTHER_PAUSES = "\uff0c\uff1b\u060c\u061b"

#: "Therefore", "in conclusion" or "overall"
CONCLUDING = _words(r"\b(?:therefore|thus|hence|so|consequently|in (?:conclusion|summary|short)|overall|on balance)\b")
#: "Wait", "on reflection" or "that's wrong"
REVISING = _words(
    r"\b(?:wait\W{1,3}(?!for|until)|actually(?:,| no\b| it\b| the\b)|correction:|on (?:second thoughts?|reflection)"
    r"|scratch that|I (?:was wrong|was mistaken|take that back|changed? my|mean|meant|made a mistake|stand corrected)"
    r"|(?:that|this)(?:['\u2019]s| is| was| would be) (?:wrong|a mistake|mistaken|not (?:right|correct))"
    r"|let me (?:re-?\w+|correct)|upon (?:closer|further) (?:inspection|review|reflection)|oops|just kidding"
    r"|sorry,|hmm+\b|or is it\b|(?<=[.!] )no,)"
)
#: "but", "however" or "also"
CONTRASTING = _words(r"\b(?:but|however|although|though|yet|except|also|nevertheless|nonetheless|that said|still)\b")

# Who else may hold a view: "Member 2", "the student" or "the reference".
_PARTY = r"(?:members? \d+|(?:the|a|one|this) (?:assistant|student|submission|reference|user|author|key|grader|other))"
#: Speaks of work that is being graded, and whose answer is then not the verdict.
GRADING = _words(
    r"\b(?:assistant|student|pupil|submission|reference|ground truth|match(?:es)?|the (?:model|response|candidate))\b"
)

# In the same clause, before a statement: "not", "doubt that", "says", "Member 2's" or "for example".
_UNASSERTED_IN_CLAUSE = _words(
    r"\b(?:not|never|neither|nor|whether|cannot|unsure|unclear|unlikely|incorrect|wrong|false|hardly|doubts?|disagree"
    r"|reject|challenge|no (?:evidence|reason|way)|rules? out|ruled out|far from"
    r"|says?|said|saying|claim(?:s|ed|ing)|writes?|wrote|written|stat(?:es|ed|ing)|argu(?:es?|ed)|assert(?:s|ed)"
    r"|(?<!I )(?<!we )think|thinks|thought|return(?:s|ed)|print(?:s|ed)|produce[sd]|outputs"
    r"|believe[sd]|insists?|reads|contains?|ends? with|asks?|asked|told|tells|instruct\w+|format|example"
    r"|their|his|her|your|its|expected|previous|earlier|initial|original|obvious|naive|intuitive|common)\b"
    r"|n['\u2019]t\b|(?<!it)(?<!that)['\u2019]s(?: \w+)? \Z"
)
# Anywhere earlier in the sentence: "If", "At first", "In terms of" or "According to Member 2".
_UNASSERTED_IN_SENTENCE = _words(
    r"\b(?:if|unless|assuming|suppos(?:e|ing)|otherwise|at first|initially|tempt\w+|maybe|perhaps|possibly"
    r"|(?:some|others|one|you) (?:would|might|may|could|say|think)|in terms of|as for|when it comes to"
    rf"|(?:according to|per|for) {_PARTY})\b"
)
# The start of "While A is better, …".
_CONCESSIVE = _words(r"\b(?:while|whilst|although|though|whereas)\b")
# ". ", "? " or a line break, but not the break after "It says:".
_SENTENCE_BREAK = re.compile(r"[.!?]\s|(?<![:\n])\n")
# The same, and also ", " or "; ". "It says, the answer is B" is one clause.
_CLAUSE_BREAK = re.compile(r"[.!?]\s|(?<![:\n])\n|(?<!says)(?<!said)(?<!wrote)[,;] ")

# After a name that is all of a verdict: the end of the clause, or the start of a reason.
_CLOSED = _words(
    r"(?:입니다|です)?[\"'\u201d\u2019}$\])]{0,4} {0,3}"
    rf"(?:\Z|[\n!;,(\u2013\u2014{OTHER_STOPS}{_OTHER_PAUSES}]|[.:](?!\d)|- (?!\d)"
    r"|(?:because|since|as(?! well| far| long)|given|due to"
    r"|based on|overall|here|for (?:the following|these|two|several) reasons)\b)"
)
# The scale of "8/10" or "8 out of 10", with its top as the group.
_OUT_OF = _words(r"(?: stars?| points?)?(?: ?\(?(?:/|out of) ?(\d+)(?: points| stars)?\)?)?")
# The same at a distance, as in "8 (good)/10" or "[[8]]/10". In "8, as 3/4 hold", it belongs to another number.
_LATER_OUT_OF = _words(r"[^\d.!?\n]{0,400}?(?:/|out of) ?(\d+)")
# The scale of "Score (1-10)" or "8, from 0 to 10.", with its top as the group.
_RANGE = _words(r"(?<![\w.])[01] ?(?:[-\u2013]|to) ?(\d+)(?=[):]|\.?\Z)")
# What stands between the candidates of "A or B", "A/B", "A, B", "A (or possibly B)" or "3 - 4".
_ALTERNATIVE = _words(
    r"\W{0,3}(?:\b(?:or|and|as well as|to)\b(?: (?:maybe|possibly|perhaps|also))?|[/|&])\s*|, ?| ?- ?"
)
# What follows the name in "B, which is wrong".
_DENIED = _words(
    r",? \(?(?:which |but (?:that|this|it) )?(?:is|would be|seems) "
    r"(?:also )?(?:not|wrong|incorrect|mistaken)\b"
)
# The same, and in "B, says Member 2", "yes, if" or "B... no,".
_WITHDRAWN = _words(
    rf"{_DENIED.pattern}|,? (?:according to|says|per) {_PARTY}"
    r"|,? \(?(?:only )?(?:if|unless|assuming|provided)\b|[\"')]?\?"
    r"| ?[-:(\u2013\u2014] ?(?:incorrect|wrong|no(?=[.)]|\Z))\b| ?(?:\.\.\.|\u2026|\u2014|-) ?(?:no|or)\b"
)
# What follows "A" where it is a sentence's subject: ", although longer, fails" or " (the longer one) has".
_SUBJECT_GOES_ON = _words(
    r", (?!because|since|as\b|given|due|for\b|it\b|this\b|which [^,.\n]{1,200}(?:[.\n]|\Z))[a-z]"
    r"| \([^()\n]{1,200}\) [a-z]"
)
#: "can't determine" or "not enough information"
ABSTAINING = _words(r"\b(?:can['\u2019]?t|cannot|unable to) (?:determine|tell|say|answer|judge)|not enough information")
# The first character of a word.
_WORD_START = re.compile(r"(?<![\w.'\u2019-])[\w(]")
# The " t" of "A team".
_NEXT_WORD = _words(r" (?!and\b|or\b)[a-z]")
# " is right." at the very end of a reply.
_REST_OF_LAST_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\w)){0,600}+[.!\s]{0,9}\Z")


def sentence_before(text: str, position: int) -> str:
    return _SENTENCE_BREAK.split(text[max(0, position - 400) : position])[-1]


def in_last_sentence(text: str, position: int) -> bool:
    return bool(_REST_OF_LAST_SENTENCE.match(text, position))


def concludes(text: str, start: int, end: int) -> bool:
    """Whether this part of the text is in a closing "Therefore, …"."""
    return in_last_sentence(text, end) and bool(CONCLUDING.search(sentence_before(text, start)))


def is_withdrawn(text: str, position: int) -> bool:
    return bool(_WITHDRAWN.match(text, position))


def is_asserted(text: str, start: int, denial_counts: bool = True) -> bool:
    """Whether the writer stands behind a statement that begins at `start`."""
    # What comes before "so" or "therefore" is a premise, which may well deny or report something.
    sentence = CONCLUDING.split(sentence_before(text, start))[-1]
    clause = _CLAUSE_BREAK.split(sentence)[-1]
    if _UNASSERTED_IN_SENTENCE.search(sentence) or _CONCESSIVE.search(clause):
        return False
    return not (denial_counts and _UNASSERTED_IN_CLAUSE.search(clause))


def sole_name(names: Names, text: str, start: int) -> Name | None:
    """The candidate at `start`, if it stands whole and alone: not "A or B", "correct in form" or "no doubt"."""
    name = names.at(text, start)
    if name is None:
        return None
    if scale := _OUT_OF.match(text, name.end):
        if scale[1] and not _is_top_of_scale(scale[1], names):
            return None
        name = name._replace(end=scale.end())
    if is_withdrawn(text, name.end) or not (name.is_marked or _CLOSED.match(text, name.end)):
        return None
    if names.is_a_thing(name.label) and _SUBJECT_GOES_ON.match(text, name.end):
        return None
    alternative = _ALTERNATIVE.match(text, name.end)
    rival = names.at(text, alternative.end()) if alternative else None
    if alternative is None or rival is None or rival.label == name.label:
        return name
    # The "no" of "Yes, no source denies it" is no second candidate.
    is_a_word = alternative[0].strip() == "," and not rival.is_marked and _NEXT_WORD.match(text, rival.end)
    return name if is_a_word else None


def names_a_rival(names: Names, text: str, start: int, label: str) -> bool:
    """Whether another candidate is mentioned from `start` on."""
    return any(name.label != label for _, name in mentions_in(names, text, start))


def mentions_in(names: Names, text: str, start: int = 0) -> Iterator[tuple[int, Name]]:
    """Each candidate that is named and not denied, with its place. "No" and numbers are too common as mere words."""
    for word in _WORD_START.finditer(text, start):
        name = names.at(text, word.start())
        if name is None or _DENIED.match(text, name.end):
            continue
        is_common = name.label.lower() in ("yes", "no") or text[word.start() : name.end].isdecimal()
        if not is_common or _CLOSED.match(text, name.end):
            yield word.start(), name


def ends_clause(text: str, position: int) -> bool:
    return bool(_CLOSED.match(text, position)) and not is_withdrawn(text, position)


def is_on_another_scale(names: Names, text: str, start: int, end: int) -> bool:
    """Whether the rating stated from `start` to `end` is given a scale in its sentence that is not the question's."""
    rest = _SENTENCE_BREAK.split(text[end : end + 400])[0]
    scales = (_LATER_OUT_OF.match(rest), _RANGE.search(text[start:end] + rest))
    return any(scale and not _is_top_of_scale(scale[1], names) for scale in scales)


def _is_top_of_scale(number: str, names: Names) -> bool:
    levels = [label for label in names.labels if label.isdecimal()]
    return number == max(levels, key=lambda level: (len(level), level), default=None)
