"""Which column holds the right answers, and whether they are texts, letters or places."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import get_args

from council.base.cells import Cells, column_key, pick
from council.base.errors import InputError
from council.base.notices import Notice
from council.files.layout import LIKELY_GOLD_NAMES, SURE_GOLD_NAMES, Fields, gold_guessed
from council.files.questions.options import OptionColumns
from council.protocols.tasks.task import READINGS_IN_WORDS, GoldAs, NotACandidate, Task

_WINNER_NAMES = ("winner", "preference", "preferred")
_READINGS: tuple[GoldAs, ...] = get_args(GoldAs)


class _Survey:
    """How one column's values fit their rows' candidates under each reading."""

    def __init__(self) -> None:
        self.values = 0
        self.bare = 0
        #: The first gold that fits under no reading, with its place.
        self.misfit: str | None = None
        self.fits: Counter[GoldAs] = Counter()
        #: For two readings, a gold on which they part, and what each makes of it.
        self.parted: dict[tuple[GoldAs, GoldAs], tuple[str, str, str]] = {}

    def add(self, place: str, gold: str, task: Task, readings: Collection[GoldAs]) -> None:
        self.values += 1
        candidates = task.candidates
        if candidates is None:
            self.bare += 1
            return
        found = {reading: label for reading in readings if (label := task.named_by(gold, reading))}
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


class GoldColumn:
    """The column of a table's golds. They are all read in one way, which is found by trying each on every row.

    `guessable` are the names under which a gold is looked for, if no column is named `gold`.
    """

    def __init__(self, fields: Fields, options: OptionColumns, guessable: Collection[str], is_needed: bool) -> None:
        self._fields = fields
        self._options = options
        self.reading = fields.layout.gold_as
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
        elif options.paths and not (self.reading or options.are_in_our_format):
            self.reading = self._only_reading(self.path, self._surveyed([self.path])[self.path])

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
        reading = self.reading or self._only_reading(path, surveys[path])
        if misfit := surveys[path].misfit:
            way_out = f"if {path!r} is not the gold, say --column ignore={path}"
            way_out += self._options.way_out if self._options.are_a_pair else ""
            raise InputError(f"{misfit} is not one of the candidates; correct it, or name it with --missing; {way_out}")
        self.path = path
        self.reading = reading
        self._fields.assign("gold", path)
        self.notices.append(gold_guessed(path))

    def written(self, cells: Cells) -> str | None:
        return self._written(cells, self.path) if self.path else None

    def label(self, written: str, task: Task) -> str:
        """A gold of this table, as a label of its row's task."""
        said = self._fields.layout.gold_as
        # The order of the council's own candidates says nothing of a file's numbers, unless the user does.
        reading = said if task is self._options.declared else self.reading
        try:
            return task.read_gold(written, reading, is_guessed=said is None)
        except NotACandidate as error:
            raise NotACandidate(f"{error}{self._options.way_out if self._options.are_guessed else ''}") from None

    def _written(self, cells: Cells, path: str) -> str | None:
        return self._fields.layout.gold_in(pick(cells, path), path)

    def _surveyed(self, paths: Collection[str]) -> dict[str, _Survey]:
        surveys = {path: _Survey() for path in paths}
        for row in self._fields.table.readable_rows() if paths else ():
            for path, survey in surveys.items():
                try:
                    if (gold := self._written(row.cells, path)) is not None:
                        own = self._options.of(row.cells)
                        task = self._options.task_with(own)
                        # The order of the council's candidates says nothing of a file's numbers, unless the user does.
                        readings = _READINGS if own else _READINGS[: 2 if isinstance(task.candidates, dict) else 1]
                        survey.add(row.place, gold, task, [self.reading] if self.reading else readings)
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
        # Of columns that say the same, one whose reading is in no doubt.
        chosen = min(choices, key=lambda path: len(surveys[path].full_readings()) != 1, default=None)
        self._fields.assign("ignore", *self._fields["ignore"], *(path for path in choices if path != chosen))
        return chosen

    def _agree(self, surveys: Mapping[str, _Survey]) -> bool:
        """Whether they name one answer on every row, as when one has its text and another its letter."""
        for row in self._fields.table.readable_rows():
            try:
                task = self._options.task_with(self._options.of(row.cells))
                golds = {path: gold for path in surveys if (gold := self._written(row.cells, path))}
            except ValueError:
                continue
            meanings = [
                {task.named_by(gold, reading) for reading in surveys[path].fits} if task.candidates else {gold}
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
                    f"{READINGS_IN_WORDS[readings[0]]} ({one!r:.40}) or {READINGS_IN_WORDS[other]} ({another!r:.40}); "
                    f"say which with {' or '.join(f'--gold-as {reading}' for reading in readings)}"
                )
        return readings[0]


def gold_names(may_be_graded: bool) -> tuple[str, ...]:
    """The names under which a gold is looked for. `answer` is not one if it may be what is to be graded."""
    return (*SURE_GOLD_NAMES, *(name for name in LIKELY_GOLD_NAMES if name != "answer" or not may_be_graded))
