"""Send a file to a model and show its predictions."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from service.client.connection import Connection
from service.client.terminal import Terminal


def predict_file(
    connection: Connection, terminal: Terminal, model: str, path: Path, query: dict[str, Any], *, as_csv: bool
) -> None:
    route = f"/models/{quote(model, safe='', errors='replace')}/predict"
    headers = {
        "Content-Type": "application/octet-stream",
        "Accept": "text/csv" if as_csv else "application/json",
    }
    with terminal.uploading(path) as file:

        def build() -> httpx.Request:
            file.seek(0)
            return connection.client.build_request("POST", route, params=query, headers=headers, content=file)

        reply: Any = connection.send(build, stream=True) if as_csv else connection.json(build)
    if as_csv:
        _show_csv(terminal, reply)
    else:
        _show_json(terminal, reply)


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
