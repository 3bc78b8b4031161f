"""Take a table out of gzip or zip, and limit what any compressed file may expand to."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from service import limits
from service.errors import InvalidInput, TooLarge, UnsupportedFormat, quoted

_COMPANIONS = (".md", ".pdf", ".html", ".names", ".rtf", ".docx", "readme", "readme.txt", "license", "license.txt")


def expansion_limit(path: Path, max_bytes: int) -> int:
    return min(max_bytes, max(limits.ALWAYS_UNZIPPED_BYTES, limits.COMPRESSION_RATIO * path.stat().st_size))


def unzip(path: Path, max_bytes: int) -> None:
    """Replace a gzip file by its content."""
    try:
        with gzip.open(path) as content:
            _replace(path, content, expansion_limit(path, max_bytes))  # type: ignore[arg-type]
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidInput(f"The gzip file is damaged or cut short ({error}). Send it again.") from None


@contextmanager
def opened_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            # zipfile expands other methods without any bound.
            if any(
                member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in archive.infolist()
            ):
                raise UnsupportedFormat("The zip file is not compressed by Deflate. Zip it again, or send the table.")
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise InvalidInput(f"The workbook or zip file cannot be opened ({error}). Save it again.") from None


def extract_table(path: Path, archive: zipfile.ZipFile, max_bytes: int) -> None:
    """Replace a zip file by the one table in it."""
    files = [member for member in archive.infolist() if not member.is_dir() and not _is_clutter(member.filename)]
    tables = [member for member in files if not member.filename.lower().endswith(_COMPANIONS)]
    if len(tables) != 1:
        listed = ", ".join(quoted(member.filename) for member in files[:10]) or "no files"
        raise InvalidInput(f"The zip archive must hold one table, and holds {listed}. Unzip it, and send the table.")
    with archive.open(tables[0]) as content:
        _replace(path, content, max_bytes)


def _is_clutter(name: str) -> bool:
    """What macOS and Windows add to a folder."""
    member = PurePosixPath(name)
    return "__MACOSX" in member.parts or member.name.startswith((".", "~$", "Thumbs.db", "desktop.ini"))


def _replace(path: Path, content: IO[bytes], max_bytes: int) -> None:
    unzipped = path.with_suffix(".unzipped")
    with unzipped.open("wb") as target:
        while block := content.read(2**20):
            target.write(block)
            if target.tell() > max_bytes:
                raise TooLarge(f"Unzipped, the file is over its limit of {max_bytes:,} bytes.")
    unzipped.replace(path)
