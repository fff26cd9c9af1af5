"""The page that a person labels on: one HTML file, which holds nothing that could sway them."""

import random
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

from council.base.cells import column_key, column_named, column_of
from council.base.errors import InputError
from council.base.frozen import digest
from council.base.notices import Notice, notice_of
from council.display.pages import environment_of
from council.files.criterion_views import gold_column_of, own_column_of
from council.files.loading import Reading
from council.files.tables.rows import Table
from council.files.verdict_columns import CANT_TELL, HOLDOUT, PICTURES_KEY, RATER, RATER_NOTE, ROW_KEY
from council.labels.blind_rows import BlindRows
from council.labels.hidden_cells import CELLS_KEY, cells_key
from council.labels.sampling import Draw, Line, Population
from council.protocols.images import is_an_address
from council.protocols.question import Question
from council.protocols.tasks.classes import Classes
from council.protocols.tasks.pair import POSITIONS, Pair, are_marked, pair_order
from council.protocols.tasks.task import GoldAs, Task, task_of

#: Of text and images together. A phone's browser may fail on more.
MAX_PAGE_BYTES = 50_000_000
_HEADINGS = ("id", "row", "run", "question", "context")


class Page(NamedTuple):
    """A page's `html`, and the columns that are `shown` on it."""

    html: str
    shown: list[str]
    notices: list[Notice]


def page_of(
    draw: Draw, marks: Sequence[str | None], reading: Reading, tasks: Mapping[str | None, Task], new: Table, seed: int
) -> Page:
    """The page of a draw, whose lines have these `marks` of being held out. `tasks` are a council's, if one is named.

    Of two runs, the `new` one gives the rubric, so that it doesn't show which run an answer is from.
    """
    parts = list(dict.fromkeys(part for line in draw.lines for part in line.places))
    readers = {part: _reader(part, reading, tasks, draw) for part in parts}
    rubrics = {part.criterion: readers[part].task for part in sorted(parts, key=lambda part: part.whole is new)}
    images: dict[str, str] = {}
    rows: list[dict[str, list[Any]]] = []
    size = 0
    for _, numbered in groupby(enumerate(draw.lines), lambda item: item[1].answer):
        row: dict[str, list[Any]] = {"texts": [], "asks": [], "lines": []}
        for number, line in numbered:
            saved = {ROW_KEY: line.key, CELLS_KEY: _cells_key(line, readers, draw), HOLDOUT: marks[number] or ""}
            saved |= {x: draw.columns[x][number] for x in (draw.criterion_column, PICTURES_KEY) if x in draw.columns}
            row["lines"].append(saved)
            for part, place in line.places.items():
                question = readers[part].question(place)
                task = rubrics[part.criterion]
                is_swapped = random.Random(f"{seed} {row['lines'][0][ROW_KEY]}").random() < 0.5
                text, ask = _asked(question, task, part.layout.gold_as, is_swapped, readers[part].sides_are_classes)
                if "from_run" in draw.columns:
                    text["passages"].append(f"run: {draw.columns['from_run'][number]}")
                if text not in row["texts"]:
                    row["texts"].append(text)
                    size += len(str(text))
                for image in (image for image in question.images if image.fingerprint not in images):
                    images[image.fingerprint] = image.in_memory().url
                    size += len(images[image.fingerprint])
                is_wide = part.criterion and not draw.criterion_column
                column = gold_column_of(part.criterion or "") if is_wide else "gold"
                where = {"line": len(row["lines"]) - 1, "column": column, "text": row["texts"].index(text)}
                row["asks"].append({"criterion": part.criterion or "", **where, **ask})
        if size > MAX_PAGE_BYTES:
            advice = f"draw at most {len(rows):,} rows with --size, or " * bool(rows) + "scale the images down"
            raise InputError(f"a page holds at most {MAX_PAGE_BYTES // 10**6} MB of text and images; {advice}")
        rows.append(row)

    shown = list(dict.fromkeys(name for reader in readers.values() for name in reader.shown))
    # A column's name may be a system's, so the page is told only of those that its texts have already.
    passages = (passage for row in rows for text in row["texts"] for passage in text["passages"])
    starts = {column_key(line.partition(":")[0][:200]) for passage in passages for line in passage.splitlines()}
    first = draw.lines[0].key if draw.lines else ""
    data = {
        # A larger sheet begins with the same row, and so finds the progress that was made on a smaller.
        "sheet": digest([first, seed, sorted(filter(None, rubrics))]),
        "rubric": list(dict.fromkeys(filter(None, (task.instructions for task in rubrics.values())))),
        "criteria": {name: task.criterion.instructions for name, task in rubrics.items() if name and task.criterion},
        "headings": [name for name in (*_HEADINGS, *shown) if column_key(name) in starts],
        "columns": {"rater": RATER, "note": RATER_NOTE, "key": ROW_KEY, "golds": draw.gold_columns},
        "cantTell": CANT_TELL,
        "rows": rows,
        "images": images,
    }
    html = environment_of("council.labels", "labelling.js").get_template("page.html.jinja").render(data=data)
    return Page(html, shown, _notices(readers.values(), rows, images))


