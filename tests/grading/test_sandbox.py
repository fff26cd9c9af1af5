"""What a user's template may do: show text as it was typed, and only so much work."""

import tracemalloc

import pytest

from council import InputError, Question
from council.prompts.loader import Prompts, newest_version
from council.prompts.row_template import RowTemplate
from council.protocols.tasks.open_answers import OpenAnswers

STEPS = "1,000,000 steps"
DIGITS = "4,300 digits"


def as_a_prompt(source):
    prompts = Prompts({"repair": source}, newest_version(), OpenAnswers())
    return prompts.render("repair", Question(question="?"), x="<b>Αθήνα's</b> & 서울")


def test_tojson_keeps_text_as_typed():
    text = "<b>Αθήνα's</b> & 서울"
    assert RowTemplate("{{ x | tojson }}").render({"x": [text]}) == f'["{text}"]'
    assert as_a_prompt("{{ x | tojson }}") == f'"{text}"'
    assert RowTemplate("{{ x | tojson(indent=1) }}").render({"x": [1]}) == "> [\n>  1\n> ]"


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ("{{ 7 ** (8 ** 10) }}", DIGITS),
        ("{% set n = 99 %}" + "{% set n = n * n %}" * 40, DIGITS),
        ("{{ 'ab' * 10 ** 12 }}", STEPS),
        ("{% set t = 'ab' %}" + "{% set t = t ~ t %}" * 40, STEPS),
        ("{% set t = 'ab' %}" + "{% set t %}{{ t }}{{ t }}{% endset %}" * 40, STEPS),
        ("{% for a in x %}{% for b in x %}{% for c in x %}{% endfor %}{% endfor %}{% endfor %}", STEPS),
        ("{% macro f(n) %}{{ f(n - 1) ~ f(n - 1) if n else 'a' * 9999 }}{% endmacro %}{{ f(40) }}", STEPS),
        ("{{ [1] | slice(10000000000) | list }}", STEPS),
        ("{{ 'a' | center(10 ** 18) }}", STEPS),
    ],
    ids=["power", "squares", "repeat", "doubling", "blocks", "loops", "macro", "filter", "padding"],
)
def test_a_template_that_would_not_end_is_refused_with_its_limit(source, limit):
    with pytest.raises(InputError, match=limit):
        RowTemplate("{{ x | length }}" + source).render({"x": list(range(2000))})


@pytest.mark.parametrize(
    "expression",
    [
        "'a'.rjust(N)",
        "'1'.zfill(N)",
        "'a' | center(width=N)",
        "('\\t' * 1000).expandtabs(N // 1000)",
        "('a\\n' * 1000) | indent(N // 1000)",
        "[1, 2] | tojson(indent=N)",
        "[1] | batch(N, 0) | list",
        "'%-300000000s' % 'a'",
        "'%.*f' % (N, 1.5)",
        "'%300000000d' | format(1)",
        "'{:>300000000}'.format('a')",
        "'{0:{w}}'.format('a', w=N)",
        "('a' * 20000).replace('a', 'b' * 20000)",
        "('a' * 20000) | replace('a', 'b' * 20000)",
        "('a' * 20000).join(['b'] * 20000)",
    ],
)
def test_one_huge_call_is_refused_before_it_takes_memory(expression):
    template = RowTemplate("{{ x }} {{ " + expression.replace("N", "300000000") + " }}")
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=STEPS):
            template.render({"x": 1})
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_a_large_number_that_is_no_width_is_shown():
    source = "{{ x }} {{ '{:,}'.format(10 ** 10) }} {{ '%5d' % 10 ** 10 }} {{ 'a'.ljust(3, '.') }}"
    assert RowTemplate(source).render({"x": 1}) == "1 10,000,000,000 10000000000 a.."


def test_a_prompt_has_the_same_limits():
    with pytest.raises(InputError, match=DIGITS):
        as_a_prompt("{{ 7 ** (8 ** 10) }}")


def test_each_row_has_its_own_allowance():
    template = RowTemplate("{% for n in x %}{{ loop.revindex * 2 ** 3 }} {% endfor %}{{ ('-' * 2 * 10 ** 7)[:2] }}")
    for _ in range(4):
        assert template.render({"x": [0, 0]}) == "16 8 --"
