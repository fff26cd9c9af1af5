"""A task's template, which words a row of the user's table as a question."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any

from jinja2 import TemplateSyntaxError, Undefined, meta, nodes

from council.base.cells import Cells, column_named, part_of, pick, present, structured
from council.base.errors import InputError
from council.prompts.conversations import parsed_if_a_conversation
from council.prompts.sandbox import Sandbox, filtered, render
from council.prompts.values import EMPTY, as_text, inline

# A line that holds only tags such as "{% endfor %}", which are its group. It leaves no blank line behind.
_LINE_OF_TAGS = re.compile(r"^[ \t]*((?:\{%(?:(?!%\}).)*+%\})++)[ \t]*\n", re.MULTILINE)
# A column's name, and any path into it, as in "answer.text" or "passages[0]". The name is its group.
_PATH = r" ?(\w[\w -]{0,200}?)(?:[.\[][\w.\[\]]{0,200})? ?"
# "{answer}", but not an argument in LaTeX, as in "\boxed{answer}" or "x^{n}".
_IN_ONE_BRACE = re.compile(rf"(?<![A-Za-z_^}}])\{{{_PATH}\}}")
# "{{ answer }}" or "{{ answer | trim }}"
_IN_TWO_BRACES = re.compile(rf"\{{\{{{_PATH}(?:\|[^{{}}]{{0,200}})?\}}\}}")
_ARITHMETIC = (nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod, nodes.Compare)


class _Empty(str):
    """An empty cell. It is false in a test and has nothing to loop over, but the seats are told of it."""


class _False(str):
    """`false` or `0` as a CSV holds it, which is false in a test too."""

    def __bool__(self) -> bool:
        return False


class _RowSandbox(Sandbox):
    """A Jinja sandbox that tracks nested fields. Some rows may lack one, but if all do, it is a typo."""

    def __init__(self) -> None:
        super().__init__({"items_in": _items_in, "join": _joined, "default": _or_else, "d": _or_else}, finalize=_shown)
        # A column may be named `range`.
        self.globals.clear()
        self.tests["none"] = lambda value: value is None or isinstance(value, _Empty)
        self.found: set[str] = set()
        self.missed: set[str] = set()
        #: The names that the template calls. Any other, such as `title`, is a field and never a method.
        self.methods: set[str] = set()

    def getattr(self, obj: Any, attribute: str) -> Any:
        if attribute in self.methods or not isinstance(obj, str | int | float | Mapping | list):
            return super().getattr(obj, attribute)
        value = part_of(obj, attribute)
        if value is not None or (isinstance(obj, Mapping) and column_named(attribute, obj) is not None):
            self.found.add(attribute)
        elif not isinstance(obj, _Empty):
            self.missed.add(attribute)
        return _Empty() if value is None else value

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(argument, str):
            return self.getattr(obj, argument)
        value = super().getitem(obj, argument)
        return _Empty() if isinstance(value, Undefined) or present(value) is None else value


def _shown(value: Any) -> Any:
    if isinstance(value, _Empty):
        return EMPTY
    # What the template itself leaves blank, as in `{{ "late" if late }}`, stays blank.
    if isinstance(value, Undefined) or value == "":
        return value
    if callable(value):
        raise ValueError("it shows a function, and not a value")
    return inline(list(value) if isinstance(value, Iterator) else value)


def _items_in(value: Any) -> Any:
    """The items to loop over in a value. A text is one item, and not its letters."""
    value = structured(value)
    if isinstance(value, str | int | float):
        return [] if isinstance(value, _Empty) else [value]
    return value


def _joined(value: Any, separator: str = "", attribute: str | None = None) -> str:
    items = (part_of(item, attribute) if attribute else item for item in _items_in(value))
    return separator.join(map(as_text, items)) or _Empty()


def _or_else(value: Any, default: Any = "", boolean: bool = False) -> Any:
    return default if isinstance(value, Undefined | _Empty) or (boolean and not value) else value


class RowTemplate:
    """A compiled template that words a row. `variables` are the columns that it reads, as it spells them."""

    def __init__(self, source: str) -> None:
        self._sandbox = sandbox = _RowSandbox()
        try:
            # As it is written, for the sake of an error's line number.
            sandbox.from_string(source)
            tree = sandbox.parse(_LINE_OF_TAGS.sub(r"\1", source))
        except TemplateSyntaxError as error:
            hint = "write a column such as `Model Answer` as {{ model_answer }}"
            advice = f"; {hint}" if "end of print statement" in str(error.message) else ""
            raise InputError(f"line {error.lineno} of the template: {error.message}{advice}") from None
        except RecursionError:
            raise InputError("the template is nested too deeply") from None
        if any(name.name == "self" for name in tree.find_all(nodes.Name)):
            raise InputError("Jinja keeps the name `self`; write that column as {{ self_ }}")
        self.variables = sorted(meta.find_undeclared_variables(tree))
        if not self.variables:
            raise InputError("the template shows no column; write one as {{ answer }}")
        self._unfilled = [found for text in _fixed_texts(source, sandbox) for found in _IN_ONE_BRACE.finditer(text)]
        # A CSV holds lists and numbers as text. That is converted only if the template does more than show it.
        printed = {id(part) for output in tree.find_all(nodes.Output) for part in output.nodes}
        tested = {id(test.test) for test in tree.find_all(nodes.If)}
        self._taken_apart = {name.name for name in tree.find_all(nodes.Name) if id(name) not in printed | tested}
        self._numbers = set(_used_as_numbers(tree))
        sandbox.methods = {call.node.attr for call in tree.find_all(nodes.Call) if isinstance(call.node, nodes.Getattr)}
        for loop in list(tree.find_all(nodes.For)):
            loop.iter = filtered(loop.iter, "items_in")
        self._template = sandbox.bounded(tree)

    def render(self, cells: Cells) -> str:
        for found in self._unfilled:
            if column_named(found[1], cells) is not None:
                problem = f"the task's template has {found[0]}, which names a column and would be sent as typed"
                raise InputError(f"{problem}; use two braces, or mark it as text with {{% raw %}}")
        values = {name: self._value(cells, name) for name in self.variables}
        try:
            text = render(self._template, values)
        except Exception as error:  # A user's template can raise anything that an expression can.
            raise InputError(f"the task's template can't be rendered: {error}") from None
        return "\n".join(line.rstrip() for line in text.strip().splitlines())

    def fields_never_found(self) -> list[str]:
        """The nested fields that it looked for in the rows rendered so far, and found in none."""
        return sorted(self._sandbox.missed - self._sandbox.found)

    def _value(self, cells: Cells, name: str) -> Any:
        value = pick(cells, name)
        if value is None:
            return _Empty()
        if not isinstance(value, str):
            return value
        if name in self._numbers:
            with suppress(ValueError):
                return int(value) if value.strip().isdecimal() else float(value)
        if value.strip().casefold() in ("false", "0", "0.0"):
            return _False(value)
        return structured(value) if name in self._taken_apart else parsed_if_a_conversation(value)


def refuse_columns_in(instructions: str, columns: Collection[str]) -> None:
    """Refuse instructions that try to show one of these columns. Other braces may be what a rubric is about."""
    for found in _IN_TWO_BRACES.finditer(instructions):
        if column_named(found[1], columns) is not None:
            problem = f"the task's `instructions` have {found[0]}, which names a column and would be sent as typed"
            raise InputError(f"{problem}; only the `template` is filled in from a row")


def _fixed_texts(source: str, sandbox: Sandbox) -> Iterator[str]:
    """The texts between a template's tags, less those that it marks as raw."""
    for (_, before, _), (_, kind, text) in pairwise([(0, "", ""), *sandbox.lex(source)]):
        if kind == "data" and before != "raw_begin":
            yield text


def _used_as_numbers(tree: nodes.Template) -> Iterator[str]:
    """The variables that a template uses as numbers, as in `score > 3` and `score | round`."""
    for node in tree.find_all((*_ARITHMETIC, nodes.Filter)):
        parts = [part.expr if isinstance(part, nodes.Operand) else part for part in node.iter_child_nodes()]
        if isinstance(node, nodes.Filter):
            is_arithmetic = node.name in ("round", "abs")
        else:
            is_arithmetic = any(isinstance(part, nodes.Const) and type(part.value) in (int, float) for part in parts)
        if is_arithmetic:
            yield from (part.name for part in parts if isinstance(part, nodes.Name))
