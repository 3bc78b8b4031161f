"""Bytes to text."""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

import chardet

from service import limits
from service.errors import InvalidInput, quoted
from service.tables.formats.expected import Expected

# The common ones. With all that chardet knows, a table's few words often fit a rare one better: Tromsø fits cp1257.
_CODE_PAGES = [
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "iso8859-2"),
    *("koi8-r", "cp866", "cp949", "cp932", "gb18030", "big5hkscs", "euc_jis_2004"),
]
_RECOGNISED = ["utf-8", "utf-8-sig", "utf-16", "utf-32", *_CODE_PAGES]
_WESTERN_HEAD_START = 0.01  # One word such as Genève says less than that this charset is by far the commonest.
_KNOWN_WORDS = 500
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_WORD = re.compile(rb"[A-Za-z\x80-\xff][@-{}-\xff]*")  # In Asian charsets, a character's second byte may be ASCII.


def blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(2**20), b"")


def charset_of(content: Iterable[bytes], declared: str | None) -> str:
    return find_charset(content, declared, Expected())[0]


def find_charset(content: Iterable[bytes], declared: str | None, expected: Expected) -> tuple[str, str | None]:
    """The charset and, if it is a guess other than Unicode, some words as it decodes them."""
    if declared is not None:
        try:
            "".encode(declared)
        except (LookupError, ValueError):
            raise InvalidInput(f"`charset` {quoted(declared)} is unknown. Send one such as 'utf-8'.") from None
        return codecs.lookup(declared).name, None
    block = next((block for block in content if not block.isascii()), b"")
    start = max(telling.start() - 256, 0) if (telling := _NOT_ASCII.search(block)) else 0
    # Each word once: numbers and repeated levels would drown the little evidence that a table holds.
    words = _foreign_words(block[start : start + 2**16])
    if not words:
        trained = expected.options.charset or ""
        return trained if trained.startswith("iso2022") else "utf-8", None  # Those use only ASCII bytes.
    has_mark = block.startswith(_BYTE_ORDER_MARKS)
    sample = block[:1024] if has_mark else b" ".join(words)
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_RECOGNISED, compat_names=False)
    best = max(guesses, key=lambda guess: guess["confidence"] + _WESTERN_HEAD_START * (guess["encoding"] == "cp1252"))
    guessed = codecs.lookup(best["encoding"] or "utf-8").name
    if not has_mark and (known := _charset_of_model(words, guessed, expected)):
        return known, None
    return guessed, None if guessed.startswith("utf") else quoted(sample.decode(guessed, "replace"))


def _foreign_words(text: bytes) -> list[bytes]:
    return [word for word in dict.fromkeys(_WORD.findall(text)) if not word.isascii()]


def _charset_of_model(words: list[bytes], guessed: str, expected: Expected) -> str | None:
    """The charset that spells most of the model's own words. If none does, that of its training file."""
    trained = [charset for charset in [expected.options.charset] if charset and not charset.startswith("utf")]
    known = " ".join(islice((word for word in expected.words() if not word.isascii()), _KNOWN_WORDS))
    candidates = [guessed, *trained] if guessed == "utf-8" else [*trained, guessed, *_CODE_PAGES]
    shared = {
        charset: set(_foreign_words(known.encode(charset, "ignore"))).intersection(words) for charset in candidates
    }
    best = max(shared, key=lambda charset: len(shared[charset]))
    return best if shared[best] or (best in trained and _decodes(words[:-1], best)) else None


def _decodes(words: list[bytes], charset: str) -> bool:
    return "\ufffd" not in b" ".join(words).decode(charset, "replace")


@contextmanager
def decoding(charset: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InvalidInput(
            f"The file is not valid {charset} text. Save it as UTF-8, or set the read option `charset`."
        ) from error


def read_lines(path: Path, charset: str) -> Iterator[str]:
    with decoding(charset), path.open(encoding=charset, newline="") as file:
        for number, line in enumerate(iter(partial(file.readline, limits.LINE_BYTES), ""), 1):
            if len(line) == limits.LINE_BYTES:
                raise InvalidInput(f"Line {number} is longer than the limit of {limits.LINE_BYTES:,} characters.")
            yield line.removeprefix("\ufeff") if number == 1 else line
