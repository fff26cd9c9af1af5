"""What the page's browser shows of each row. A key is left out where it has nothing to say."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from council.aggregators.base import leaders
from council.base.cells import pick, plain_text
from council.base.errors import CouncilError
from council.base.frozen import digest
from council.calibration.verdict import TERM_NAMES, Verdict, answers_of, stance_of, tied_answers, to_a_thousandth
from council.files.questions.attachments import Attachments
from council.measurement.rates import members_of, partitions_by
from council.measurement.results import name_of
from council.prompts.conversations import parsed_if_a_conversation
from council.prompts.values import labelled
from council.protocols.images import Image, without_encoded_images
from council.protocols.rows import Rows
from council.protocols.trace import Trace, unplayed
from council.reports.contents import Contents, Workings
from council.reports.mind_changes import answers_by_round, changes_in, desertions
from council.reports.seat_records import voter_in_words
from council.reports.shown_verdicts import ShownRow

#: Characters of text, and of images, that a page may hold. A phone's browser may fail on more.
ROOM_FOR_TEXT = ROOM_FOR_IMAGES = 30_000_000
_ALWAYS_WHOLE = 3000

Data = dict[str, Any]


class RowData:
    """The `rows` of a page, with an entry for each criterion.

    What rows have in common, such as a text or a pattern of votes, stands once in `shared`, and they name it by `with`.
    `folder` is where the table's image files are.
    """

    def __init__(self, contents: Contents, folder: Path | None) -> None:
        self.rows: list[Data] = []
        self.shared: list[Data] = []
        self.images: dict[str, str] = {}
        self.headings: dict[str, None] = dict.fromkeys(["question", "context"])
        self.images_left_out: set[str] = set()
        self._folder = folder
        self._places: dict[Hashable, int] = {}
        self._room_for_images = ROOM_FOR_IMAGES
        browsed = max((len(own.browsed) for own in contents.parts.values()), default=1)
        self._longest = max(_ALWAYS_WHOLE, ROOM_FOR_TEXT // max(browsed, 1))
        measurement = contents.results.measurement
        change = measurement.change if measurement else None
        #: The rows that likely got worse, by id and criterion. To list a held-out one would give its label away.
        self.worse = {(x.id, x.criterion or ""): x for x in (change.worse if change else ())}
        self._keys: dict[tuple[str, str], str] = {}
        for criterion, workings in contents.parts.items():
            grouping = contents.results.asked.grouping
            self._add(criterion, workings, grouping.within if criterion else grouping.of_the_whole)

    def key_of(self, row_id: str, criterion: str | None) -> str:
        return self._keys.get((row_id, criterion or ""), row_id)

    def _add(self, criterion: str, workings: Workings, by: Sequence[str]) -> None:
        rows = workings.verdicts.graded.rows
        self.headings |= dict.fromkeys(rows.roles.judged)
        keys = row_keys(rows)
        prompts = rows.prompts.of_row if rows.prompts else rows.groups
        groups = members_of(partitions_by(rows.table, by))
        group_of = {row: name_of(key) for key, members in groups.items() for row in members.tolist()}
        criterion_of = {row: name for name, members in rows.criteria.items() for row in members}
        old, pairing = workings.verdicts.against or (None, None)
        partner_of = {pair.new: pair.old for pair in (pairing.pairs if pairing else ())}
        set_aside = {row for row, its in partner_of.items() if old and its in old.graded.rows.held_out}

        def listed_as(row: int) -> tuple[str, str]:
            """The row's key in `worse`. Of a table with a criterion a line, only a total names the criterion."""
            named = (rows.ids[row], criterion_of.get(row, criterion))
            return named if named in self.worse else (rows.ids[row], criterion)

        for row in workings.verdicts.held_out | set_aside:
            self.worse.pop(listed_as(row), None)
        for row, shown in workings.browsed.items():
            self._keys.setdefault((rows.ids[row], criterion or criterion_of.get(row, "")), keys[row])
            self._keys.setdefault((rows.ids[row], criterion), keys[row])
            trace, verdict = shown.trace, shown.verdict
            is_hidden = row in workings.verdicts.held_out
            worse = self.worse.get(listed_as(row))
            own: Data = {
                "id": rows.ids[row],
                "key": keys[row] if keys[row] != rows.ids[row] else None,
                "criterion": criterion or criterion_of.get(row),
                "system": group_of.get(row) or (rows.systems[row] if rows.systems else None),
                "prompt": prompts[row],
                "heldOut": is_hidden or None,
                "raters": None if is_hidden else dict(rows.ratings.get(row, {})),
                "split": None if is_hidden else rows.splits.get(row),
                "worse": [worse.old, worse.chance] if worse else None,
                "with": [
                    self._what_was_judged(rows, row, trace),
                    self._shared((id(verdict.evidence), id(trace.moves), id(trace.blank_turns)), self._game, shown),
                ],
            }
            if worse and old and row in partner_of:
                before, partner = old.graded.rows, partner_of[row]
                own["before"] = self._what_was_judged(
                    before, partner, before.trace(partner) if before.games else unplayed(None)
                )
            self.rows.append(_without_blanks(own | _verdict(shown)))

    def _shared(self, key: Hashable, make: Callable[..., Data], *arguments: Any) -> int:
        if key not in self._places:
            self._places[key] = len(self.shared)
            self.shared.append(_without_blanks(make(*arguments)))
        return self._places[key]

    def _what_was_judged(self, rows: Rows, row: int, trace: Trace) -> int:
        """A game that we played says what its seats read. Recorded votes leave that to the row's columns."""
        question, images = trace.question, trace.images
        roles = rows.roles
        in_the_question = roles.asked if rows.games else ()
        columns = [name for name in dict.fromkeys([*roles.judged, *roles.images]) if name not in in_the_question]
        if columns and not (trace.setup or (question and roles.shown)):
            question, images = self._with_columns(trace, rows, row, columns)
        texts = tuple(trace.candidates.items()) if isinstance(trace.candidates, dict) else ()
        said = (question, trace.context or "", texts, images)
        return self._shared(said, self._text, *said)

    def _with_columns(self, trace: Trace, rows: Rows, row: int, names: Sequence[str]) -> tuple[str, tuple[Image, ...]]:
        cells = {name: cell for name in names if plain_text(cell := pick(rows.table[row], name))}
        with suppress(CouncilError, ValueError):  # An image may be gone, or a value may be nested too deeply.
            attachments = Attachments(self._folder)
            lines = [attachments.marked_text(trace.question)]
            for name, cell in cells.items():
                marked = attachments.named(cell) if name in rows.roles.images else attachments.marked(cell)
                lines.append(labelled(name, parsed_if_a_conversation(marked)))
            fields = attachments.numbered({"question": "\n".join(lines).strip(), "images": trace.images})
            return fields["question"], fields["images"]
        lines = [labelled(name, without_encoded_images(plain_text(cell))) for name, cell in cells.items()]
        return "\n".join([trace.question, *lines]).strip(), trace.images

    def _text(self, question: str, context: str, texts: Sequence[tuple[str, str]], images: Sequence[Image]) -> Data:
        for image in images:
            self._hold(image)
        return {
            "question": self._clipped(question),
            "context": self._clipped(context),
            "texts": [[label, self._clipped(text)] for label, text in texts],
            "images": [image.fingerprint for image in images],
        }

    def _hold(self, image: Image) -> None:
        if image.fingerprint in self.images or image.fingerprint in self.images_left_out:
            return
        with suppress(CouncilError):  # Its file is gone.
            if len(url := image.in_memory().url) <= self._room_for_images:
                self._room_for_images -= len(url)
                self.images[image.fingerprint] = url
                return
        self.images_left_out.add(image.fingerprint)

    def _game(self, shown: ShownRow) -> Data:
        trace, verdict = shown.trace, shown.verdict
        changes = changes_in(trace) if trace.rounds > 1 else []
        return {
            "moves": self._moves(trace),
            "changes": [
                [x.round, voter_in_words(x.seat), x.old, x.new, list(map(voter_in_words, x.after))] for x in changes
            ],
            **_vote(trace),
            **_weights(verdict),
        }

    def _moves(self, trace: Trace) -> list[list[Any]]:
        """The moves as lists, which keep the page small. `moveView` in detail.js reads them in this order."""
        author = {move.id: voter_in_words(move.seat) for move in trace.moves}
        moves = [
            [x.round, author[x.id], x.force, trace.answer_of(x), author.get(x.target or ""), self._clipped(x.argument)]
            for x in trace.moves
        ]
        moves += [
            [x.round, voter_in_words(x.seat), "blank", None, None, self._clipped(x.text)] for x in trace.blank_turns
        ]
        return sorted(moves, key=lambda move: move[0])

    def _clipped(self, text: str) -> str:
        """The text or, if it is too long, its start and its end, where a conversation has its answer."""
        if len(text) <= self._longest:
            return text
        half = self._longest // 2
        return f"{text[:half]} [… {len(text) - 2 * half:,} characters are not on this page …] {text[-half:]}"


