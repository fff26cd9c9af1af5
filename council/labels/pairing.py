"""Two runs' rows, paired by their prompt, and which of the pairs have changed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from council.base.cells import column_named, column_of, plain_text
from council.base.errors import InputError
from council.base.forking import cached_property
from council.base.frozen import digest
from council.base.notices import Notice, notice_of
from council.files.fingerprints import comparable_text, pictures_key
from council.files.layout import is_material
from council.protocols.rows import MOST_ANSWERS_TO_A_PROMPT, Rows

_GOLDS_TO_SUSPECT = 10


class Pair(NamedTuple):
    """The places of two rows that answer one `prompt`. Unless they are known to say the same, it `is_changed`."""

    old: int
    new: int
    prompt: str
    is_changed: bool


@dataclass(frozen=True)
class Pairing:
    """The `pairs` of two runs, in an order that owes nothing to their tables'.

    Attributes:
        column: The one that names the prompt.
        within: Those in which a pair's rows agree too, such as the system.
        compared: Those that hold what was judged. There are none if the tables don't hold it.
        lost: The rows of the old run that have no partner.
    """

    pairs: list[Pair]
    column: str
    within: list[str]
    compared: list[str]
    lost: list[int]
    notices: list[Notice]

    @cached_property
    def changed(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.is_changed]


class _Run(NamedTuple):
    """For each row of a run: its prompt, the system or group that it is `within`, its text and its id."""

    prompts: Sequence[str]
    within: Sequence[Hashable]
    texts: Sequence[str]
    ids: Sequence[str]


def paired(old: Rows, new: Rows, by: Sequence[str] = ()) -> Pairing:
    """Pair the rows by the likeliest column that names their prompt, within each system and each group of `by`."""
    runs = (old, new)
    apart = dict.fromkeys([*new.roles.systems, *by, *filter(None, [new.roles.criterion])])
    within = [name for name in apart if column_of(name, old.table.columns) and not _names_the_run(name, runs)]
    compared = _compared(old, new)
    sides = [_Run((), _cells(x, within), _texts(x, compared), x.names or [""] * len(x)) for x in runs]

    def by_column(column: str, *prompts: Sequence[str]) -> Pairing:
        before, after = (side._replace(prompts=own) for side, own in zip(sides, prompts, strict=True))
        pairs = list(_pairs(before, after, bool(compared)))
        return Pairing(pairs, column, within, compared, sorted({*range(len(old))} - {x.old for x in pairs}), [])

    found = (by_column(*possible) for possible in _possible_prompts(old, new, sides[1].within))
    best = next((pairing for pairing in found if pairing.pairs), None)
    advice = "name the prompt's column with --column question=NAME"
    if best is None:
        same = f" and the same {' and '.join(within):.200}" if within else ""
        raise InputError(
            f"no row of {new.table.name} has the same prompt or id{same} as a row of {old.table.name}, so there is "
            f"nothing to compare; {advice}"
        )
    # A column that holds the answer too, as a conversation does, pairs only the rows that didn't change.
    if not best.changed and (same_rows := len(best.pairs)) < min(len(old), len(new)):
        best = next((x for x in found if len(x.pairs) - len(x.changed) >= same_rows and x.changed), best)
        if not best.changed and compared == [best.column]:
            raise InputError(f"{best.column!r:.80} is all that was judged, so no changed row has a partner; {advice}")
    return replace(
        best,
        notices=[
            *_about_the_unpaired(best, old, new),
            *_about_the_texts(best, old, new),
            *_about_the_golds(best, old, new),
        ],
    )


def _possible_prompts(
    old: Rows, new: Rows, within: Sequence[Hashable]
) -> Iterator[tuple[str, Sequence[str], Sequence[str]]]:
    """Each column that may name the prompt, with its values in both runs. The likeliest is first."""
    # A value that very many rows share is a topic or a rubric's wording, and is the last resort.
    shared_by_many = []
    found = [
        (name, list(map(comparable_text, old.table.column(name))), list(map(comparable_text, new.table.column(name))))
        for name in dict.fromkeys(new.roles.prompts)
        if column_of(name, old.table.columns)
    ]
    found.append(("group", [x or "" for x in old.given_groups], [x or "" for x in new.given_groups]))
    for name, before, after in found:
        answers = len(after) / len(set(zip(after, within, strict=True)))
        if answers <= (1 if name == "group" else MOST_ANSWERS_TO_A_PROMPT):
            yield name, before, after
        else:
            shared_by_many.append((name, before, after))
    if old.names and new.names:
        yield "id", old.names, new.names
    yield from shared_by_many


def _pairs(old: _Run, new: _Run, has_texts: bool) -> Iterator[Pair]:
    answers: dict[tuple[str, Hashable], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, run in enumerate((old, new)):
        for row, key in enumerate(zip(run.prompts, run.within, strict=True)):
            answers[key][side].append(row)
    for (prompt, _), (before, after) in sorted(answers.items()):
        if prompt and before and after:
            for one, other in _matched(old, new, before, after):
                yield Pair(one, other, prompt, not has_texts or old.texts[one] != new.texts[other])


def _matched(old: _Run, new: _Run, before: list[int], after: list[int]) -> Iterator[tuple[int, int]]:
    """One prompt's answers in pairs: those that say the same, then those with one id, then any."""
    if len(before) == len(after) == 1:
        yield before[0], after[0]
        return
    in_both = {old.ids[row] for row in before} & {new.ids[row] for row in after}
    size = min(len(before), len(after))

    # The surplus is left out by lot. To keep the answers that are the same would hide a change.
    def kept(run: _Run, rows: list[int]) -> list[int]:
        return sorted(rows, key=lambda row: (run.ids[row] not in in_both, digest([run.ids[row], run.texts[row]])))[
            :size
        ]

    before, after = kept(old, before), kept(new, after)
    marks: list[Callable[[_Run, int], Hashable]] = [
        lambda run, row: (run.texts[row], run.ids[row]),
        lambda run, row: run.texts[row],
        lambda run, row: run.ids[row],
        lambda run, row: None,
    ]
    for mark in marks:
        waiting = defaultdict(list)
        for row in before:
            waiting[mark(old, row)].append(row)
        found = {row: alike.pop() for row in reversed(after) if (alike := waiting[mark(new, row)])}
        yield from ((one, other) for other, one in found.items())
        taken = set(found.values())
        before, after = [row for row in before if row not in taken], [row for row in after if row not in found]


