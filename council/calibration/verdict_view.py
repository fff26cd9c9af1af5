"""A verdict for people: the dialogue, the posterior, and each seat's weight."""

from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from council.base.terminal import cell, dollars, plain, position_biases, ruled_table
from council.calibration.scorecard import Scorecard
from council.calibration.verdict import TERM_NAMES, Verdict, answers_of, percent, stance_of, tied_answers
from council.protocols.moves import Move
from council.protocols.records import Usage
from council.protocols.trace import Trace

_VERBS = {
    "propose": ("proposes", "cyan"),
    "challenge": ("challenges", "red"),
    "concede": ("concedes to", "green"),
    "retract": ("retracts", "yellow"),
    "vote": ("votes", "cyan"),
}
_SIDES = {"supporters": "+", "attackers": "-"}
_BAR = 30
_MOST_BARS = 12
WEIGHT_IN_WORDS = (
    "Reliability is how often the rule expects a seat to be right. A weight below zero counts against its answer."
)


def verdict_view(verdict: Verdict) -> RenderableType:
    trace = verdict.trace
    if not verdict.answer:
        return Group(cell(trace.question, "bold"), "No verdict.")
    state = "calibrated" if verdict.calibrated else "not calibrated"
    headline = Text.assemble(
        "For a human to decide. Best guess: " if verdict.abstained else "Answer: ",
        (answer_text(trace, verdict.answer), "bold"),
    )
    headline.append(f"  {percent(verdict.confidence)} ({state}, {verdict.aggregator})")
    if tied := tied_answers(verdict):
        headline.append(f"\nA tie between {', '.join(answer_text(trace, x) for x in tied)}; the first listed is given")
    if verdict.explanation and (earlier := verdict.explanation.earlier) and earlier[0].answer != verdict.answer:
        headline.append(f"\nBefore the debate it was {answer_text(trace, earlier[0].answer)}")
    if verdict.not_asked:
        headline.append(f"\nNot asked: {plain(', '.join(verdict.not_asked))}, since the verdict was sure enough")
    if verdict.score is not None:
        headline.append(f"\nScore: {verdict.score:.2f}")
    if verdict.abstained and verdict.answer_set:
        headline.append(f"\nNot ruled out: {', '.join(answer_text(trace, label) for label in verdict.answer_set)}")
    tables = [table for table in (_dialogue(trace), _bars(verdict), _seats(verdict)) if table.rows]
    parts: list[RenderableType] = [cell(trace.question, "bold")]
    for section in [*tables, *_legend(verdict), *_biases(verdict), *_reasons(verdict), headline]:
        parts += ["", section]
    parts.append(Text(f"{_spent(verdict.usage)}; verdict {verdict.id}", "dim"))
    return Group(*parts)


def scorecard_view(card: Scorecard) -> RenderableType:
    table = ruled_table("Criterion", "Answer", "Confidence", "", "Verdict's id")
    for name, verdict in card.criteria.items():
        state = "for a human" if verdict.abstained else "calibrated" if verdict.calibrated else "not calibrated"
        figures = (percent(verdict.confidence), state, verdict.id) if verdict.answer else ()
        table.add_row(cell(name), cell(verdict.answer or "failed"), *figures)
    score = "No score" if card.score is None else f"Score: {card.score:.2f}"
    return Group(table, Text(score, "bold"), Text(_spent(card.usage), "dim"))


def _spent(usage: Usage) -> str:
    return f"{usage.calls} calls, {usage.prompt_tokens + usage.completion_tokens:,} tokens, {dollars(usage.cost)}"


def answer_text(trace: Trace, label: str) -> str:
    has_a_text = isinstance(trace.candidates, dict) and not trace.task.is_paired
    return plain(f"{label} ({trace.text_of(label)})" if has_a_text else label)