def row_keys(rows: Rows) -> Sequence[str]:
    """What a link calls each row, so that it finds the same one after the table is sorted or decided again."""
    if rows.names is None:
        return [digest(content) for content in rows.contents]
    kinds = Counter(name for name, _ in set(zip(rows.ids, rows.contents, strict=True)))
    return [
        x if kinds[x] == 1 else f"{x}~{digest(content)}" for x, content in zip(rows.ids, rows.contents, strict=True)
    ]


def utc_text(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def _verdict(shown: ShownRow) -> Data:
    trace, verdict, origin, earlier = shown
    # A table may list candidates that no seat gave.
    labels = list(dict.fromkeys([*trace.labels, *verdict.posterior]))
    moved = {(move.seat, move.round) for move in trace.moves}
    has_gaps = not trace.calls and len(moved) < len(trace.seats) * trace.rounds and moved != trace.turns_given
    first, later = desertions(changes_in(trace), trace.gold) if trace.rounds > 1 and trace.gold else ([], [])
    row = {
        "seed": trace.seed or None,
        "origin": origin,
        "labels": labels,
        "gold": trace.gold,
        "answer": verdict.answer,
        "tied": tied_answers(verdict),
        "confidence": verdict.confidence and round(verdict.confidence, 9),
        "posterior": _chances(verdict.posterior, labels),
        "score": _rounded(verdict.score),
        "calibrated": verdict.calibrated or None,
        "abstained": verdict.abstained or None,
        "answerSet": verdict.answer_set,
        "rule": verdict.aggregator,
        "notices": [[notice.code, voter_in_words(notice.message)] for notice in verdict.notices],
        "degraded": bool(trace.failures or trace.rejected or has_gaps) or None,
        "earlier": [[standing.answer, _chances(standing.posterior, labels)] for standing in earlier],
        "leftFirst": [voter_in_words(x.seat) for x in first],
        "leftLater": [voter_in_words(x.seat) for x in later],
    }
    if origin == "stored":
        row |= {"verdict": verdict.id, "time": utc_text(verdict.time), "fit": verdict.fit}
        row["feedbackTime"] = utc_text(trace.feedback_time) if trace.feedback_time else None
    return row


def _vote(trace: Trace) -> Data:
    """The last answers that had the most seats, how many each had, and of how many."""
    votes = Counter(answers_by_round(trace)[-1].values()) if trace.moves else None
    if not votes:
        return {}
    return {"vote": [sorted(leaders(votes), key=trace.labels.index), max(votes.values()), votes.total()]}


def _weights(verdict: Verdict) -> Data:
    seats = [
        {
            "seat": voter_in_words(seat),
            "said": answers_of(verdict, seat),
            "stance": stance_of(verdict, seat),
            # The weight of a seat that said nothing played no part, and is not its own.
            "weight": None if part.stance in ("silent", "not asked") else _rounded(part.weight),
            "adds": _rounded(part.contribution),
        }
        for seat, part in verdict.evidence.items()
    ]
    if (lead := verdict.explanation) is None:
        return {"seats": seats}
    terms = [[TERM_NAMES[name], _rounded(term)] for name, term in lead.terms.items()]
    return {"seats": seats, "terms": terms, "lead": [lead.runner_up, _rounded(lead.total), lead.unit]}


def _chances(posterior: Mapping[str, float], labels: Sequence[str]) -> list[float]:
    return [to_a_thousandth(posterior.get(label, 0)) for label in labels] if posterior else []


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)


def _without_blanks(data: Data) -> Data:
    return {key: value for key, value in data.items() if value not in (None, "", [], {})}
