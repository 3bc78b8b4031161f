"""Numbers and callers' text, written for people."""

import math
import unicodedata
from collections import Counter
from collections.abc import Collection
from decimal import Decimal
from typing import Any

_JOINERS = "\u200c\u200d"  # Invisible, but part of ordinary Persian and Indic spelling.
_LARGEST_LOG = 700  # A little below that of the largest float.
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


def shortened(text: str, width: float, around: Collection[int] = ()) -> str:
    """Keep both ends, since the terms of one column differ only at the end, and what lies around these places."""
    if len(text) <= width and text_width(legible(text)) <= width:
        return legible(text)
    ends, reach = (0, len(text) - 1), int(width)
    near = {place for anchor in (*ends, *around) for place in range(anchor - reach, anchor + reach)}

    def distance(place: int) -> float:
        # A word that differs runs on to the right of its first differing letter.
        to_marks = ((place - mark) / 3 if place >= mark else mark - place for mark in around)
        return min((place, len(text) - 1 - place, *to_marks))

    kept = sorted((place for place in sorted(near) if 0 <= place < len(text)), key=distance)[:reach]
    while text_width(short := _excerpt(text, sorted(kept))) > width and len(kept) > 2:
        kept.pop()
    return short


def _excerpt(text: str, places: list[int]) -> str:
    steps = zip([-1, *places], places, strict=False)
    return legible("".join(("…" if place > before + 1 else "") + text[place] for before, place in steps))


def distinct_labels(names: list[str], among: list[str], width: float) -> list[str]:
    """Shortened names that keep what tells each from the others in `among`. Numbers are the last resort."""
    labels = []
    for name in names:
        label = shortened(name, width)
        if label != legible(name):
            head, _, tail = label.partition("…")
            alike = (other for other in among if other.startswith(head) and other.endswith(tail) and other != name)
            label = shortened(name, width, {_first_difference(name, other) for other in alike})
        labels.append(label)
    uses = Counter(labels)
    return [label if uses[label] == 1 else f"{label} ({place})" for place, label in enumerate(labels, 1)]


def _first_difference(text: str, other: str) -> int:
    differences = (place for place, (own, theirs) in enumerate(zip(text, other, strict=False)) if own != theirs)
    return next(differences, min(len(text), len(other)))


def penalty_name(penalty: dict[str, Any], family: str = "gaussian") -> str:
    options = {"relax": "relaxed", "adaptive": "adaptive", "groups": "group"}
    return " ".join([*(word for key, word in options.items() if penalty.get(key)), _plain_penalty(penalty, family)])


def _plain_penalty(penalty: dict[str, Any], family: str) -> str:
    """From the strengths in a model's config, since the default type, elastic net, takes those of any penalty."""
    if penalty["l1"] or penalty["l2"]:
        has_l1, has_l2 = any(penalty["l1"] or []), any(penalty["l2"] or [])
    elif penalty["lambdas"] and not any(penalty["lambdas"]):
        has_l1 = has_l2 = False
    elif ratios := penalty["l1_ratios"]:
        has_l1, has_l2 = max(ratios) > 0, min(ratios) < 1
    else:
        return penalty["type"].replace("_", " ")
    if has_l1:
        return "elastic net" if has_l2 else "lasso"
    if has_l2:
        return "ridge"
    return "least squares" if family == "gaussian" else "maximum likelihood"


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


def distinct_numbers(values: list[float]) -> list[str]:
    """To three digits, or as many more as it takes to tell them apart."""
    for digits in range(3, 18):
        texts = [number(value, digits) for value in values]
        if len(set(texts)) == len(texts):
            break
    return texts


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


def exponential(coefficient: float) -> str:
    """A ratio near 1, as one per day is, gets the digits that tell it from 1."""
    if abs(coefficient) > _LARGEST_LOG:
        return "over 1e300" if coefficient > 0 else "≈ 0"
    zeros = -math.floor(math.log10(abs(coefficient))) if coefficient else 0
    return number(math.exp(coefficient), min(max(zeros + 2, 4), 8))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def score(share: float | None) -> str:
    """R² and the like to fixed decimals, so that a column of them lines up."""
    return number(share, 3) if share is None or share <= -100 else f"{share:z.3f}".replace("-", "−")
