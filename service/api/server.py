"""Serve HTTP until told to stop."""

import asyncio
import gc
import sys
from types import FrameType

import uvicorn

from service.api.app import create_app
from service.api.middleware.deadlines import DeadlineProtocol, allow_many_connections
from service.api.middleware.gate import Gate
from service.api.middleware.quick_predict import QuickPredict
from service.api.runtime import Runtime
from service.jobs.queue import open_queue
from service.logs import log
from service.settings import Settings

_TICK_SECONDS = 0.1  # Of uvicorn's main loop.
_TICKS_PER_CHECK = 5


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, runtime: Runtime) -> None:
        super().__init__(config)
        self._runtime = runtime

    async def main_loop(self) -> None:
        """Runs once the port is ours, so a second copy that cannot have it takes no jobs."""
        self._runtime.start()
        host, port = self.servers[0].sockets[0].getsockname()[:2]
        log.info("serving", docs=f"http://{f'[{host}]' if ':' in host else host}:{port}/docs")
        await super().main_loop()

    async def on_tick(self, counter: int) -> bool:
        """Time is counted in ticks, so that a pause of the server's own is not held against its clients."""
        if counter % _TICKS_PER_CHECK == 0:
            timeout = self._runtime.settings.client_timeout_seconds
            for connection in list(self.server_state.connections):
                if isinstance(connection, DeadlineProtocol):
                    connection.check_progress(_TICKS_PER_CHECK * _TICK_SECONDS, timeout)
        return await super().on_tick(counter)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._runtime.is_closing = True  # Callers who are waiting for a job get their answer now.
        self.force_exit, self.should_exit = self.should_exit, True

    async def shutdown(self, sockets: list | None = None) -> None:
        worker = self._runtime.worker
        await asyncio.gather(super().shutdown(sockets), *([asyncio.to_thread(worker.stop)] if worker else []))


def serve(settings: Settings) -> None:
    allow_many_connections()
    runtime = Runtime(open_queue(settings))
    app = create_app()
    app.state.runtime = runtime
    config = uvicorn.Config(
        Gate(QuickPredict(app, runtime), runtime),
        host=settings.host,
        port=settings.port,
        http=DeadlineProtocol,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=max(round(settings.drain_seconds), 1),
    )
    sys.setswitchinterval(0.001)  # Threads hand the GIL back to the event loop sooner.
    gc.freeze()  # Otherwise each full collection walks every imported module, and stalls predictions.
    try:
        _Server(config, runtime).run()
    finally:
        runtime.store.scratch.close()
