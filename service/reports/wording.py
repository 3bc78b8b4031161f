"""Numbers and callers' text, written for people."""

import math
import unicodedata
from decimal import Decimal

_JOINERS = "\u200c\u200d"  # Invisible, but part of ordinary Persian and Indic spelling.
_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


def legible(text: str) -> str:
    """Control characters spelled out: XML forbids some, and others would reorder the text around them."""
    if text.isprintable():
        return text
    return "".join(
        char
        if char.isprintable() or char in _JOINERS or unicodedata.category(char) == "Zs"
        else char.encode("unicode_escape").decode()
        for char in text
    )


def text_width(text: str) -> float:
    """Roughly, in average lowercase letters. The browser picks the font, so it cannot be measured here."""
    return sum(
        2.0 if unicodedata.east_asian_width(char) in "WF" or char in "MWm@" else 1.3 if char.isupper() else 1.0
        for char in text
    )


def shortened(text: str, width: float) -> str:
    """Cut in the middle, since the terms of one column differ only at the end."""
    text = legible(text if len(text) <= 400 else text[:200] + text[-200:])
    kept = min(len(text), int(width))
    short = text
    while text_width(short) > width and kept > 2:
        kept -= 1
        short = f"{text[: kept // 2]}…{text[kept // 2 - kept :]}"
    return short


def number(value: float | None, digits: int = 4) -> str:
    """To significant digits, with an exponent only where the plain form would be too long to read."""
    if value is None or not math.isfinite(value):
        return "–"
    text = f"{value + 0.0:.{digits}g}"
    if 1e-4 <= abs(value) < 1e9:
        text = f"{Decimal(text):,f}"
    elif "e" in text:
        mantissa, exponent = text.split("e")
        text = f"{mantissa}e{int(exponent)}"
    return text.replace("-", "−")


def compact(value: float, digits: int = 3) -> str:
    """As `number`, with 1.2M for 1,200,000."""
    for size, suffix in _SUFFIXES:
        if size <= abs(value) < 1e15:
            return number(value / size, digits) + suffix
    return number(value, digits)


def ratio(l1_ratio: float) -> str:
    """Default ratios crowd near 1 when the target is large, so the digits go on until they differ from it."""
    nines = -math.floor(math.log10(1 - l1_ratio)) - 1 if l1_ratio < 1 else 0
    return number(l1_ratio, max(nines + 2, 3))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def score(r2: float | None) -> str:
    """R² to fixed decimals, so that a column of them lines up."""
    return number(r2, 3) if r2 is None or r2 <= -100 else f"{r2:z.3f}".replace("-", "−")
