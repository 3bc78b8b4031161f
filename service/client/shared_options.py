"""The options that both commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

DEFAULT_URL = "http://127.0.0.1:8000"
DEFAULT_PATIENCE = 60.0


def _connection(description: str, **settings: Any) -> Any:
    return Option(help=description, rich_help_panel="Connection", **settings)


def _reading(description: str, *flags: str, **settings: Any) -> Any:
    return Option(*flags, help=description, rich_help_panel="Reading the file", show_default=False, **settings)


File = Annotated[
    Path,
    Argument(
        help="CSV or other delimited text, gzip, JSON Lines, Parquet or xlsx; - for standard input.",
        exists=True,
        dir_okay=False,
        allow_dash=True,
    ),
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show only warnings and errors on stderr.")]

Url = Annotated[str, _connection("The service's address.", envvar="SHRINKAGE_URL")]
ApiKey = Annotated[str | None, _connection("A key, if the service wants one.", envvar="SHRINKAGE_API_KEY")]
Patience = Annotated[float, _connection("Seconds to keep trying a busy or restarting service.", min=0)]

FileFormat = Annotated[str | None, _reading("csv, json, jsonl, parquet or xlsx.")]
Charset = Annotated[str | None, _reading("The text encoding, such as cp1251.")]
Delimiter = Annotated[str | None, _reading("One character, or tab.")]
Header = Annotated[bool | None, _reading("Whether column names come first.", "--header/--no-header")]
SkipRows = Annotated[int | None, _reading("Rows above the table.", min=0)]
Sheet = Annotated[str | None, _reading("The sheet of a workbook.")]
Decimal = Annotated[str | None, _reading("The decimal mark: . or ,")]
DayFirst = Annotated[bool | None, _reading("How to read 01/02/2024.", "--day-first/--month-first")]
Missing = Annotated[list[str] | None, _reading("A value that means missing, such as -200. Repeatable.")]

_READ_OPTIONS = ("charset", "delimiter", "header", "skip_rows", "sheet", "decimal", "day_first", "missing")


def read_options(given: dict[str, Any]) -> dict[str, Any]:
    """The read options among a command's parameters, under the API's names."""
    options = {"format": given["file_format"]} | {name: given[name] for name in _READ_OPTIONS}
    return {name: value for name, value in options.items() if value not in (None, (), [])}