def _dialogue(trace: Trace) -> Table:
    table = Table.grid(padding=(0, 2))
    author = {move.id: move.seat for move in trace.moves}
    for round in range(trace.rounds):
        rows = [(move.id, move.seat, _move_text(trace, move, author)) for move in trace.moves if move.round == round]
        for rejection in trace.rejected:
            if rejection.round == round:
                rows.append(("", rejection.seat, cell(f"illegal {rejection.force}: {rejection.reason}", "yellow")))
        for failure in trace.failures:
            if failure.round == round:
                rows.append(("", failure.seat, cell(f"failed: {failure.kind}", "yellow")))
        for number, (move_id, seat, line) in enumerate(rows):
            heading = f"Round {round}" if number == 0 else ""
            table.add_row(heading, cell(move_id, "dim"), cell(seat), line)
    for column in table.columns[:3]:
        column.no_wrap = True
    return table


def _move_text(trace: Trace, move: Move, author: dict[str, str]) -> Text:
    line = Text.assemble(_VERBS[move.force], " ")
    if move.target and move.force == "retract":
        line.append(f"{move.target}: ")
    elif move.target:
        line.append(f"{plain(author[move.target])}'s {move.target}: ")
    line.append(answer_text(trace, trace.answer_of(move)), "bold")
    if move.argument:
        line.append(f"\n{plain(move.argument)}", "dim")
    return line


def _bars(verdict: Verdict) -> Table:
    table = Table.grid(padding=(0, 2))
    shown = sorted(verdict.posterior, key=verdict.posterior.__getitem__, reverse=True)[:_MOST_BARS]
    for label in sorted(shown, key=verdict.trace.labels.index) if verdict.score is not None else shown:
        chance = verdict.posterior[label]
        filled = round(chance * _BAR)
        bar = Text.assemble(("█" * filled, "cyan"), ("·" * (_BAR - filled), "dim"))
        table.add_row(bar, percent(chance).rjust(6), Text(answer_text(verdict.trace, label)))
    return table


def _seats(verdict: Verdict) -> Table:
    table = Table("Seat", "Said", box=None, padding=(0, 2, 0, 0))
    for heading in ("Reliability", "Weight", "Contribution"):
        table.add_column(heading, justify="right")
    table.add_column()
    for seat, part in verdict.evidence.items():
        stance = stance_of(verdict, seat)
        table.add_row(
            cell(seat),
            Text(", then ".join(answer_text(verdict.trace, x) for x in answers_of(verdict, seat)) or "-"),
            "-" if part.reliability is None else f"{part.reliability:.2f}",
            "-" if part.weight is None else f"{part.weight:+.2f}",
            "-" if part.contribution is None else f"{part.contribution:+z.2f}",
            Text(stance, "red" if stance.endswith("inverted") else "green" if stance == "trusted" else "dim"),
        )
    if explanation := verdict.explanation:
        for name, term in explanation.terms.items():
            table.add_row(TERM_NAMES[name], "", "", "", f"{term:+z.2f}")
        lead = cell(f"{explanation.unit} for {verdict.answer} over {explanation.runner_up}")
        table.add_row("Total", "", "", "", f"{explanation.total:+z.2f}", lead, style="bold")
    return table


def _legend(verdict: Verdict) -> list[RenderableType]:
    if all(part.contribution is None for part in verdict.evidence.values()):
        return []
    return [Text(f"{WEIGHT_IN_WORDS}\nA contribution is what a seat added to this answer's lead.", "dim")]


def _biases(verdict: Verdict) -> list[RenderableType]:
    biases = {seat: part.position_bias for seat, part in verdict.evidence.items() if part.position_bias is not None}
    return [cell(position_biases(biases))] if biases else []


def _reasons(verdict: Verdict) -> list[RenderableType]:
    """What a rule that calls a model had to say."""
    reasons: list[RenderableType] = [_argument_tree(root) for root in verdict.details.get("trees", {}).values()]
    if argument := verdict.details.get("argument"):
        reasons.append(cell(argument, "dim"))
    return reasons


def _argument_tree(node: dict[str, Any], mark: str = "") -> Tree:
    tree = Tree(cell(f"{mark} {node['strength']:.2f} {node['text'] or '(no argument)'}"))
    for side, side_mark in _SIDES.items():
        tree.children += [_argument_tree(child, side_mark) for child in node[side]]
    return tree
