"""Submit a job, follow it to its end, and show the model."""

import json
import signal
import uuid
from pathlib import Path
from typing import Any

from service.client.connection import Connection
from service.client.failures import ExitCode, Failure
from service.client.summary import summary_lines
from service.client.terminal import Terminal

_POLL_SECONDS = 0.5
_CANCEL_SECONDS = 5.0


class _HeldInterrupt:
    """Once the file has been sent a job may exist, so one Ctrl-C waits for the id to cancel it by."""

    def __init__(self) -> None:
        self._is_pending = False
        self._usual = signal.getsignal(signal.SIGINT)

    def trace(self, event: str, _details: object) -> None:
        if event.endswith("send_request_body.complete") and callable(self._usual) and not self._is_pending:
            signal.signal(signal.SIGINT, self._hold)

    def release(self) -> None:
        signal.signal(signal.SIGINT, self._usual)
        if self._is_pending:
            raise KeyboardInterrupt

    def _hold(self, _signal: int, _frame: object) -> None:
        self._is_pending = True
        signal.signal(signal.SIGINT, self._usual)


def train_model(connection: Connection, terminal: Terminal, path: Path | None, config: dict[str, Any]) -> None:
    interrupt = _HeldInterrupt()
    job = _submit(connection, terminal, path, config, interrupt)
    try:
        interrupt.release()
        terminal.say(f"Job {job['id']}")
        job = _follow(connection, terminal, job)
    except KeyboardInterrupt:
        raise Failure(ExitCode.INTERRUPTED, f"Interrupted. {_cancel(connection, job['id'])}") from None
    except Failure as failure:
        raise Failure(failure.code, f"{failure} Job {job['id']} may still finish.") from None
    if job["status"] != "succeeded":
        outcome = "was cancelled." if job["status"] == "cancelled" else f"failed: {job['error']}"
        raise Failure(ExitCode.JOB_FAILED, f"Job {job['id']} {outcome}")
    model = connection.call("GET", f"/models/{job['model_id']}")
    terminal.write_json(model)
    promotion = job["promotion"]
    for line in summary_lines(model, job["name"] if promotion and promotion["moved"] else None, connection.url):
        terminal.say(line)
    if promotion and not promotion["moved"]:
        terminal.warn(promotion["reason"])
    elif promotion and "metric" in promotion:
        terminal.say(promotion["reason"])
    for warning in [*(promotion or {}).get("warnings", []), *model["warnings"]]:
        terminal.warn(warning["message"])


def _submit(
    connection: Connection, terminal: Terminal, path: Path | None, config: dict[str, Any], interrupt: _HeldInterrupt
) -> Any:
    headers = {"Idempotency-Key": str(uuid.uuid4())}
    with terminal.uploading(path) as file:
        body: dict[str, Any] = {"content": json.dumps(config)}
        if path and file:
            part = (ascii(path.name)[1:-1], file, "application/octet-stream")
            body = {"data": {"config": json.dumps(config)}, "files": {"file": part}}
        return connection.json(
            lambda: connection.client.build_request(
                "POST", "/jobs", headers=headers, extensions={"trace": interrupt.trace}, **body
            )
        )


def _follow(connection: Connection, terminal: Terminal, job: Any) -> Any:
    with terminal.training() as show:
        while True:
            show(job["progress"], job["stage"] or job["status"])
            if job["status"] not in ("queued", "running"):
                return job
            job = connection.call("GET", f"/jobs/{job['id']}", wait=_POLL_SECONDS)


def _cancel(connection: Connection, job_id: str) -> str:
    connection.patience = min(connection.patience, _CANCEL_SECONDS)
    try:
        job = connection.call("POST", f"/jobs/{job_id}/cancel")
    except Failure as failure:
        return f"Job {job_id} was not cancelled: {failure}"
    return f"Job {job_id} is {job['status']}."
