"""An experiment's tables as Markdown and as LaTeX. Whatever a name holds, it stays text."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby

from council.base.terminal import dollars, plain
from council.studies.experiment.results import Experiment
from council.studies.experiment.tables import Table, detail_tables, method, summary_tables

_HOW_TO_READ = (
    "Intervals are 95%, and resample questions with all their seeds. Differences are paired. Calls and dollars are "
    "those of the cell on its own; calls are for one question, and dollars for 1,000."
)
_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\usepackage[utf8]{inputenc}
\usepackage[margin=15mm]{geometry}
\usepackage{booktabs,graphicx}
\setlength{\parindent}{0pt}
\setlength{\parskip}{6pt}
\newcommand{\fitted}[1]{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}
\begin{document}"""
_IN_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
}
# Letters that pdflatex knows, besides the accented ones of Europe.
_OTHER_LETTERS = "ßÆæØøŁłŒœÐðÞþ"


def _sections(result: Experiment) -> Iterator[tuple[str, list[str | Table]]]:
    paid = result.paid_in_all
    incomplete = [f"Incomplete: {len(result.missing):,} cells are missing, and are listed below."] * bool(
        result.missing
    )
    yield "Results", [*incomplete, *method(result), *summary_tables(result)]
    in_all = f"The whole experiment paid for {paid.calls:,} calls, {dollars(paid.cost)}."
    yield "Every cell", [f"{_HOW_TO_READ} {in_all}", *detail_tables(result)]
    if result.missing:
        yield "Missing", [" / ".join(name) for name in result.missing]
    if result.warnings:
        yield "Warnings", list(result.warnings)


def as_markdown(result: Experiment) -> str:
    blocks = []
    for title, parts in _sections(result):
        blocks.append(f"## {title}")
        for part in parts:
            if isinstance(part, str):
                blocks.append(_markdown(part))
                continue
            header, *rows = ([*map(_markdown, row)] for row in (["Rule", *part.headings], *part.rows))
            lines = (f"| {' | '.join(row)} |" for row in (header, ["---", *["---:"] * len(part.columns)], *rows))
            blocks += [f"### {_markdown(part.title)}", "\n".join(lines), *filter(None, [_markdown(part.note)])]
    return "\n\n".join(blocks) + "\n"


def _markdown(text: str) -> str:
    # A bracket makes a link only before "(" or ":", and a line's first marks may make a list.
    text = re.sub(r"[\\`*_<>|&#~$]|(?<=\])[(:]", r"\\\g<0>", plain(text))
    return re.sub(r"^(\d*)([-+.)])(?= |$|-)", r"\1\\\2", text)


def as_latex(result: Experiment) -> str:
    blocks = [_PREAMBLE]
    for title, parts in _sections(result):
        blocks.append(rf"\section*{{{title}}}")
        blocks += [_latex(part) if isinstance(part, str) else _tabular(part) for part in parts]
    return "\n\n".join([*blocks, "\\end{document}\n"])


def _tabular(table: Table) -> str:
    groups, rules = [""], []
    start = 2
    for group, columns in groupby(table.columns, lambda column: column[0]):
        count = len(list(columns))
        groups.append(rf"\multicolumn{{{count}}}{{c}}{{{_latex(group)}}}")
        if group:
            rules.append(rf"\cmidrule(lr){{{start}-{start + count - 1}}}")
        start += count
    # Without the braces, a "[" or "*" that begins a row would belong to the line break before it.
    header, *rows = (
        "{}" + " & ".join(map(_latex, row)) + r" \\" for row in (["Rule", *(x for _, x in table.columns)], *table.rows)
    )
    lines = [
        rf"\subsection*{{{_latex(table.title)}}}",
        rf"\fitted{{\begin{{tabular}}{{l{'r' * len(table.columns)}}}",
        r"\toprule",
        " & ".join(groups) + r" \\ " + "".join(rules),
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}",
    ]
    return "\n".join(lines) + (f"\n\n{_latex(table.note)}" if table.note else "")


def _latex(text: str) -> str:
    """The text for pdflatex, with the code point of any character that it has no glyph for."""
    spelled = "".join(map(_latex_character, unicodedata.normalize("NFC", plain(text))))
    # Doubled, each of these would join into a dash or a quotation mark.
    return re.sub(r"([-<>,'])(?=\1)", r"\1{}", spelled)


def _latex_character(character: str) -> str:
    is_accented = "À" <= character <= "ž" and unicodedata.normalize("NFD", character)[0].isascii()
    if character.isascii() or is_accented or character in _OTHER_LETTERS:
        return _IN_LATEX.get(character, character)
    return f"<U+{ord(character):04X}>"
