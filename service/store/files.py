"""Datasets and models as files, in a folder or on S3. A file appears whole or not at all."""

import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import fsspec
import joblib
import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem

from service.errors import Conflict, Problem, Unavailable
from service.settings import Settings
from service.tables.dataset import Dataset
from service.tables.profile import Profile

OWNER_FILE = "owner"  # Names the installation that the files belong to. Every storage in use has one.
_UNREACHABLE = "The server cannot reach its storage. Try again shortly."


def dataset_file(dataset_id: str) -> str:
    return f"datasets/{dataset_id}.parquet"


def model_files(model_id: str) -> tuple[str, str]:
    return f"models/{model_id}.joblib", f"models/{model_id}.details.joblib"


class DamagedFile(Problem):
    status = 503


class Files:
    def __init__(self, settings: Settings) -> None:
        url = settings.storage_url or str(settings.data_dir)
        self._system, self._root = fsspec.url_to_fs(url, use_listings_cache=False)
        self._is_local = isinstance(self._system, LocalFileSystem)

    def put(self, source: Path, name: str) -> None:
        """Move a local file into storage, durably."""
        if name != OWNER_FILE:
            self.owner()  # What is written to an unmounted folder vanishes when the real one is back.
        if not self._is_local:
            with self._reachable():
                self._system.put_file(str(source), f"{self._root}/{name}")
            return
        target = Path(self._root, name)
        for folder in ("datasets", "models"):
            Path(self._root, folder).mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f"{target.name}.{source.name}.partial")
        try:
            shutil.move(source, partial)
            _sync(partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        _sync(target.parent)

    def write(self, name: str, content: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, Path(folder).name)
            source.write_bytes(content)
            self.put(source, name)

    def read(self, name: str) -> bytes | None:
        with self._reachable(), suppress(FileNotFoundError):
            return bytes(self._system.cat_file(f"{self._root}/{name}"))
        return None

    def owner(self) -> str:
        """Raises while the storage is away. An unmounted folder merely looks empty."""
        owner = self.read(OWNER_FILE)
        if owner is None:
            raise Unavailable(_UNREACHABLE)
        return owner.decode(errors="replace").strip()

    def exists(self, name: str) -> bool:
        with self._reachable():
            return bool(self._system.exists(f"{self._root}/{name}"))

    def discard(self, *names: str) -> None:
        """Whatever cannot be removed now is an orphan, and is swept up later."""
        for name in names:
            with suppress(Unavailable, OSError), self._reachable():
                self._system.rm_file(f"{self._root}/{name}")

    def modified(self, folder: str) -> dict[str, float]:
        """When each file in a folder was last written, in seconds since 1970."""
        entries = []
        with self._reachable(), suppress(FileNotFoundError):
            entries = self._system.ls(f"{self._root}/{folder}", detail=True)
        return {
            f"{folder}/{Path(entry['name']).name}": entry.get("mtime") or entry["LastModified"].timestamp()
            for entry in entries
            if entry["type"] == "file"
        }

    @contextmanager
    def dataset(self, dataset_id: str, profile: Profile) -> Iterator[Dataset]:
        name = dataset_file(dataset_id)
        try:
            yield Dataset(profile, f"{self._root}/{name}", None if self._is_local else self._system)
        except (Problem, MemoryError):
            raise
        except Exception as error:
            self.owner()  # This raises if it is the storage that has failed.
            if not self.exists(name):
                raise Conflict(f"Dataset {dataset_id} was deleted. Upload it again.") from None
            if isinstance(error, pa.ArrowInvalid) or (type(error) is OSError and error.errno is None):
                raise Conflict(f"The file of dataset {dataset_id} is damaged. Upload it again.") from None
            raise

    def dump(self, name: str, data: dict[str, Any]) -> str:
        """Store plain data with joblib. Returns its checksum."""
        buffer = io.BytesIO()
        joblib.dump(data, buffer)
        self.write(name, buffer.getvalue())
        return hashlib.sha256(buffer.getbuffer()).hexdigest()

    def load(self, name: str, checksum: str) -> dict[str, Any]:
        """Nothing is unpickled unless it is, to the byte, what this service stored."""
        content = self.read(name)
        if content is None or hashlib.sha256(content).hexdigest() != checksum:
            self.owner()
            raise DamagedFile(
                f"The stored file {name} is {'missing' if content is None else 'damaged'}. "
                "Restore it from a backup, or delete the model and train it again."
            )
        return dict(joblib.load(io.BytesIO(content)))

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._is_local:
                raise
            # Each remote file system raises its own client's errors.
            raise Unavailable(_UNREACHABLE) from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
