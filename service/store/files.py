"""Datasets and models as files, in a folder or on S3. A file appears whole or not at all."""

import hashlib
import io
import os
import secrets
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import joblib
import pyarrow as pa

from service.errors import Conflict, Problem, Unavailable
from service.machine import try_writing
from service.settings import Settings
from service.store.storage import OWNER_FILE, UNREACHABLE, ExactReads, Storage
from service.tables.dataset import Dataset
from service.tables.profiling.profile import Profile

_FOLDERS = ("datasets", "models")
_UPLOAD_PARTS = {"chunksize": 8 * 2**20, "max_concurrency": 2}  # All that an upload to S3 holds in memory.
# joblib unpickles in pure Python, so several large files at once would starve the event loop of the GIL.
_large_load, _LARGE_BYTES = threading.Lock(), 2**21


def dataset_file(dataset_id: str) -> str:
    return f"datasets/{dataset_id}.parquet"


def model_files(model_id: str) -> tuple[str, str]:
    return f"models/{model_id}.joblib", f"models/{model_id}.details.joblib"


class DamagedFile(Problem):
    status = 503


class Files:
    def __init__(self, settings: Settings) -> None:
        self._storage = Storage(settings.storage_url or str(settings.data_dir))

    def _path(self, name: str) -> str:
        return f"{self._storage.root}/{name}"

    def write(self, name: str, content: Path | bytes) -> None:
        """Store some bytes or a local file, durably. The file may be moved."""
        if name != OWNER_FILE:
            self.owner()  # What is written to an unmounted folder vanishes when the real one is back.
        storage = self._storage
        if storage.is_local:
            storage.call(self._write_in_folder, content, Path(self._path(name)))
        elif isinstance(content, Path):
            storage.call(storage.system.put_file, str(content), self._path(name), **_UPLOAD_PARTS)
        else:
            storage.call(storage.system.pipe_file, self._path(name), content, **_UPLOAD_PARTS)

    def _write_in_folder(self, content: Path | bytes, target: Path) -> None:
        for folder in _FOLDERS:
            Path(self._path(folder)).mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f"{target.name}.{secrets.token_hex(4)}.partial")
        try:
            if isinstance(content, Path):
                shutil.move(content, partial)
            else:
                partial.write_bytes(content)
            _sync(partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        _sync(target.parent)

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return bytes(self._storage.call(self._storage.system.cat_file, self._path(name)))
        return None

    def owner(self) -> str:
        """Raises while the storage is away. An unmounted folder merely looks empty."""
        owner = self.read(OWNER_FILE)
        if owner is None:
            raise Unavailable(UNREACHABLE)
        return owner.decode(errors="replace").strip()

    def check(self) -> None:
        """Raises unless the storage is there and takes new files."""
        if self._storage.is_local:
            self.owner()
            for folder in _FOLDERS:
                self._storage.call(try_writing, Path(self._path(folder)))
        else:
            self.write("probe", b"")
            self.discard("probe")

    def exists(self, name: str) -> bool:
        return bool(self._storage.call(self._storage.system.exists, self._path(name)))

    def discard(self, *names: str) -> None:
        """Whatever cannot be removed now is an orphan, and is swept up later."""
        for name in names:
            with suppress(Unavailable, OSError):
                self._storage.call(self._storage.system.rm_file, self._path(name))

    def modified(self, folder: str) -> dict[str, float]:
        """When each file in a folder was last written, in seconds since 1970."""
        entries = []
        with suppress(FileNotFoundError):
            entries = self._storage.call(self._storage.system.ls, self._path(folder), detail=True)
        return {
            f"{folder}/{Path(entry['name']).name}": entry.get("mtime") or entry["LastModified"].timestamp()
            for entry in entries
            if entry["type"] == "file"
        }

    @contextmanager
    def datasets(self, profiles: Mapping[str, str]) -> Iterator[dict[str, Dataset]]:
        """By id, given their profiles as JSON. A failure to read them meanwhile is explained."""
        remote = None if self._storage.is_local else ExactReads(self._storage)
        try:
            yield {
                dataset_id: Dataset(Profile.model_validate_json(profile), self._path(dataset_file(dataset_id)), remote)
                for dataset_id, profile in profiles.items()
            }
        except (Problem, MemoryError):
            raise
        except Exception as error:
            self.owner()  # This raises if it is the storage that has failed.
            for dataset_id in profiles:
                if not self.exists(dataset_file(dataset_id)):
                    raise Conflict(f"Dataset {dataset_id} was deleted. Upload it again.") from None
            if isinstance(error, pa.ArrowInvalid) or (type(error) is OSError and error.errno is None):
                raise Conflict(f"The file of dataset {' or '.join(profiles)} is damaged. Upload it again.") from None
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
        with _large_load if len(content) > _LARGE_BYTES else nullcontext():
            return dict(joblib.load(io.BytesIO(content)))


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
