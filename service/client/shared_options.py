"""The options that both commands take."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

_FORMATS = "CSV or other delimited text, JSON, JSON Lines, Parquet or a workbook, packed or not; - for standard input."
Model = Annotated[str, Argument(help="A model's id or alias.")]
File = Annotated[Path, Argument(help=_FORMATS, exists=True, dir_okay=False, allow_dash=True)]


def _connection(description: str, **settings: Any) -> Any:
    return Option(help=description, rich_help_panel="Connection", **settings)


def _reading(description: str, *flags: str, **settings: Any) -> Any:
    return Option(*flags, help=description, rich_help_panel="Reading the file", show_default=False, **settings)


@dataclass
class _Reading:
    format: Annotated[str | None, _reading("csv, json, jsonl, parquet, xlsx, xls or ods.", "--file-format")] = None
    charset: Annotated[str | None, _reading("The text encoding, such as cp1251.")] = None
    delimiter: Annotated[str | None, _reading("One character, or tab.")] = None
    header: Annotated[bool | None, _reading("Whether column names come first.", "--header/--no-header")] = None
    skip_rows: Annotated[int | None, _reading("Rows above the table.", min=0)] = None
    sheet: Annotated[str | None, _reading("The sheet of a workbook.")] = None
    decimal: Annotated[str | None, _reading("The decimal mark: . or ,")] = None
    day_first: Annotated[bool | None, _reading("How to read 01/02/2024.", "--day-first/--month-first")] = None
    missing: Annotated[list[str] | None, _reading("A value that means missing, such as -200. Repeatable.")] = None


@dataclass
class ConnectionOptions:
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show only warnings and errors on stderr.")] = False
    url: Annotated[str, _connection("The service's address.", envvar="SHRINKAGE_URL")] = "http://127.0.0.1:8000"
    api_key: Annotated[str | None, _connection("A key, if the service wants one.", envvar="SHRINKAGE_API_KEY")] = None
    patience: Annotated[float, _connection("Seconds to keep trying a busy or restarting service.", min=0)] = 60.0


@dataclass
class SharedOptions(ConnectionOptions, _Reading):
    """For a command that sends a file."""

    def read_options(self) -> dict[str, Any]:
        return given({option.name: getattr(self, option.name) for option in fields(_Reading)})


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [])}


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads options from a signature, so there the command's first parameter gives way to the shared ones."""
    first, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(first.annotation).parameters

    def run(**values: Any) -> None:
        command(first.annotation(**{name: values.pop(name) for name in shared}), **values)

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return run
