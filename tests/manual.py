"""The code blocks of a page, and what it says that they print."""

import io
import re
import sys
import tokenize
from collections import defaultdict
from dataclasses import dataclass

from markdown_it import MarkdownIt


@dataclass
class Block:
    #: A fence's language, which may be empty, or "indented".
    kind: str
    code: str
    #: The `text` block that comes next after a Python block.
    output: str | None = None


def blocks(markdown):
    found = []
    for token in MarkdownIt().parse(markdown):
        if token.type == "code_block":
            found.append(Block("indented", token.content))
        elif token.type == "fence":
            if token.info == "text" and found and found[-1].kind == "python" and found[-1].output is None:
                found[-1].output = token.content
            else:
                found.append(Block(token.info, token.content))
    return found


def assert_shown(shown, printed):
    """A page shows all that was printed, but for spacing and a table's rules.

    `...` stands for any text within a line, and on a line of its own for any number of lines.
    """

    def lines(text):
        return [" ".join(line.split()) for line in text.splitlines() if line.strip(" ─")]

    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n" for line in lines(shown)
    )
    is_shown = re.fullmatch(pattern, "".join(f"{line}\n" for line in lines(printed)))
    assert is_shown, f"The page shows:\n{shown}\nBut this was printed:\n{printed}"


def comments_on_prints(code):
    """What each `print` is said to print, by the line that it starts on. That is a comment beside it or right below."""
    said = defaultdict(str)
    start = end = None
    is_open = False
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        line = token.start[0]
        if token.type == tokenize.NAME and token.string == "print":
            start, is_open = line, True
        elif token.type == tokenize.NEWLINE and is_open:
            end, is_open = line, False
        elif token.type == tokenize.COMMENT and (is_open or (line - 1 == end and token.line.lstrip()[0] == "#")):
            said[start] += token.string[1:] + "\n"
            end = line
    return said


def run_python(code, names, output=None):
    """Run a block, and hold what it prints against its comments and its output block."""
    calls = []

    def record(*values, **settings):
        print(*values, **settings | {"file": (text := io.StringIO())})
        calls.append((sys._getframe(1).f_lineno, text.getvalue()))

    names["print"] = record
    exec(code, names)
    for line, shown in comments_on_prints(code).items():
        assert_shown(shown, "".join(text for at, text in calls if at == line))
    if output is not None:
        assert_shown(output, "".join(text for _, text in calls))
