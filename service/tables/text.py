"""Bytes to text."""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet

from service import limits
from service.errors import InvalidInput, quoted

_RECOGNISED = ["utf-8", "utf-8-sig", "utf-16", "cp1252", "cp949"]
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_WORD = re.compile(rb"[A-Za-z\x80-\xff]+")


def blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(2**20), b"")


def charset_of(content: Iterable[bytes], declared: str | None) -> str:
    """The declared charset, or else chardet's verdict on the first words that are not ASCII."""
    if declared is None:
        block = next((block for block in content if not block.isascii()), b"")
        start = max(telling.start() - 256, 0) if (telling := _NOT_ASCII.search(block)) else 0
        # Each word once: numbers and repeated levels would drown the little evidence that a table holds.
        sample = b" ".join(
            word for word in dict.fromkeys(_WORD.findall(block, start, start + 2**16)) if not word.isascii()
        )
        declared = chardet.detect(sample, include_encodings=_RECOGNISED)["encoding"] or "utf-8"
    try:
        "".encode(declared)
    except (LookupError, ValueError):
        raise InvalidInput(f"`charset` {quoted(declared)} is unknown. Send one such as 'utf-8'.") from None
    return codecs.lookup(declared).name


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
        for number, line in enumerate(iter(lambda: file.readline(limits.LINE_BYTES), ""), 1):
            if len(line) == limits.LINE_BYTES:
                raise InvalidInput(f"Line {number} is longer than the limit of {limits.LINE_BYTES:,} characters.")
            yield line.removeprefix("\ufeff") if number == 1 else line
