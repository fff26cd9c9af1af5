"""When two formulas are equal. latex2sympy, the parser of Math-Verify, reads them, and SymPy works out their value."""

import re
from decimal import Context, Decimal
from functools import lru_cache
from typing import Any

# The parser has no deadline, so it is given only short and shallow formulas of these functions.
_LONGEST = 120
_MOST_BRACKETS = 8
_DEEPEST = 4
# Working out a tree takes twice as long with each level.
_TALLEST_TREE = 10
_LARGEST_EXPONENT = 1000
_FUNCTIONS = "sqrt|pi|sin|cos|tan|log|ln"
#: Values are compared to this many digits. One that is too large for that is compared as text.
DIGITS = Context(prec=30)

_SYMBOLS = str.maketrans(
    {"\u2212": "-", "\u00d7": "*", "\u00b7": "*", "\u00f7": "/", "\u03c0": r"\pi ", "\u221a": r"\sqrt "}
)
# "\frac", "sqrt", "xy", a digit or an operator.
_TOKEN = re.compile(
    rf"\\(?:[dt]?frac|cdot|times|div|{_FUNCTIONS})(?![a-z])|[a-z]{{1,3}}(?![a-z])|[\d\s+\-*/^(){{}}\[\].]"
)
# "1914-1918" or "3/4/2020", which are no sums.
_NUMBERS_JOINED = re.compile(r"\d+(?: ?- ?\d+)+|\d+(?:[./]\d+){2,}")
# "3 1/2"
_MIXED_NUMBER = re.compile(r"(\d) (\d+)/(\d+)")
# What the parser misreads: "2 3" and "2(3)" as mixed numbers, the "e" of "1e+3" as Euler's, and "2^3^2".
_MISREAD = re.compile(r"\d \d|[\d)] ?\((?:[\d./ ]+\)|\\[dt]?frac)|\([\d. ]+\) ?\d|\de[+-]?\d|\^[\w.]+\^")
# An operator, a command, or a factor as in "2x".
_CALCULATES = re.compile(r"[+*/^\\]|-.*[\d]|\d.*-|^[\d.]+[a-z]{1,3}$| - ")
# "sqrt" or "pi", without a backslash.
_PLAIN_FUNCTION = re.compile(rf"(?<![\\a-z])({_FUNCTIONS})(?![a-z])")
# "\sqrt 12" or "^12", where LaTeX would take only the first digit.
_UNBRACED = re.compile(r"(\\sqrt|\^) ?(-?\d+(?:\.\d+)?|[a-z]\b)")
# "\frac12"
_SHORT_FRACTION = re.compile(r"\\[dt]?frac ?(\d)(\d)")
# "\sqrt(", "^(" or any other bracket.
_BRACKET = re.compile(r"(\\sqrt|\^) ?\(|[(){}\[\]]")
# "1.5" or ".5"
_DECIMAL = re.compile(r"(\d*)\.(\d+)")


def number_key(number: Decimal) -> str:
    """A canonical text for a number, which is the same for equal numbers however they were written."""
    is_long = len(number.as_tuple().digits) > DIGITS.prec and number == number.to_integral_value()
    return f"{number if is_long else DIGITS.plus(DIGITS.normalize(number)):f}"


@lru_cache(maxsize=4096)
def formula_key(text: str) -> str | None:
    """A key that equal formulas share, or None for what is no formula. Variables get arbitrary fixed values."""
    latex = _as_latex(text) if len(text) <= _LONGEST else None
    if latex is None:
        return None
    # These take a second to import, which most councils never need to spend.
    from latex2sympy2_extended.latex2sympy2 import latex2sympy

    try:
        return _value(latex2sympy(latex, normalization_config=None))
    except Exception:  # The parser raises plain `Exception`s.
        return None


def _as_latex(text: str) -> str | None:
    text = text.translate(_SYMBOLS).replace("**", "^").replace(r"\left", "").replace(r"\right", "")
    text = text.replace("\u00b2", "^2").replace("\u00b3", "^3")
    text = _PLAIN_FUNCTION.sub(r"\\\1 ", text)
    text = _MIXED_NUMBER.sub(r"\1\\frac{\2}{\3}", " ".join(text.split()))
    if _TOKEN.sub("", text) or _MISREAD.search(text) or _NUMBERS_JOINED.fullmatch(text) or not _CALCULATES.search(text):
        return None
    text = _SHORT_FRACTION.sub(r"\\frac{\1}{\2}", text)
    braced = _with_braces(_UNBRACED.sub(r"\1{\2}", text))
    # As fractions, decimals stay exact.
    return braced and _DECIMAL.sub(lambda x: rf"(\frac{{{int(x[1] + x[2])}}}{{{10 ** len(x[2])}}})", braced)


def _with_braces(text: str) -> str | None:
    """The text with braces for the round brackets of "sqrt(2)" and "2^(n+1)". None if it has too many."""
    closers: list[str] = []
    pieces = []
    position = 0
    for count, bracket in enumerate(_BRACKET.finditer(text)):
        if count >= 2 * _MOST_BRACKETS or len(closers) > _DEEPEST:
            return None
        pieces.append(text[position : bracket.start()])
        position = bracket.end()
        if bracket[0] in ")}]":
            if not closers:
                return None
            pieces.append(closers.pop())
        else:
            closers.append({"(": ")", "[": "]"}.get(bracket[0], "}"))
            pieces.append(f"{bracket[1]}{{" if bracket[1] else bracket[0])
    return None if closers else "".join(pieces) + text[position:]


def _height(expression: Any) -> int:
    return 1 + max(map(_height, expression.args), default=0)


def _value(expression: Any) -> str | None:
    import sympy

    if not isinstance(expression, sympy.Expr) or expression.atoms(sympy.core.function.AppliedUndef):
        return None
    if _height(expression) > _TALLEST_TREE:
        return None
    variables = sorted(expression.free_symbols, key=str)
    values = []
    # At a negative point too, so that "x" and "sqrt(x^2)" differ.
    for sign in (1, -1) if variables else (1,):
        point = {
            x: sympy.I if str(x) == "i" else sign * sympy.log(sum(map(ord, str(x))) ** 2 + 1) / 7 for x in variables
        }
        for part in sympy.postorder_traversal(expression):
            limited = part.exp if part.is_Pow else part.args[0] if part.is_Function else None
            if limited is not None and not abs(limited.evalf(5, subs=point)) <= _LARGEST_EXPONENT:
                return None
        for part in expression.evalf(2 * DIGITS.prec, subs=point).as_real_imag():
            values.append(Decimal(str(part)))
    if not all(value.is_zero() or (value.is_finite() and abs(value.adjusted()) < DIGITS.prec) for value in values):
        return None
    keys = [number_key(DIGITS.plus(value)) for value in values]
    is_a_real_number = set(keys[::2]) == {keys[0]} and set(keys[1::2]) == {"0"}
    return keys[0] if is_a_real_number else " ".join(keys)
