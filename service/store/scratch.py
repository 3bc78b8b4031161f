"""A private folder for each running process. Its lock shows at once when the process has died."""

import shutil
from pathlib import Path

from filelock import FileLock, Timeout

from service.store.records import new_id


class Scratch:
    def __init__(self, data_dir: Path) -> None:
        self.id = new_id("run")
        self._root = data_dir / "scratch"
        self._root.mkdir(parents=True, exist_ok=True)
        self._lock = self._lock_of(self.id)
        self._lock.acquire()  # Before the folder exists, so that nobody takes it for abandoned.
        self.path = self._root / self.id
        self.path.mkdir()

    def _lock_of(self, owner: str) -> FileLock:
        return FileLock(self._root / f"{owner}.lock", thread_local=False, blocking=False)

    def reap(self) -> list[str]:
        """Remove what dead processes left, and return their ids."""
        dead = []
        for folder in self._root.iterdir():
            if folder.is_dir() and folder != self.path:
                try:
                    with self._lock_of(folder.name):
                        self._remove(folder)
                except Timeout:
                    continue
                dead.append(folder.name)
        return dead

    def close(self) -> None:
        self._remove(self.path)

    def _remove(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.with_suffix(".lock").unlink(missing_ok=True)
