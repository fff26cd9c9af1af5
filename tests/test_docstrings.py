"""The examples in docstrings are run, beside a scripted council and its files."""

import doctest
import inspect
from importlib import import_module

import pytest

from council import make_aggregator
from tests.release.surface import MODULES, RULES
from tests.test_package import modules

WITH_EXAMPLES = [name.removesuffix(".__init__") for name, path in modules() if ">>> " in path.read_text()]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_of_a_module(module, users_folder, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    result = doctest.testmod(import_module(module), optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert result.attempted
    assert not result.failed


def public_objects():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            yield name, value
            for member, attribute in vars(value).items() if inspect.isclass(value) else ():
                is_code = inspect.isroutine(attribute) or isinstance(attribute, property)
                if is_code and not member.startswith(("_", "model_")):
                    yield f"{name}.{member}", getattr(value, member)


def test_every_public_name_has_a_docstring_that_stands_alone():
    docs = {
        name: value.__doc__ if inspect.isclass(value) else inspect.getdoc(value) for name, value in public_objects()
    }
    assert [name for name, doc in docs.items() if not doc or "docs/" in doc] == []


@pytest.mark.parametrize("name", RULES)
def test_a_rule_gives_its_source_its_settings_and_an_example(name):
    rule = type(make_aggregator(name))
    expected = ["Source:", ">>> ", *(f"{setting}:" for setting in inspect.signature(rule).parameters)]
    assert [part for part in expected if part not in rule.__doc__] == []
