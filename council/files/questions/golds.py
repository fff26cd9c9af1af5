"""Which column holds the right answers, and whether they are texts, letters or places."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import partial
from string import ascii_uppercase
from typing import Any, get_args

from council.base.cells import Cells, column_key, pick
from council.base.errors import InputError
from council.base.notices import Notice
from council.files.layout import LIKELY_GOLD_NAMES, SURE_GOLD_NAMES, Fields, GoldAs, gold_guessed, one_value_needed
from council.files.questions.options import Options
from council.protocols.labels import as_label, label_key, match_label
from council.protocols.pairs import item_named
from council.protocols.question import clean_candidates

Candidates = tuple[str, ...] | dict[str, str]
Namer = Callable[[str, Candidates, GoldAs], str | None]

# "B", "(b)", "B. Iron", "model_b" or "B>A", with the letter and any text after it as its groups.
_LETTER = re.compile(
    r"(?:\(|(?:model|response|answer|option|output)[ _])?([A-Z])(?:>+[A-Z]|[.):](?:\s+(.*))?)?", re.DOTALL | re.I | re.A
)
_WINNER_NAMES = ("winner", "preference", "preferred")
_BOOLEANS = {"1": ("true", "yes"), "0": ("false", "no")}
_READINGS: tuple[GoldAs, ...] = get_args(GoldAs)
_IN_WORDS = {
    "text": "an option's text",
    "letter": "an option's label",
    "index": "a place counted from 0",
    "from-1": "a place counted from 1",
}


def named_by(gold: str, candidates: Candidates, reading: GoldAs) -> str | None:
    """The label of the candidate that the gold names, if it is read in that way."""
    labels = list(candidates)
    texts = list(candidates.values()) if isinstance(candidates, dict) else labels
    if reading == "text":
        spellings = (gold, *_BOOLEANS.get(label_key(gold), ())) if len(texts) == 2 else (gold,)
        text = next(filter(None, (match_label(spelling, texts) for spelling in spellings)), None)
        return labels[texts.index(text)] if text is not None and texts.count(text) == 1 else None
    if reading == "letter":
        if isinstance(candidates, dict) and (label := match_label(gold, labels)):
            return label
        letter = _LETTER.fullmatch(gold)
        if letter is None:
            return None
        label = match_label(letter[1], labels) if isinstance(candidates, dict) else None
        place = labels.index(label) if label else ascii_uppercase.index(letter[1].upper())
        has_other_letters = not label and isinstance(candidates, dict) and not labels[0].isdecimal()
        # "C. difficile" is not the third option.
        if has_other_letters or (letter[2] and not match_label(letter[2], texts[place : place + 1])):
            return None
    else:
        number = label_key(gold)
        first = 1 if reading == "from-1" else 0
        place = int(number) - first if number.isdecimal() and len(number) < 5 else -1
        # An empty option keeps its place.
        if isinstance(candidates, dict) and all(len(label) == 1 and label.isupper() for label in labels):
            return match_label(ascii_uppercase[place], labels) if 0 <= place < len(ascii_uppercase) else None
    return labels[place] if 0 <= place < len(labels) else None


def item_named_by(gold: str, candidates: Candidates, reading: GoldAs, was_said: bool = False) -> str | None:
    """As `named_by`, for a pair. A number stands for the tie only if the user has said how the items are numbered."""
    labels = list(candidates)
    if reading in ("text", "letter"):
        return None if gold.isdecimal() else item_named(gold, labels) or named_by(gold, candidates, "text")
    if was_said and len(labels) > 2 and label_key(gold) == ("2" if reading == "index" else "0"):
        return labels[2]
    return item_named(gold, labels, first_number=int(reading == "from-1"))


class _Survey:
    """How one column's values fit their rows' candidates under each reading."""

    def __init__(self, namer: Namer) -> None:
        self._named_by = namer
        self.values = 0
        self.bare = 0
        #: The first gold that fits under no reading, with its place.
        self.misfit: str | None = None
        self.fits: Counter[GoldAs] = Counter()
        #: For two readings, a gold on which they part, and what each makes of it.
        self.parted: dict[tuple[GoldAs, GoldAs], tuple[str, str, str]] = {}

    def add(self, place: str, gold: str, candidates: Candidates | None, readings: Collection[GoldAs]) -> None:
        self.values += 1
        if candidates is None:
            self.bare += 1
            return
        found = {reading: label for reading in readings if (label := self._named_by(gold, candidates, reading))}
        self.fits.update(found.keys())
        if not found:
            self.misfit = self.misfit or f"{place}: gold {gold!r:.80}"
        texts = candidates if isinstance(candidates, dict) else dict(zip(candidates, candidates, strict=True))
        for one, first in found.items():
            for other, second in found.items():
                if first != second:
                    self.parted.setdefault((one, other), (gold, texts[first], texts[second]))

    @property
    def mostly_fits(self) -> bool:
        return 2 * max(self.fits.values(), default=0) > self.values - self.bare

    def full_readings(self) -> list[GoldAs]:
        return [reading for reading in _READINGS if self.fits[reading] == self.values - self.bare > 0]


class Golds:
    """A file's golds are all read in one way, which is found by trying each way on every row.

    `guessable` are the names under which a gold is looked for, if no column is named `gold`.
    """

    def __init__(
        self, fields: Fields, options: Options, default: Any, guessable: Collection[str], is_needed: bool
    ) -> None:
        self._fields = fields
        self._options = options
        self._default = default
        self._reading = fields.layout.gold_as
        self._named_by: Namer = partial(item_named_by, was_said=bool(self._reading)) if options.are_a_pair else named_by
        self.notices: list[Notice] = []
        self.path = fields.one("gold")
        if self.path is None:
            try:
                self._guess(
                    fields.named([*guessable, *_WINNER_NAMES] if guessable and options.are_a_pair else guessable),
                    is_needed,
                )
            except InputError as error:
                # Such a table is whole without a gold, and a guess that fails must not make it unreadable.
                if is_needed or options.are_guessed or options.are_a_pair or fields.is_mapped("candidates"):
                    raise
                self.notices.append(Notice(code="golds_not_used", message=f"no gold is read, since {error}"))
        elif options.paths and not (self._reading or options.are_in_our_format):
            self._reading = self._only_reading(self.path, self._surveyed([self.path])[self.path])

    def could_be_in(self, column: str) -> bool:
        """Whether its values name candidates, or there are no candidates to tell by."""
        survey = self._surveyed([column])[column]
        return survey.bare > 0 or (self.path is None and survey.mostly_fits)

    def _guess(self, columns: Collection[str], is_needed: bool) -> None:
        surveys = self._surveyed(columns)
        # With no candidates to check against, `answer` is a gold only to a caller who came for golds.
        if_bare = (*SURE_GOLD_NAMES, *LIKELY_GOLD_NAMES) if is_needed else SURE_GOLD_NAMES
        path = self._likeliest(surveys, set(map(column_key, if_bare)))
        if path is None:
            return
        reading = self._reading or self._only_reading(path, surveys[path])
        if misfit := surveys[path].misfit:
            way_out = f"if {path!r} is not the gold, say --column ignore={path}"
            way_out += self._options.way_out if self._options.are_a_pair else ""
            raise InputError(f"{misfit} is not one of the candidates; correct it, or name it with --missing; {way_out}")
        self.path = path
        self._reading = reading
        self._fields.assign("gold", path)
        self.notices.append(gold_guessed(path))

    def written(self, cells: Cells) -> str | None:
        return self._written(cells, self.path) if self.path else None

    def label(self, gold: str, candidates: Candidates | None, are_own: bool) -> str:
        """The gold in a form that its question knows. `are_own` is false for the council's candidates."""
        if candidates is None:
            return gold
        reading = self._reading if are_own else self._fields.layout.gold_as
        if reading and (label := self._named_by(gold, candidates, reading)):
            return label
        if self._options.are_a_pair:
            return self._item(gold, candidates)
        if reading in ("index", "from-1") and label_key(gold).lstrip("-").isdecimal():
            advice = "if it stands for no gold, name it with --missing"
            raise ValueError(f"gold {gold!r} is not {_IN_WORDS[reading]} among {len(candidates)} options; {advice}")
        if label := match_label(gold, candidates) or named_by(gold, candidates, "text"):
            return label
        if are_own and (label := named_by(gold, candidates, "letter")):
            return label
        advice = self._options.way_out
        if gold.isdecimal() and not all(map(str.isdecimal, candidates)):
            advice = f"; if {next(iter(candidates))!r:.40} is 0, say --gold-as index, and if it is 1, --gold-as from-1"
        raise ValueError(f"gold {gold!r:.80} is not one of the candidates {list(candidates)!r:.200}{advice}")

    def _item(self, gold: str, pair: Candidates) -> str:
        """A gold that is not written as the file's others are, or that comes from a sheet."""
        is_a_number = label_key(gold).isdecimal()
        if label := item_named_by(gold, pair, "from-1" if is_a_number and not self._reading else "text"):
            return label
        advice = self._options.way_out
        if is_a_number:
            advice = "; --gold-as index reads 0, 1 and 2 as the items and a tie, and --gold-as from-1 reads 1, 2 and 0"
        raise ValueError(f"gold {gold!r:.80} is not one of the candidates {list(pair)!r:.200}{advice}")

    def _written(self, cells: Cells, path: str) -> str | None:
        value = pick(cells, path)
        if isinstance(value, list) and len(value) <= 1:
            value = next(iter(value), None)
        if isinstance(value, list | Mapping):
            raise ValueError(one_value_needed("gold", path, value))
        if value is None or self._fields.layout.is_missing(as_label(value)):
            return None
        return as_label(value)

    def _surveyed(self, paths: Collection[str]) -> dict[str, _Survey]:
        surveys = {path: _Survey(self._named_by) for path in paths}
        for row in self._fields.table.readable_rows() if paths else ():
            for path, survey in surveys.items():
                try:
                    if (gold := self._written(row.cells, path)) is not None:
                        own = self._options.of(row.cells)
                        candidates = clean_candidates(own.options if own else self._default)
                        # The order of the council's candidates says nothing of a file's numbers, unless the user does.
                        readings = _READINGS if own else _READINGS[: 2 if isinstance(candidates, dict) else 1]
                        survey.add(row.place, gold, candidates, [self._reading] if self._reading else readings)
                except ValueError:  # It is reported with its place when the row is read.
                    continue
        return surveys

    def _likeliest(self, surveys: Mapping[str, _Survey], if_bare: Collection[str]) -> str | None:
        fitting = [
            path
            for path, survey in surveys.items()
            if survey.mostly_fits or (survey.values == survey.bare > 0 and column_key(path) in if_bare)
        ]
        sure = [path for path in fitting if path in self._fields.named(SURE_GOLD_NAMES)]
        choices = sure or fitting
        if len(choices) > 1 and not self._agree({path: surveys[path] for path in choices}):
            raise InputError(
                f"{self._fields.table.name}: the gold may be in {' or '.join(map(repr, choices))}; "
                f"say which, as in --column gold={choices[0]}"
            )
        self._fields.claim(*choices)
        # Of columns that say the same, one whose reading is in no doubt.
        return min(choices, key=lambda path: len(surveys[path].full_readings()) != 1, default=None)

    def _agree(self, surveys: Mapping[str, _Survey]) -> bool:
        """Whether they name one answer on every row, as when one has its text and another its letter."""
        for row in self._fields.table.readable_rows():
            try:
                own = self._options.of(row.cells)
                candidates = clean_candidates(own.options if own else self._default)
                golds = {path: gold for path in surveys if (gold := self._written(row.cells, path))}
            except ValueError:
                continue
            meanings = [
                {self._named_by(gold, candidates, reading) for reading in surveys[path].fits} if candidates else {gold}
                for path, gold in golds.items()
            ]
            known = [labels - {None} for labels in meanings if labels - {None}]
            if known and not known[0].intersection(*known):
                return False
        return True

    def _only_reading(self, path: str, survey: _Survey) -> GoldAs | None:
        readings = survey.full_readings()
        if not readings:
            return max(survey.fits, key=survey.fits.__getitem__, default=None)
        if "letter" in readings and self._options.have_their_own_letters:
            return "letter"
        for other in readings[1:]:
            if parted := survey.parted.get((readings[0], other)):
                gold, one, another = parted
                raise InputError(
                    f"{self._fields.table.name}: the gold {gold!r:.40} in {path!r} may be "
                    f"{_IN_WORDS[readings[0]]} ({one!r:.40}) or {_IN_WORDS[other]} ({another!r:.40}); "
                    f"say which with {' or '.join(f'--gold-as {reading}' for reading in readings)}"
                )
        return readings[0]


def gold_names(may_be_graded: bool) -> tuple[str, ...]:
    """Under a task, `answer` is what is to be graded, unless the rows have options for it to name."""
    return (*SURE_GOLD_NAMES, *(name for name in LIKELY_GOLD_NAMES if name != "answer" or not may_be_graded))
