"""What a caller can say about a table, overriding each guess."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from service.advice import Request

Format = Literal["csv", "json", "jsonl", "parquet", "xlsx", "xls", "ods"]
Decimal = Literal[".", ","]
Token = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value)]

_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}


class FileOptions(Request):
    """How a file becomes rows of cells."""

    format: Format | None = None
    """The file's format, inside gzip or zip if it is packed. Recognised from the content by default."""
    charset: str | None = Field(None, max_length=40)
    """The text encoding, such as `cp1251`. By default it is recognised from the content."""
    delimiter: str | None = None
    """One character, `tab`, or `space` for any run of spaces and tabs. By default it is recognised."""
    header: bool | None = None
    """Whether the table starts with column names. Without them, columns are `column_1`, `column_2`, ..."""
    skip_rows: int | None = Field(None, ge=0, le=10_000)
    """Rows above the table, such as titles, empty rows included."""
    sheet: str | None = None
    """The sheet of a workbook. By default, the first that holds a table."""
    times_as_text: bool | None = None
    """Whether a workbook's times of day and durations are text. By default they are numbers of days."""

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
    latest_year: int | None = Field(None, ge=100, le=9999)
    """The latest year that two digits can mean: with 2020, `50` is 1950. By default it suits each column."""
    exact_levels: bool | None = None
    """Whether levels that differ only by letter case, spacing or character width stay apart, and are not one."""


class ReadOptions(CellOptions, FileOptions):
    """How to read a table. Whatever is left out is worked out from the table."""
