"""Loaded models, in bounded memory. Using one needs neither the database nor storage, in any process."""

import pickle
import secrets
import threading
import weakref
from concurrent.futures import Future
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from service.errors import NotFound
from service.model.details import Details
from service.model.model import Model
from service.model.predictor import Predictor
from service.model.stored import model_from_plain, to_plain
from service.probe import in_thread
from service.store import models, records, sql
from service.store.files import DamagedFile, Files
from service.store.models import ModelFiles
from service.store.store import Store

_FEW_ENTRIES = 10_000  # Up to so many terms and levels, a predictor is made within a few milliseconds.


class LoadedModel:
    def __init__(
        self, stored: ModelFiles, files: Files, scratch: Path, document: str, model: Model, details: Details | None
    ) -> None:
        self.id, self.document, self.model = stored.id, document, model
        self._stored, self._files, self._details = stored, files, details
        self.predictor = lru_cache(maxsize=8)(lambda choice: Predictor(model, model.point(choice)))
        terms, levels = len(model.terms.column), sum(len(lookup.levels) for lookup in model.lookups.values())
        self.entries = terms + levels
        self.is_large = self.entries > _FEW_ENTRIES
        # Roughly, with room for the details and for what is derived on use.
        self.bytes = 3 * model.path.coefs.nbytes + 2000 * terms + 300 * levels + 2**20
        self._copy = scratch / f"{self.id}.{secrets.token_hex(4)}.pickle"
        self._has_copy, self._copying = False, threading.Lock()

    @property
    def details(self) -> Details:
        if self._details is None:  # Their file was damaged, and may have been restored since.
            self._details = self._stored.details(self._files)
        return self._details

    @property
    def has_details(self) -> bool:
        return self._details is not None

    def __reduce__(self) -> tuple[Any, ...]:
        """A helper process reads the model from a local copy, which lasts as long as this object."""
        with self._copying:
            if not self._has_copy:
                weakref.finalize(self, self._copy.unlink, missing_ok=True)
                with self._copy.open("wb") as file:
                    pickle.dump((self._stored, self._files, self.document, to_plain(self.model), self._details), file)
                self._has_copy = True
        return _from_copy, (self._copy,)


@lru_cache(maxsize=1)
def _from_copy(copy: Path) -> LoadedModel:
    with copy.open("rb") as file:
        stored, files, document, plain, details = pickle.load(file)
    return LoadedModel(stored, files, copy.parent, document, model_from_plain(plain), details)


class ModelCache:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._loaded: dict[str, LoadedModel] = {}  # By id, least recently used first.
        self._loading: dict[str, Future[LoadedModel]] = {}  # By id.
        self._ids: dict[str, str] = {}  # By alias.
        self._lock = threading.Lock()
        self._changes = 0
        self._large_turn = threading.Lock()

    def peek(self, name: str) -> LoadedModel | None:
        with self._lock:
            loaded = self._loaded.pop(self._ids.get(name, name), None)
            if loaded:
                self._loaded[loaded.id] = loaded
            return loaded

    def get(self, name: str) -> LoadedModel:
        """Blocks while the model loads. Requests that come meanwhile share that load."""
        while not (loaded := self.peek(name)):
            changes = self._changes
            row = models.fetch(self._store, name)
            try:
                loaded = self._shared_load(row)
            except NotFound:
                continue  # It was deleted just now, so an alias has moved on to another.
            with self._lock:
                if name != loaded.id and changes == self._changes:  # Otherwise the alias may have moved meanwhile.
                    self._ids[name] = loaded.id
            break
        return loaded

    def _shared_load(self, row: sa.Row) -> LoadedModel:
        with self._lock:
            if loaded := self._loaded.get(row.id):
                return loaded
            load = self._loading[row.id] = self._loading.get(row.id) or in_thread(lambda: self._load(row))
        self._end_load(row.id, load, None if load.exception() else load.result())
        return load.result()

    def _load(self, row: sa.Row) -> LoadedModel:
        stored, files = ModelFiles.of(row), self._store.files
        model = details = None
        try:
            model = stored.model(files)
            details = stored.details(files)
        except DamagedFile:
            self._store.fetch(sql.models, row.id)  # A deleted model's files are not damaged: this raises NotFound.
            if model is None:
                raise
        loaded = LoadedModel(stored, files, self._store.scratch.path, row.document, model, details)
        # Index its levels here, once. Large models take turns, since each takes the GIL from the event loop.
        with self._large_turn if loaded.is_large else nullcontext():
            loaded.predictor(None).for_columns(tuple(column.name for column in model.columns))
        return loaded

    def _end_load(self, model_id: str, load: Future[LoadedModel], loaded: LoadedModel | None) -> None:
        evicted = []  # Freed after the lock is released, since `peek` takes it on the event loop.
        with self._lock:
            if self._loading.get(model_id) is not load:
                return  # Another request that shared the load was first, or the model was forgotten meanwhile.
            del self._loading[model_id]
            if loaded:
                self._loaded[model_id] = loaded
            excess = sum(each.bytes for each in self._loaded.values()) - self._store.settings.model_cache_bytes
            while excess > 0 and len(self._loaded) > 1:
                evicted.append(self._loaded.pop(next(iter(self._loaded))))
                excess -= evicted[-1].bytes

    def forget(self, name: str) -> None:
        with self._lock:
            self._changes += 1
            self._loaded.pop(name, None)
            self._loading.pop(name, None)
            self._ids.pop(name, None)

    def refresh(self) -> None:
        """Forget what other replicas have deleted or moved."""
        with self._lock:
            ids, aliases = list(self._loaded), dict(self._ids)
        if not ids and not aliases:
            return
        with self._store.transaction() as connection:
            existing = records.ids_among(connection, sql.models, ids)
            query = sa.select(sql.aliases.c.id, sql.aliases.c.model_id).where(sql.aliases.c.id.in_(aliases))
            current = set(map(tuple, connection.execute(query))) if aliases else set()
        for name in (set(ids) - existing) | {name for name, _ in aliases.items() - current}:
            self.forget(name)
