"""An open answer as a value and a unit, so that "$41.00", "41" and "41 dollars" can be one candidate."""

import re
from collections.abc import Collection
from decimal import Decimal
from typing import NamedTuple

from council.protocols.parsing.formulas import DIGITS, formula_key, number_key

_ZERO_TO_TWENTY = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty"),
)
NUMBER_WORDS = {word: str(number) for number, word in enumerate(_ZERO_TO_TWENTY)}
_CURRENCIES = {"$": "dollar", "\u20ac": "euro", "\u00a3": "pound", "\u00a5": "yen", "\u20b9": "rupee"}
_MAGNITUDES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_UNITS = {
    "usd": "dollar",
    "eur": "euro",
    "gbp": "pound",
    "lb": "pound",
    "oz": "ounce",
    "kg": "kilogram",
    "g": "gram",
    "km": "kilometer",
    "m": "meter",
    "cm": "centimeter",
    "mm": "millimeter",
    "ft": "foot",
    "feet": "foot",
    "inche": "inch",
    "l": "liter",
    "ml": "milliliter",
    "h": "hour",
    "hr": "hour",
    "min": "minute",
    "s": "second",
    "sec": "second",
    "mph": "mile per hour",
    "sq": "square",
    "\u00b0": "degree",
    "/": "per",
}
# Words after a number that change it or hedge it, and so are no unit: "3 dozen", "5 or more", "7 pm".
_NOT_A_UNIT = re.compile(
    r"\b(?:or|and|not|to|than|more|less|fewer|least|most|plus|minus|over|under|above|below|loss|lower|higher|each way"
    r"|dozen|score|gross|grand|lakh|crore|\w+illion|half|halve|third|quarter|(?!month|length|path|tooth)\w+th"
    r"|squared|cubed|factorial|root|sqrt|pi|sin|cos|tan|log|ln"
    rf"|am|pm|bc|bce|ago|{'|'.join(_MAGNITUDES)}|bn|mn|[a-z])\b"
)
# "in total" or "old", which add nothing to a unit.
_FILLER = re.compile(r" ?\b(?:in total|total|in all|altogether|old|left|remain(?:ing)?|long|tall)$")
# "\text{ cm}", "\(" or "\,"
_LATEX_DRESS = re.compile(r"\\(?:text|mathrm|mbox)\{([^{}]*)\}|\\[()\[\],!;]")
# "USD 41"
_CURRENCY_CODE = re.compile(r"^(USD|EUR|GBP) ?([\d.,]+)$")
# "x = 5", with the variable and the value as groups.
_EQUATION = re.compile(r"([a-zA-Z]) ?= ?([^=]+)")
# "-$1,200.50 million per year"
_AMOUNT = re.compile(
    rf"(?P<sign>[+-]?)(?P<currency>[{''.join(_CURRENCIES)}]?) ?(?P<late_sign>-?)"
    r"(?P<number>(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*|0)(?:\.\d+)?|\.\d+)"
    r"(?:e(?P<power>[+-]?\d{1,2}))?(?:/(?P<denominator>[1-9]\d*))?"
    rf"(?: (?P<magnitude>{'|'.join(_MAGNITUDES)}))?(?P<percent> ?%| per ?cent)?"
    rf"(?P<unit>(?:[ /][a-z]+|(?<=\u00b0)[cf]\b|(?:[a-z]{{2,3}}|(?-i:g))\b| ?[\u00b0{''.join(_CURRENCIES)}]){{0,5}})",
    re.IGNORECASE,
)
# "km", "/" and "h", in "km/h".
_UNIT_WORD = re.compile(r"[a-zA-Z]+|\S")
# "Street", but not "kg" or "Hz".
_NAME = re.compile(r"[A-Z][a-z]{2,}")
# "(1, 2)" or "2, -1", with any brackets as groups.
_LIST = re.compile(r"(?:([(\[])|(?![(\[]))([^,]+(?:,[^,]+){1,9})((?(1)[)\]]))")
_LONGEST = 200


