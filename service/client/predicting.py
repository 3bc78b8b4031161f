"""Send a table to a model, and show its predictions or its drift."""

import json
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from service.client.connection import Connection, in_path
from service.client.failures import ExitCode, Failure
from service.client.summary import drift_lines
from service.client.terminal import Terminal


def predict_table(
    connection: Connection, terminal: Terminal, model: str, path: Path | None, query: dict[str, Any], *, as_csv: bool
) -> None:
    _require_a_table(path, query)
    route, headers = f"/models/{in_path(model)}/predict", {"Accept": "text/csv" if as_csv else "application/json"}
    with terminal.uploading(path) as file:
        build = partial(connection.table_request, route, file, query, headers)
        reply: Any = connection.send(build, stream=True) if as_csv else connection.json(build)
    if as_csv:
        _show_csv(terminal, reply)
    else:
        _show_json(terminal, reply)


def show_drift(
    connection: Connection, terminal: Terminal, model: str, path: Path | None, query: dict[str, Any]
) -> None:
    _require_a_table(path, query)
    with terminal.uploading(path) as file:
        drift = connection.json(partial(connection.table_request, f"/models/{in_path(model)}/drift", file, query, {}))
    terminal.write_json(drift)
    for line in drift_lines(drift):
        terminal.say(line)
    for warning in drift["warnings"]:
        terminal.warn(warning["message"])


def _require_a_table(path: Path | None, query: dict[str, Any]) -> None:
    if (path is None) == ("dataset_id" not in query):
        raise Failure(ExitCode.USAGE, "Give either FILE or --dataset.")


def _show_csv(terminal: Terminal, response: httpx.Response) -> None:
    with closing(response):
        for text in response.iter_text():
            terminal.write(text)
    if codes := response.headers.get("Shrinkage-Warnings"):
        terminal.warn(f"{codes}. With --format json, the columns and rows are listed.")


def _show_json(terminal: Terminal, reply: dict[str, Any]) -> None:
    terminal.write(json.dumps(reply, ensure_ascii=False) + "\n")
    terminal.say(f"Predicted {len(reply['predictions']):,} rows with model {reply['model_id']}")
    for warning in reply["warnings"]:
        terminal.warn(warning["message"])
