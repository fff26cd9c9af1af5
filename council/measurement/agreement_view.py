"""How well a council agrees with people: its figures, its raters', and where it errs."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding

from council.base.terminal import cell, ruled_table
from council.calibration.verdict import percent
from council.measurement.agreement_results import Agreement, Comparison, Estimate, Mistake

_MISTAKES = 5
_MOST_CLASSES = 12
_MOST_RATERS = 10


def agreement_view(result: Agreement) -> RenderableType:
    if not result.criteria:
        return Group(*_view(result))
    parts = [part for name, own in result.criteria.items() for part in (cell(name, "bold underline"), *_view(own), "")]
    means = f"accuracy {_share(result.accuracy)}, kappa {_kappa(result.kappa)}"
    return Group(*parts, cell(f"Mean of the criteria: {means}", "bold"))


def _view(result: Agreement) -> Iterator[RenderableType]:
    labels = f"{result.labels + result.unanswered:,} {'held-out ' * result.holdout}labels"
    if result.unanswered:
        labels += f" ({result.unanswered:,} of them left out, with no verdict)"
    kappa = "kappa (quadratic weights)" if result.is_weighted else "kappa"
    yield cell(f"Agreement with {labels}: accuracy {_share(result.accuracy)}, {kappa} {_kappa(result.kappa)}", "bold")
    if not result.labels:
        return
    yield "In brackets are 95% intervals. A kappa of 0 is what chance gives, and 1 is perfect."
    if sure := result.accuracy_when_sure:
        yield f"It abstained on {result.abstained:,}, which count as its best guess. Without them: {_share(sure)}."
    if result.change:
        yield from _change(result.change)
    if result.seats:
        table = ruled_table("Seat", "Accuracy", "Kappa", "No vote")
        for name, seat in result.seats.items():
            table.add_row(cell(name), _share(seat.accuracy), _kappa(seat.kappa), f"{seat.unanswered:,}")
        yield table
    if result.classes:
        said = list(result.confusion) if len(result.confusion) <= _MOST_CLASSES else []
        table = ruled_table("Gold", "Rows", "Recall", "Precision", *(f"Said {label}" for label in said))
        for label, own in result.classes.items():
            counts = (_count(result.confusion[label][answer]) for answer in said)
            table.add_row(cell(label), _count(own.golds), _share(own.recall), _share(own.precision), *counts)
        yield table
    if overall := result.as_a_rater:
        yield f"The raters' kappa with each other is {_kappa(result.between_raters)}."
        yield cell(overall.sentence, "bold")
        table = ruled_table("Kappa with", "Rows", "Council", "Other raters", "Difference")
        for name, x in [*list(result.raters.items())[:_MOST_RATERS], ("any rater", overall)]:
            figures = (_kappa(x.council), _kappa(x.other_raters), _kappa(x.difference, "+"))
            table.add_row(cell(name), f"{x.rows:,}", *figures)
        yield table
    if result.slices:
        table = ruled_table("Rows with", "Labels", "Accuracy", "")
        for part in result.slices:
            remark = "errs more than chance explains" * part.errs_more
            table.add_row(cell(f"{part.column}: {part.value}"), f"{part.labels:,}", _share(part.accuracy), remark)
        yield table
        if not any(part.errs_more for part in result.slices):
            yield "None of these errs more than chance explains."
    if result.mistakes:
        more = f" (--json has {len(result.mistakes)})" * (len(result.mistakes) > _MISTAKES)
        yield cell(f"The surest {'and largest ' * result.is_weighted}mistakes{more}:", "bold")
        for mistake in result.mistakes[:_MISTAKES]:
            yield from _mistake(mistake)


def _change(change: Comparison) -> Iterator[RenderableType]:
    low, high = change.accuracy.interval or (0, 0)
    finding = "More" if low > 0 else "Less" if high < 0 else "Not shown to be more or less"
    yield cell(f"{finding} accurate than the other table, on {change.labels:,} labels that both answered.", "bold")
    points = _share(change.accuracy, "+").replace("%", "")
    yield f"  accuracy {points} points, from the other's {_share(Estimate(value=change.other_accuracy.value))}"
    yield f"  kappa {_kappa(change.kappa, '+')}, from the other's {_kappa(Estimate(value=change.other_kappa.value))}"
    for word, count, ids in [("here", change.fixed, change.fixed_ids), ("there", change.broken, change.broken_ids)]:
        listed = ", ".join([*ids[:10], "..."] if ids[10:] else ids)
        yield Padding(cell(f"{count:,} right only {word}{': ' * bool(ids)}{listed}"), (0, 0, 0, 2), expand=False)


def _mistake(mistake: Mistake) -> Iterator[RenderableType]:
    yield cell(f"{mistake.id}: said {mistake.verdict} at {percent(mistake.confidence)}; the gold is {mistake.gold}")
    votes = {seat: f"{seat} {vote or 'had no vote'}" for seat, vote in mistake.votes.items()}
    raters = ", ".join(f"{name} {gold}" for name, gold in mistake.raters.items())
    lines = [
        *mistake.text.splitlines(),
        f"raters: {raters}" * (len(mistake.raters) > 1),
        *(f"{votes.pop(seat)}: {reason:.300}" for seat, reason in mistake.reasons.items() if seat in votes),
        f"seats: {', '.join(votes.values())}" * bool(votes),
    ]
    yield from (Padding(cell(line), (0, 0, 0, 2), expand=False) for line in lines if line)


def _share(found: Estimate, sign: str = "") -> str:
    return _figure(found, f"{sign}z.1%")


def _kappa(found: Estimate, sign: str = "") -> str:
    return _figure(found, f"{sign}z.2f")


def _figure(found: Estimate, form: str) -> str:
    if found.value is None:
        return "n/a"
    ends = f" [{found.interval[0]:{form}}, {found.interval[1]:{form}}]" if found.interval else ""
    return f"{found.value:{form}}{ends}"


def _count(rows: float) -> str:
    return f"{rows:,.1f}".removesuffix(".0")
