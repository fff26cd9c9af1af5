"""A terminal's view as HTML, for a notebook. Colours are inherited, so it suits any theme."""

from collections.abc import Iterable
from html import escape

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from council.base.terminal import as_text, plain


def as_html(view: RenderableType, remarks: Iterable[str]) -> str:
    style = "margin-top:.4rem;padding:.2rem .6rem;background:#e8a91a30"
    notes = "".join(f'<div style="{style}">{escape(plain(remark))}</div>' for remark in remarks)
    # Without these classes, what stands between two dollar signs would be set as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{_html(view)}{notes}</div>'


def _html(part: RenderableType) -> str:
    if isinstance(part, Group):
        return "".join(map(_html, part.renderables))
    if isinstance(part, Table):
        return _table(part)
    if isinstance(part, str | Text):
        weight = ";font-weight:600" if isinstance(part, Text) and "bold" in str(part.style) else ""
        return f'<div style="white-space:pre-wrap{weight}">{escape(str(part))}</div>'
    return f"<pre>{escape(as_text(part))}</pre>"


def _table(table: Table) -> str:
    def row(tag: str, cells: Iterable[RenderableType]) -> str:
        pairs = zip(table.columns, cells, strict=True)
        return "".join(f'<{tag} style="text-align:{column.justify}">{_html(cell)}</{tag}>' for column, cell in pairs)

    head = f"<thead><tr>{row('th', (x.header for x in table.columns))}</tr></thead>" if table.show_header else ""
    body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in zip(*(x.cells for x in table.columns), strict=True))
    return f'<div class="scroll"><table style="margin:.6rem 0">{head}<tbody>{body}</tbody></table></div>'