def _compared(old: Rows, new: Rows) -> list[str]:
    """The columns that hold what was judged, or none unless both tables hold it."""
    runs = (old, new)
    columns = [*new.roles.shown, *old.roles.shown]
    if not columns:
        if not all(rows.is_all_worded or any(map(is_material, rows.roles.material)) for rows in runs):
            return []
        asked = ["question"] if new.is_all_worded else []
        either = [*asked, *(name for rows in runs for name in rows.roles.judged)]
        columns = [
            name for name in either if is_material(name) or (_is_in_both(name, runs) and not _names_the_run(name, runs))
        ]
    return list(dict.fromkeys(columns)) if all(_is_in_both(name, runs) for name in columns) else []


def _is_in_both(column: str, runs: Sequence[Rows]) -> bool:
    return all(column_of(column, rows.table.columns) for rows in runs)


def _names_the_run(column: str, runs: Sequence[Rows]) -> bool:
    """Whether it has just one value in each run, as the name of a model or a date has."""
    return all(len(rows) > 1 and len(set(_cells(rows, [column]))) == 1 for rows in runs)


def _cells(rows: Rows, columns: Sequence[str]) -> list[tuple[str, ...]]:
    texts = [map(comparable_text, rows.table.column(name)) for name in columns]
    return list(zip(*texts, strict=True)) if texts else [()] * len(rows)


def _texts(rows: Rows, columns: Sequence[str]) -> list[str]:
    """A fingerprint of what each row says. Letter case and indentation count, since a judge may heed them."""
    texts = [[plain_text(cell).strip().replace("\r\n", "\n") for cell in rows.table.column(name)] for name in columns]
    if rows.pictures:
        texts.append([pictures_key(rows.pictures, rows.roles.images, rows.table[x]) or "" for x in range(len(rows))])
    return list(map(digest, zip(*texts, strict=True))) if texts else [""] * len(rows)


def _about_the_unpaired(pairing: Pairing, old: Rows, new: Rows) -> list[Notice]:
    only_old, only_new = (len(rows) - len(pairing.pairs) for rows in (old, new))
    if not (only_old or only_new):
        return []
    rows = old if only_old else new
    first = min(pairing.lost or {*range(len(new))} - {pair.new for pair in pairing.pairs})
    message = (
        f"{only_old:,} rows of the old run and {only_new:,} of the new have no partner with the same "
        f"{' and '.join([pairing.column, *pairing.within]):.200}, and are left out of the change; the first is row "
        f"{first + 1} of {rows.table.name}"
    )
    return [notice_of("rows_not_paired", message, old=only_old, new=only_new, column=pairing.column)]


def _about_the_texts(pairing: Pairing, old: Rows, new: Rows) -> list[Notice]:
    if not pairing.compared:
        message = (
            "the tables don't both hold what was judged, in a column such as `response`, and equal votes prove "
            "nothing; so every row counts as changed, and a label speaks for its own run alone"
        )
        return [Notice(code="changes_assumed", message=message)]
    if old.roles.shown or new.roles.shown:
        return []
    differing: dict[Pair, list[str]] = defaultdict(list)
    for name in pairing.compared:
        before, after = _texts(old, [name]), _texts(new, [name])
        for pair in pairing.changed:
            differing[pair] += [name] * (before[pair.old] != after[pair.new])
    answers = {name for name in pairing.compared if is_material(name) or column_named(name, new.roles.asked)}
    aside = Counter(names[0] for names in differing.values() if names and answers.isdisjoint(names))
    advice = "if the judges didn't see it, say --column ignore="
    return [
        notice_of("changes_assumed", f"{count:,} rows count as changed for their {x!r:.80}; {advice}{x:.80}", column=x)
        for x, count in aside.items()
    ]


def _about_the_golds(pairing: Pairing, old: Rows, new: Rows) -> list[Notice]:
    """A notice if the new table's golds may have been left in it from the old run."""
    golds = [(old.given_golds[pair.old], new.given_golds[pair.new]) for pair in pairing.changed]
    count = sum(now is not None for _, now in golds)
    if count < _GOLDS_TO_SUSPECT or any(then != now for then, now in golds):
        return []
    message = (
        f"all {count:,} golds of changed rows are the same in both tables; if those in {new.table.name} were left "
        "there from the old run, they hide any change, so delete them"
    )
    return [notice_of("changes_assumed", message, golds=count)]
