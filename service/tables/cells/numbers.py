"""Numbers, booleans and gaps as people write them."""

import math
import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.schema import Floats
from service.tables.cells.arrays import characters, clean, try_cast
from service.tables.cells.shapes import Alike

# These mean missing among numbers and dates only: among text, NA may be Namibia.
GAP_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>", "null", "none", "nil", "missing", "\\n", "?", "."}
    | {"-", "--", "–", "—", "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
BOOLEAN_WORDS = dict.fromkeys(("true", "t", "yes", "y", "on"), 1.0) | dict.fromkeys(
    ("false", "f", "no", "n", "off"), 0.0
)
CURRENCY_SIGNS = "$£¥₩₹€₽₺"
LARGEST = 1e100  # Squares and sums of anything larger can overflow.

# Listed, since any short word would make numbers of 1 Main and 3 AM.
_UNIT = (
    r"[nμmcdhkKMGT]?(?:[mglLsVWJN]|Wh|Hz|Pa|Ah|bar|cal|bps|mol)|[kKMGT]i?B|[μmk]A|[kKMht]|°[CF]?|dBm?|mmHg|"
    r"(?i:k[gmw]|kwh|[cm]m|ml|cc|in|ft|yd|mi|ha|oz|lbs?|gal|sq ?(?:ft|m)|mp[hg]|kph|kmph|kmpl|rpm|bpm|b?hp|ps|psi|"
    r"pp[mb]|px|deg|bn|mn|pcs|inch(?:es)?|feet|(?:sec|second|min|minute|hr|hour|day|week|month|yr|year|mile|acre|"
    r"met(?:er|re)|lit(?:er|re)|gram|ton|tonne|unit|pt|point|euro|dollar)s?|"
    r"usd|eur|gbp|jpy|cny|krw|inr|chf|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|brl|mxn|rub|zar|sgd|hkd|kr)"
)
_ACCOUNTING_ZERO = re.compile(rf"((?:[A-Z]{{1,2}})?[{CURRENCY_SIGNS}]) *[-–]|[-–] *([{CURRENCY_SIGNS}])")
_SPELLING = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?:(?P<prefix>(?:[A-Z]{{1,2}})?[{CURRENCY_SIGNS}]) *(?P<late>[-+(])?)?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d{1,3})?(?P<trailing>-)?"
    rf"(?: ?(?P<symbol>[%{CURRENCY_SIGNS}]|원)| (?P<word>(?:{_UNIT})[23]?(?:/[a-z]{{1,3}})?))?"
    r"(?P<close>\))?",
    re.ASCII,
)
# Groups of two before the last are the Indian style.
_WITH_POINT = re.compile(r"(\d*|[1-9]\d{0,2}(?:(?:,\d\d)+,\d{3}|([,' ])\d{3}(?:\2\d{3})*))(?:\.(\d*))?")
_WITH_COMMA = re.compile(r"(\d*|[1-9]\d{0,2}([.' ])\d{3}(?:\2\d{3})*)(?:,(\d+))?")
_UNGROUP = str.maketrans("", "", ".,' ")


class Number(NamedTuple):
    """A cell's value under each decimal mark, NaN where it cannot be read that way."""

    with_point: float
    with_comma: float
    unit: str | None


def parse_number(text: str) -> Number | None:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    parts = _SPELLING.fullmatch(text)
    if parts is None:
        zero = _ACCOUNTING_ZERO.fullmatch(text)
        return Number(0.0, 0.0, zero[1] or zero[2]) if zero else None
    bracket, sign, prefix, late, digits, exponent, trailing, symbol, word, close = parts.groups()
    signs = [mark for mark in (bracket, sign, late, trailing) if mark]
    if len(signs) > 1 or ("(" in signs) != bool(close):
        return None
    lead = "-" if signs and signs[0] != "+" else ""
    # Shifting the exponent rounds once, so 0.07% is the same double as 0.0007.
    power = f"e{int(exponent[1:] if exponent else 0) - 2}" if symbol == "%" else exponent or ""
    point = _value(_WITH_POINT.fullmatch(digits), lead, power)
    comma = _value(_WITH_COMMA.fullmatch(digits), lead, power)
    if exponent:  # Nobody groups thousands in scientific notation, so either mark is the decimal one.
        point = comma = comma if "," in digits else point
    elif prefix and len(prefix) == 1 and prefix in "$£¥₩₹" and not math.isnan(point) and point != comma:
        comma = math.nan  # These currencies are written with a decimal point.
    if math.isnan(point) and math.isnan(comma):
        return None
    return Number(point, comma, prefix or symbol or word)


def parse_numbers(alike: Alike) -> tuple[Floats, str | None] | None:
    """The cells' values under each decimal mark, as (2, cells), and their unit. None if they are not numbers."""
    if (probe := parse_number(clean(alike.shape))) and len(alike.places) > 1:
        unreadable = np.full(len(alike.places), np.nan)
        point, comma = (unreadable if math.isnan(value) else alike.scaled_like(value) for value in probe[:2])
        if point is not None and comma is not None:
            return np.array([point, comma]), probe.unit
    first = probe or parse_number(alike.first)  # A shape has lost the digit of a unit such as m2.
    if first is None:
        return None
    numbers = [parse_number(clean(text)) for text in alike.cells.to_pylist()]
    readings = [number[:2] if number and number.unit == first.unit else (math.nan, math.nan) for number in numbers]
    return np.array(readings).T, first.unit


def _value(match: re.Match[str] | None, sign: str, exponent: str) -> float:
    if match is None:
        return math.nan
    value = float(f"{sign}0{match[1].translate(_UNGROUP)}.{match[3] or 0}{exponent}")
    return value if abs(value) <= LARGEST else math.nan


def cast_plain(cells: pa.Array, decimal: str) -> Floats | None:
    """The values of text that is all bare numbers and nulls, else None. A shortcut past `parse_number`."""
    if decimal == ",":
        if b"." in characters(cells):
            return None
        cells = pc.replace_substring(cells, ",", ".")
    if (numbers := try_cast(cells, pa.float64())) is None:
        return None
    values: Floats = numbers.to_numpy(zero_copy_only=False)
    return values if in_range(values) else None


def in_range(values: Floats) -> bool:
    return not (np.abs(values) > LARGEST).any()


def is_too_large(text: str) -> bool:
    try:
        return abs(float(text)) > LARGEST
    except ValueError:
        return False


def is_currency(unit: str) -> bool:
    return unit[-1] in CURRENCY_SIGNS
