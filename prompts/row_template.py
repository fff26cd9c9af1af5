"""A task's template, which words a row of the user's table as a question."""

from collections.abc import Mapping
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from council.base.cells import Cells, column_named, part_of, pick, present, structured
from council.base.errors import InputError
from council.prompts.values import EMPTY, inline


class _Empty(str):
    """An empty cell. It is false in a test and has nothing to loop over, but the seats are told of it."""


class _Sandbox(ImmutableSandboxedEnvironment):
    """A nested field may be absent from some rows. One that is absent from all of them is a slip of the pen."""

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, finalize=_shown, trim_blocks=True, lstrip_blocks=True)
        self.found: set[str] = set()
        self.missed: set[str] = set()

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, _Empty) and not hasattr(obj, attribute):
            return obj
        if not isinstance(obj, Mapping | list):
            return super().getattr(obj, attribute)
        is_field = isinstance(obj, Mapping) and column_named(attribute, obj) is not None
        if not is_field and hasattr(obj, attribute):
            return super().getattr(obj, attribute)
        value = part_of(obj, attribute)
        (self.found if is_field or value is not None else self.missed).add(attribute)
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
    return value if isinstance(value, Undefined) or value == "" else inline(value)


class RowTemplate:
    """`variables` are the columns that it reads, as it spells them."""

    def __init__(self, source: str) -> None:
        self._sandbox = _Sandbox()
        try:
            tree = self._sandbox.parse(source)
            self.variables = sorted(meta.find_undeclared_variables(tree))
            self._template = self._sandbox.from_string(source)
        except TemplateSyntaxError as error:
            hint = "write a column such as `Model Answer` as {{ model_answer }}"
            advice = f"; {hint}" if "end of print statement" in str(error.message) else ""
            raise InputError(f"line {error.lineno} of the template: {error.message}{advice}") from None
        except RecursionError:
            raise InputError("the template is nested too deeply") from None
        if not self.variables:
            raise InputError("the template shows no column; write one as {{ answer }}")
        printed = {id(part) for output in tree.find_all(nodes.Output) for part in output.nodes}
        tested = {id(test.test) for test in tree.find_all(nodes.If)}
        # A CSV holds a list as text. That is taken apart only if the template does more with it than show it.
        self._taken_apart = {name.name for name in tree.find_all(nodes.Name) if id(name) not in printed | tested}
        self._looped_over = {loop.iter.name for loop in tree.find_all(nodes.For) if isinstance(loop.iter, nodes.Name)}

    def render(self, cells: Cells) -> str:
        values = {name: self._value(cells, name) for name in self.variables}
        try:
            text = self._template.render(values)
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
        if name in self._taken_apart:
            value = structured(value)
        return [value] if name in self._looped_over and isinstance(value, str) else value
