"""The `shrinkage` command. Heavy imports wait until a command needs them."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from service.client import commands, lookups
from service.errors import Problem

if TYPE_CHECKING:
    from service.settings import Settings

app = typer.Typer(
    help="Cross-validated Ridge, Lasso and Elastic Net over HTTP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

DataDir = Annotated[Path | None, typer.Option(help="Where data is kept.", show_default="./shrinkage-data")]
Workers = Annotated[int | None, typer.Option(help="Training processes.", show_default="2")]


def _settings(**given: Any) -> "Settings":
    from pydantic import ValidationError

    from service.logs import configure_logs
    from service.settings import Settings

    try:
        settings = Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        faults = (f"SHRINKAGE_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise typer.BadParameter("; ".join(faults)) from None
    configure_logs(settings.log_level)
    return settings


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (Problem, OSError, ImportError) as error:
        raise SystemExit(f"Shrinkage cannot start: {error}") from None


@contextmanager
def _running(settings: "Settings", *modules: str) -> Iterator[None]:
    """Warm the fork server while this process imports its own modules."""
    from service.machine import ensure_cache_folder
    from service.processes import start_forkserver

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # Until there is work to drain.
    with _explained():
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        ensure_cache_folder(spare=settings.data_dir / "cache")
        start_forkserver([__name__, *modules, *(["service.jobs.warming"] if settings.workers else [])])
        yield
    sys.stdout.flush()
    os._exit(0)  # Threads stuck on an unreachable database must not keep the process alive.


@app.command()
def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on.", show_default="8000")] = None,
    data_dir: DataDir = None,
    workers: Workers = None,
) -> None:
    """Serve the API and train. With --workers 0, only serve."""
    settings = _settings(host=host, port=port, data_dir=data_dir, workers=workers)
    with _running(settings, "service.api.tasks.intake", "service.api.tasks.applying", "service.api.tasks.inference"):
        from service.api import server

        server.serve(settings)


@app.command()
def worker(data_dir: DataDir = None, workers: Workers = None) -> None:
    """Train without serving, beside servers that share the database and storage."""
    settings = _settings(data_dir=data_dir, workers=workers)
    if not settings.workers:
        raise typer.BadParameter("A worker needs --workers of 1 or more.")
    with _running(settings):
        from service.jobs.queue import open_queue
        from service.jobs.worker import Worker

        queue = open_queue(settings)
        trainer = Worker(queue)
        received: list[int] = []
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda caught, _: received.append(caught))
        threading.Thread(target=trainer.start, daemon=True).start()  # It may wait for the database.
        # Only this thread runs handlers, and a signal that lands on another would not wake it from an endless wait.
        while not received:
            time.sleep(0.1)
        trainer.stop()
        queue.store.scratch.close()


@app.command()
def secrets(data_dir: DataDir = None) -> None:
    """Show the API key and the webhook secret that the service made for itself."""
    from service.api.middleware.access import generated_key
    from service.jobs.queue import open_queue
    from service.jobs.webhooks import signing_secret
    from service.store.database import SQLITE_FILE

    settings = _settings(data_dir=data_dir)
    if not settings.database_url and not (settings.data_dir / SQLITE_FILE).exists():
        raise typer.BadParameter(f"No service has run in {settings.data_dir}. Give its --data-dir.")
    with _explained():
        store = open_queue(settings).store
    print("API key:", "set in SHRINKAGE_API_KEYS" if settings.api_keys else generated_key(store)[0])
    print("Webhook secret:", "set in SHRINKAGE_WEBHOOK_SECRET" if settings.webhook_secret else signing_secret(store))
    store.scratch.close()


for command in (commands.train, commands.predict, commands.upload, commands.drift, lookups.signature, lookups.alias):
    app.command()(command)
app.command("list")(lookups.list_resources)
