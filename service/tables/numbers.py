"""Numbers, booleans and gaps as people write them."""

import math
import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.schema import Floats

# These mean missing among numbers and dates only: among text, NA may be Namibia.
GAP_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "nil", "missing", "\\n", "?", "."}
    | {"-", "--", "–", "—", "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
BOOLEAN_WORDS = dict.fromkeys(("true", "t", "yes", "y", "on"), 1.0) | dict.fromkeys(
    ("false", "f", "no", "n", "off"), 0.0
)
CURRENCY_SIGNS = "$£¥₩₹€₽₺"
LARGEST = 1e100  # Squares and sums of anything larger can overflow.

_SPELLING = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?:(?P<prefix>(?:[A-Z]{{1,2}})?[{CURRENCY_SIGNS}]) ?(?P<late>[-+(])?)?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d{1,3})?(?P<trailing>-)?"
    rf"(?: ?(?P<symbol>[%{CURRENCY_SIGNS}]|원)| (?P<word>°?[A-Za-zμ]{{1,6}}[23]?(?:/[a-z]{{1,3}})?))?"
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
        return None
    bracket, sign, prefix, late, digits, exponent, trailing, symbol, word, close = parts.groups()
    signs = [mark for mark in (bracket, sign, late, trailing) if mark]
    if len(signs) > 1 or ("(" in signs) != bool(close):
        return None
    lead = "-" if signs and signs[0] != "+" else ""
    point = _value(_WITH_POINT.fullmatch(digits), lead, exponent or "")
    comma = _value(_WITH_COMMA.fullmatch(digits), lead, exponent or "")
    if exponent:  # Nobody groups thousands in scientific notation, so either mark is the decimal one.
        point = comma = comma if "," in digits else point
    elif prefix and len(prefix) == 1 and prefix in "$£¥₩₹" and not math.isnan(point) and point != comma:
        comma = math.nan  # These currencies are written with a decimal point.
    if math.isnan(point) and math.isnan(comma):
        return None
    return Number(point, comma, prefix or symbol or word)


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
    try:
        # A cast runs on after its first failure, and slowly, so try a few cells first.
        cells[:16].cast(pa.float64())
        values: Floats = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return values if in_range(values) else None


def in_range(values: Floats) -> bool:
    return not (np.abs(values) > LARGEST).any()


def offsets(cells: pa.Array) -> np.ndarray:
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)


def characters(cells: pa.Array) -> bytes:
    """All the text of a string array, end to end."""
    bounds, data = offsets(cells), cells.buffers()[2]
    return data[bounds[0] : bounds[-1]].to_pybytes() if data else b""
