"""Serve HTTP until told to stop."""

import asyncio
import gc
import sys
from types import FrameType

import uvicorn

from service.api.access import Access
from service.api.app import create_app
from service.api.gate import Gate
from service.api.quick_predict import QuickPredict
from service.api.runtime import Runtime
from service.jobs.queue import open_queue
from service.logs import log
from service.settings import Settings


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

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._runtime.is_closing = True  # Callers who are waiting for a job get their answer now.
        self.force_exit, self.should_exit = self.should_exit, True

    async def shutdown(self, sockets: list | None = None) -> None:
        worker = self._runtime.worker
        await asyncio.gather(super().shutdown(sockets), *([asyncio.to_thread(worker.stop)] if worker else []))


def serve(settings: Settings) -> None:
    runtime = Runtime(open_queue(settings))
    app = create_app()
    app.state.runtime = runtime
    quick = QuickPredict(app, runtime.cache, settings.max_upload_bytes)
    config = uvicorn.Config(
        Gate(quick, Access(runtime.store), runtime.metrics, logs_everything=settings.log_level == "debug"),
        host=settings.host,
        port=settings.port,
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
