"""Requests to the service, repeated while it is busy or restarting."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, Self
from urllib.parse import quote

import httpx

from service.client.failures import ExitCode, Failure
from service.client.shared_options import ConnectionOptions
from service.client.terminal import Terminal

_PAUSE_SECONDS = 0.5
_TEMPORARY = {429, 502, 503, 504}
_EXIT_CODES = {
    401: ExitCode.NOT_ALLOWED,
    403: ExitCode.NOT_ALLOWED,
    404: ExitCode.NOT_FOUND,
    **dict.fromkeys((400, 409, 412, 413, 415, 422), ExitCode.REFUSED),
}
# The reply to an upload waits until the whole table has been read, however large it is.
_UPLOAD_TIMEOUT = httpx.Timeout(None, connect=10)
_CALL_TIMEOUT = httpx.Timeout(30, connect=10)


class Connection:
    def __init__(self, options: ConnectionOptions, terminal: Terminal) -> None:
        self.patience, self._terminal, api_key = options.patience, terminal, options.api_key
        self._has_connected = False
        if api_key and not (api_key.isascii() and api_key.isprintable() and api_key == api_key.strip()):
            raise Failure(ExitCode.USAGE, "--api-key must be printable ASCII, without spaces around it.")
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self.client = httpx.Client(base_url=_address(options.url), headers=headers, timeout=_UPLOAD_TIMEOUT)
        self.url = str(self.client.base_url.copy_with(userinfo=b"")).rstrip("/")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.client.close()
        if isinstance(error, httpx.RequestError):
            raise Failure(ExitCode.UNAVAILABLE, f"The reply from {self.url} was cut short: {error}")

    def call(
        self, method: str, path: str, headers: dict[str, str] | None = None, body: Any = None, **query: Any
    ) -> Any:
        request = self.client.build_request(
            method, path, params=query, headers=headers, json=body, timeout=_CALL_TIMEOUT
        )
        return self.json(lambda: request)

    def table_request(self, path: str, file: BinaryIO | None, query: Any, headers: dict[str, str]) -> httpx.Request:
        """A POST of the file from its start, or of no body."""
        if file:
            file.seek(0)
        headers = {"Content-Type": "application/octet-stream"} | headers
        return self.client.build_request("POST", path, params=query, headers=headers, content=file)

    def json(self, build: Callable[[], httpx.Request]) -> Any:
        try:
            return self.send(build).json()
        except ValueError:
            raise Failure(ExitCode.UNAVAILABLE, f"{self.url} did not reply with JSON. Check --url.") from None

    def send(self, build: Callable[[], httpx.Request], *, stream: bool = False) -> httpx.Response:
        """`build` makes the request anew for each attempt. It must be safe to send twice."""
        deadline = None
        while True:
            try:
                response = self.client.send(build(), stream=stream)
                self._has_connected = True
                if response.is_success:
                    return response
                failure, pause = _refusal(response), _retry_after(response)
                is_temporary = response.status_code in _TEMPORARY
            except httpx.TransportError as error:
                # Never having got through suggests a wrong address, which waiting will not mend.
                self._has_connected |= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                advice = "" if self._has_connected else " Start `shrinkage serve`, or set --url."
                reason = str(error).rstrip(".") or type(error).__name__
                failure = Failure(ExitCode.UNAVAILABLE, f"Cannot reach {self.url}: {reason}.{advice}")
                pause, is_temporary = _PAUSE_SECONDS, self._has_connected
            if not is_temporary or time.monotonic() + pause > (deadline or time.monotonic() + self.patience):
                raise failure
            if deadline is None:
                deadline = time.monotonic() + self.patience
                self._terminal.say(f"{failure} Trying again for up to {self.patience:g} s.")
            time.sleep(pause)


@contextmanager
def connected(options: ConnectionOptions) -> Iterator[tuple[Connection, Terminal]]:
    with Terminal(quiet=options.quiet) as terminal, Connection(options, terminal) as connection:
        yield connection, terminal


def in_path(name: str) -> str:
    return quote(name, safe="", errors="replace")


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
        if address.scheme in ("http", "https") and address.host and (address.port or 0) < 2**16:
            return address
    except httpx.InvalidURL:
        pass
    raise Failure(ExitCode.USAGE, "--url must be an address such as http://127.0.0.1:8000.")


def _refusal(response: httpx.Response) -> Failure:
    response.read()
    code = _EXIT_CODES.get(response.status_code, ExitCode.UNAVAILABLE)
    try:
        detail = str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):  # A proxy's page, perhaps.
        detail = f"The server replied {response.status_code} {response.reason_phrase}."
    if response.status_code == 401:  # The service's own advice is about headers.
        detail = "The service wants a valid API key. Set --api-key or SHRINKAGE_API_KEY."
    return Failure(code, detail)


def _retry_after(response: httpx.Response) -> float:
    seconds = response.headers.get("Retry-After", "")
    return max(int(seconds) if seconds.isdecimal() else 0, _PAUSE_SECONDS)