def _reader(part: Population, reading: Reading, tasks: Mapping[str | None, Task], draw: Draw) -> BlindRows:
    task = tasks.get(column_named(part.criterion or "", filter(None, tasks))) or tasks.get(None)
    drawn = [x for x in part.shown if x in draw.columns or own_column_of(part.criterion or "", x) in draw.columns]
    return BlindRows(part, reading, task, drawn)


def _cells_key(line: Line, readers: Mapping[Population, BlindRows], draw: Draw) -> str:
    """The key to a line's id, system and text, by which its row is found if any other cell has changed."""
    part, place = next(iter(line.places.items()))
    names = [x for x in (*part.ids, "group", *readers[part].shown) if column_of(x, draw.columns)]
    return cells_key(part.table[place], names)


def _asked(
    question: Question, task: Task, gold_as: GoldAs | None, is_swapped: bool, as_classes: bool
) -> tuple[Any, Any]:
    """What is to be read, and the choices: each with the gold that it saves, its name and its description."""
    own = question.candidates or task.candidates or ()
    texts = dict(own) if isinstance(own, dict) else dict.fromkeys(own, "")
    # Options of the row's own such as `model_a`, `model_b` and `tie` are a pair too.
    order = pair_order(list(texts)) if own != task.candidates and isinstance(own, dict) else ()
    is_a_pair = task.is_paired or are_marked(order[:2])
    labels = list((task.labels if task.is_paired else order if is_a_pair else ()) or texts)
    reader = (
        (Classes if as_classes else Pair)(tuple(labels))
        if task.is_paired
        else task_of(task.trace_kind or "options", own)
    )
    choices = [[_spelled(label, reader, gold_as), label, texts.get(label, "")] for label in labels]
    items = []
    if is_a_pair and choices and choices[0][2]:
        choices[:2] = choices[1::-1] if is_swapped else choices[:2]
        items = [text for _, _, text in choices[:2]]
        names = [*(f"Response {position}" for position in POSITIONS), *labels[2:]]
        choices = [[gold, name, ""] for (gold, _, _), name in zip(choices, names, strict=True)]
    text = {
        "passages": list(filter(None, [question.context, question.question])),
        "items": items,
        "images": [image.fingerprint for image in question.images],
    }
    return text, {"choices": choices}


def _spelled(label: str, task: Task, gold_as: GoldAs | None) -> str:
    """A gold that is read as this label. A pair's item goes by a letter if it can, since its name may be a system's."""
    place = task.labels.index(label)
    letters = POSITIONS if task.is_paired and place < len(POSITIONS) and len(label) > 1 else ()
    for spelling in (*letters, label, str(place), str(place + 1)):
        with suppress(InputError):
            if task.read_gold(spelling, gold_as) == label:
                return spelling
    return label


def _notices(
    readers: Collection[BlindRows], rows: Sequence[Mapping[str, Any]], images: Mapping[str, str]
) -> list[Notice]:
    messages = []
    if not all(reader.has_text for reader in readers):
        messages.append(
            "no column says what was judged, so raters have to look each row up; --column question=NAME shows one"
        )
    if linked := sum(map(is_an_address, images.values())):
        messages.append(f"{linked:,} images are only linked to, and the page is offline, so it shows their addresses")
    if any(not ask["choices"] for row in rows for ask in row["asks"]) and not all(x.is_known for x in readers):
        messages.append("raters will type their answers; --council, --candidates or --scale gives them choices")
    return [notice_of("column_not_shown", message) for message in messages]
