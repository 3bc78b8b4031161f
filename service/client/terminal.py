"""What a command shows: its result on stdout, and everything else on stderr."""

import json
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, Self

import typer
from rich import progress
from rich.console import Console

from service.client.failures import ExitCode, Failure

# Characters that a terminal obeys, or that reorder the text around them.
_CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Control characters are spelled out as in JSON, which therefore stays valid."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


class Terminal:
    """As a context, it turns a failure into a message and an exit code."""

    def __init__(self, *, quiet: bool) -> None:
        self._quiet = quiet
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, KeyboardInterrupt):
            error = Failure(ExitCode.INTERRUPTED, "Interrupted.")
        if isinstance(error, Failure):
            self._show(f"Error: {error}", "red")
            raise typer.Exit(error.code)

    def say(self, line: str) -> None:
        if not self._quiet:
            self._show(line, None)

    def warn(self, line: str) -> None:
        self._show(f"Warning: {line}", "yellow")

    def write(self, lines: str) -> None:
        """A file or a pipe gets the result exactly, in UTF-8 whatever the locale."""
        if sys.stdout.isatty():
            lines = "\n".join(map(inert, lines.replace("\r", "").split("\n")))
        sys.stdout.buffer.write(lines.encode())
        sys.stdout.buffer.flush()

    def write_json(self, document: object) -> None:
        self.write(json.dumps(document, indent=2, ensure_ascii=False) + "\n")

    @contextmanager
    def uploading(self, path: Path | None) -> Iterator[BinaryIO | None]:
        """The file, if there is one, moving a bar as it is read. It can be rewound for another attempt."""
        if path is None:
            yield None
            return
        with ExitStack() as stack:
            try:
                file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
                if not file.seekable():
                    pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                    shutil.copyfileobj(pipe, file)
                size = file.seek(0, 2)
            except OSError as error:
                raise Failure(ExitCode.USAGE, f"Cannot read {path}: {error.strerror}.") from None
            bar = stack.enter_context(self._bar(progress.DownloadColumn()))
            yield bar.wrap_file(file, size, description="Uploading")

    @contextmanager
    def training(self) -> Iterator[Callable[[float, str], None]]:
        """A function that shows the share done and the stage."""
        with self._bar(progress.TimeElapsedColumn(), progress.TextColumn("{task.fields[stage]}", markup=False)) as bar:
            task = bar.add_task("Training ", total=1, stage="")
            yield lambda done, stage: bar.update(task, completed=done, stage=inert(stage))

    def _bar(self, *details: progress.ProgressColumn) -> progress.Progress:
        columns: list[str | progress.ProgressColumn] = ["{task.description}", progress.BarColumn(30)]
        columns += [progress.TaskProgressColumn(), *details]
        return progress.Progress(*columns, console=self._console, disable=self._quiet, redirect_stdout=False)

    def _show(self, line: str, style: str | None) -> None:
        self._console.print(inert(line), style=style, soft_wrap=True)
