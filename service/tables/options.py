"""What a caller can say about a table, overriding each guess."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from service.advice import Request

Format = Literal["csv", "json", "jsonl", "parquet", "xlsx"]
Decimal = Literal[".", ","]
Token = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value)]

_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}


class FileOptions(Request):
    """How a file becomes rows of cells."""

    format: Format | None = None
    """The file's format, inside gzip if it is zipped. Recognised from the content by default."""
    charset: str | None = Field(None, max_length=40)
    """The text encoding, such as `cp1251`. UTF-8, UTF-16, Windows-1252 and CP949 are recognised."""
    delimiter: str | None = None
    """One character, or `tab`. Comma, semicolon, tab and pipe are recognised."""
    header: bool | None = None
    """Whether the table starts with column names. Without them, columns are `column_1`, `column_2`, ..."""
    skip_rows: int | None = Field(None, ge=0, le=10_000)
    """Rows above the table, such as titles, empty rows included."""
    sheet: str | None = None
    """The sheet of a workbook. By default, the first that holds a table."""

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter is None:
            return None
        delimiter = _DELIMITER_NAMES.get(delimiter, delimiter)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
            raise ValueError("send one ASCII character other than a quote or line end, or 'tab'")
        return delimiter


class CellOptions(Request):
    """How cells become numbers, dates and levels."""

    decimal: Decimal | None = None
    """The decimal mark. It settles whether `1,234` is about one or about a thousand."""
    day_first: bool | None = None
    """Whether `01/02/2024` is in February (true) or January (false)."""
    missing: list[Token] = Field([], max_length=100, fail_fast=True)
    """More cell values that mean missing, such as `-200`, in every column."""


class ReadOptions(CellOptions, FileOptions):
    """How to read a table. Whatever is left out is worked out from the table."""