class Quantity(NamedTuple):
    """An answer's canonical value, and its unit."""

    value: str
    #: Empty if none was given. Such an answer is the same as one that has any unit.
    unit: str = ""


def quantity(answer: str) -> Quantity | None:
    """An answer as a value and a unit, or None if it is no number, formula or list of them."""
    if len(answer) > _LONGEST:
        return None
    text = answer.replace(r"^\circ", "\u00b0").replace(r"^{\circ}", "\u00b0").replace("{,}", ",").replace("\u2212", "-")
    if len(text) > 2 and text[0] == text[-1] == "$":
        text = text.strip("$")
    text = _LATEX_DRESS.sub(lambda dress: f" {dress[1]}" if dress[1] else "", text)
    text = " ".join(text.replace(r"\$", "$").replace(r"\%", "%").split())
    text = _CURRENCY_CODE.sub(r"\2 \1", text)
    if equation := _EQUATION.fullmatch(text):
        solution = _single(equation[2])
        return solution and Quantity(solution.value, f"{equation[1]} = {solution.unit}")
    return _single(text) or _listed(text)


def _single(text: str) -> Quantity | None:
    if amount := _amount(text):
        return amount
    key = formula_key(text)
    return Quantity(key) if key else None


def _amount(text: str) -> Quantity | None:
    found = _AMOUNT.fullmatch(text)
    if found is None or (found["sign"] and found["late_sign"]):
        return None
    unit = _unit(found["currency"] + found["unit"])
    if unit is None:
        return None
    exponent = _MAGNITUDES.get((found["magnitude"] or "").lower(), 0) + int(found["power"] or 0)
    number = Decimal(f"{found['sign']}{found['late_sign']}{found['number'].replace(',', '')}e{exponent}")
    if found["denominator"]:
        number = DIGITS.divide(number, Decimal(found["denominator"]))
    # "5%" may mean 5 or 0.05, and is taken for neither.
    return Quantity(number_key(number) + ("%" if found["percent"] else ""), unit)


def _unit(text: str) -> str | None:
    """A unit's canonical name, or None if the words are none: the "Angry Men" of a title, or the "xy" of "2xy"."""
    written = _UNIT_WORD.findall(_FILLER.sub("", text))
    words = [_known_unit(word) or _singular(word) for word in written]
    if written and not _known_unit(written[0]) and (text[0].isalpha() or _NAME.fullmatch(written[0])):
        return None
    if words[:1] == words[1:2]:  # "$5 dollars"
        words = words[1:]
    unit = " ".join(words).replace(" a ", " per ").replace("degree C", "degree celsius")
    unit = unit.replace("degree F", "degree fahrenheit")
    return None if _NOT_A_UNIT.search(unit.lower()) else unit


def _known_unit(word: str) -> str | None:
    singular = _singular(word).lower()
    return _CURRENCIES.get(word) or _UNITS.get(singular) or (singular if singular in _UNITS.values() else None)


def _singular(word: str) -> str:
    """A word in the singular and in lower case. A symbol keeps its case, which tells "mW" from "MW"."""
    if len(word) <= 2:
        return word
    if word.lower().endswith(("us", "ss")):
        return word.lower()
    return word.lower().removesuffix("s").replace("metre", "meter").replace("litre", "liter")


def units_agree(units: Collection[str]) -> bool:
    """Whether the units are compatible. A missing one fits any, and a currency fits itself per hour or per day."""
    given = set(units) - {""}
    rates = {unit for unit in given if unit not in _CURRENCIES.values()}
    currencies = given - rates
    return len(given) <= 1 or (len(rates) == len(currencies) == 1 and min(rates).startswith(f"{min(currencies)} per "))


def _listed(text: str) -> Quantity | None:
    """A list of numbers or formulas as one quantity. The order of its items may matter, and is kept."""
    found = _LIST.fullmatch(text)
    if found is None:
        return None
    values = []
    for part in found[2].split(","):
        item = _single(part.strip())
        if item is None or item.unit:
            return None
        values.append(item.value)
    return Quantity(f"{found[1] or ''}{', '.join(values)}{found[3]}")
