"""Whether a question is of the task that a fit's labels were of, as far as its candidates tell."""

from collections import Counter
from collections.abc import Sequence

from council.protocols.labels import label_key
from council.protocols.parsing.open_answers import NONE_OF_THESE
from council.protocols.trace import Trace

_IN_WORDS = {"scale": "rating on a scale", "pair": "pair", None: "question but ratings or pairs"}
# If this share of calibration's questions brought options of their own, any options are of its task.
_MANY = 0.2
# Candidates made only of these are a judgement's labels, and not one question's options.
_JUDGEMENTS = frozenset(
    {
        "yes",
        "no",
        "maybe",
        "true",
        "false",
        "pass",
        "fail",
        "valid",
        "invalid",
        "correct",
        "incorrect",
        "safe",
        "unsafe",
    }
    | {"good", "bad", "accept", "reject", "supported", "unsupported", "refuted", "relevant", "irrelevant"}
)


class Task:
    def __init__(self, examples: Sequence[Trace]) -> None:
        self.kinds = {trace.kind for trace in examples}
        offering = [trace for trace in examples if not trace.bare]
        self._has_bare = len(offering) < len(examples)
        self._has_candidates = bool(offering)
        self._label_sets = Counter(labels for trace in offering if (labels := _nominal_labels(trace)))
        recurring = sum(count for count in self._label_sets.values() if count > 1)
        self._has_options = len(offering) - recurring >= _MANY * len(offering)

    def mismatch(self, trace: Trace) -> str | None:
        """How the question differs in kind from all that calibration saw."""
        if trace.kind not in self.kinds:
            return f"the fit saw no {_IN_WORDS[trace.kind]}; calibrate on such questions"
        if trace.kind == "pair":
            return None
        if trace.bare:
            return None if self._has_bare else "the fit saw no question without candidates"
        if not self._has_candidates:
            return "the fit saw no question with candidates"
        labels = _nominal_labels(trace)
        if labels and any(labels <= known for known in self._label_sets):
            return None
        if self._has_options and not (labels and labels <= _JUDGEMENTS):
            return None
        known = "options that differ from question to question"
        if not self._has_options:
            known = f"the labels {sorted(self._label_sets.most_common(1)[0][0])!r:.120}"
        asked = repr(list(trace.labels))[:120] if labels else "options of its own"
        return f"the fit is for {known}, and this question has {asked}; calibrate on such questions"


def unmatched_golds(examples: Sequence[Trace]) -> tuple[float, str]:
    """The share of bare questions whose gold matched no seat's answer, and a sentence about it."""
    # Feedback doesn't keep its gold as written. It is the alarms that watch it.
    bare = [trace for trace in examples if trace.bare and trace.gold_text is not None]
    unmatched = [trace for trace in bare if trace.gold == NONE_OF_THESE]
    if not unmatched:
        return 0.0, ""
    first = unmatched[0]
    sentence = (
        f"{len(unmatched)} of {len(bare)} gold answers matched no seat's, such as {first.gold_text!r:.120} against "
        f"{list(first.labels[:-1])!r:.120}; give each gold as the short answer alone, or set a `judge` for paraphrases"
    )
    return len(unmatched) / len(bare), sentence


def _nominal_labels(trace: Trace) -> frozenset[str]:
    """Empty if the labels only stand for positions: those of a mapping, or recorded votes for A, B, C."""
    labels = frozenset(map(label_key, trace.labels))
    letters = {chr(ord("a") + place) for place in range(len(labels))}
    if trace.kind == "scale":
        return labels
    if labels == letters or (isinstance(trace.candidates, dict) and not labels <= _JUDGEMENTS):
        return frozenset()
    return labels
