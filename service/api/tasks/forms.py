"""Split a multipart body into files as it arrives."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from service import limits
from service.errors import InvalidInput, TooLarge, quoted


class Form:
    """`parts` has the file for each part that may come. `declare` is told the Content-Type of the part `file`."""

    def __init__(self, boundary: bytes, parts: dict[str, Path], declare: Callable[[bytes], object]) -> None:
        if not boundary:
            raise InvalidInput("The multipart Content-Type has no boundary. Let your HTTP client set it.")
        self._parts, self._declare = parts, declare
        self._headers: list[list[bytes]] = []
        self._name = ""
        self._unwritten: list[memoryview] = []
        self._is_complete = False
        with _malformed_explained():
            self._parser = MultipartParser(
                boundary,
                {
                    "on_header_begin": lambda: self._headers.append([b"", b""]),
                    "on_header_field": lambda data, start, end: self._extend_header(0, data[start:end]),
                    "on_header_value": lambda data, start, end: self._extend_header(1, data[start:end]),
                    "on_headers_finished": self._begin_part,
                    "on_part_data": lambda data, start, end: self._unwritten.append(memoryview(data)[start:end]),
                    "on_part_end": self._flush,
                    "on_end": lambda: setattr(self, "_is_complete", True),
                },
            )

    def write(self, data: bytes) -> None:
        with _malformed_explained():
            self._parser.write(data)
        self._flush()

    def finish(self) -> None:
        if not self._is_complete:
            raise InvalidInput("The multipart body ends before its closing boundary. Send it again.")

    def _extend_header(self, side: int, data: bytes) -> None:
        self._headers[-1][side] += data

    def _begin_part(self) -> None:
        headers = {name.lower(): value for name, value in self._headers}
        self._headers.clear()
        name = parse_options_header(headers.get(b"content-disposition"))[1].get(b"name", b"").decode("latin-1")
        if name not in self._parts or self._parts[name].exists():
            raise InvalidInput(f"The form has an unknown or repeated part {quoted(name)}. See /docs for its parts.")
        if name == "file":
            self._declare(headers.get(b"content-type", b""))
        self._name = name
        self._parts[name].touch()

    def _flush(self) -> None:
        if not self._unwritten:
            return
        size = append(self._parts[self._name], *self._unwritten)
        self._unwritten.clear()
        if self._name == "config" and size > limits.CONFIG_BYTES:
            raise TooLarge(
                f"The part `config` is over the limit of {limits.CONFIG_BYTES:,} bytes. Send the table as `file`."
            )


def append(path: Path, *pieces: bytes | memoryview) -> int:
    """Returns the file's size. It is not kept open, so a client that stalls holds only its socket."""
    with path.open("ab") as file:
        file.writelines(pieces)
        return file.tell()


@contextmanager
def _malformed_explained() -> Iterator[None]:
    try:
        yield
    except FormParserError as error:
        raise InvalidInput(f"The multipart body is malformed: {error}") from None
