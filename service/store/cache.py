"""Loaded models, in bounded memory. Reading one needs neither the database nor storage."""

import threading
from functools import cached_property, lru_cache

import sqlalchemy as sa

from service.model.details import Details
from service.model.predictor import Predictor
from service.store import models, records, schema
from service.store.files import Files
from service.store.models import ModelFiles
from service.store.store import Store


class LoadedModel:
    def __init__(self, stored: ModelFiles, files: Files) -> None:
        self.stored, self._files = stored, files
        self.id = stored.id
        self.model = model = stored.model(files)
        self.predictor = lru_cache(maxsize=8)(lambda choice: Predictor(model, model.point(choice)))
        levels = sum(len(lookup.levels) for lookup in model.lookups.values())
        # Roughly, with room for the details and for what is derived on use.
        self.bytes = 3 * model.path.coefs.nbytes + 2000 * len(model.terms.column) + 500 * levels + 2**20

    @cached_property
    def details(self) -> Details:
        return self.stored.details(self._files)

    @property
    def has_details(self) -> bool:
        return "details" in vars(self)

    def __reduce__(self) -> tuple[type, tuple[ModelFiles, Files]]:
        """A helper process loads the model from storage, which spares this one the work of pickling it."""
        return LoadedModel, (self.stored, self._files)


class ModelCache:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._loaded: dict[str, LoadedModel] = {}  # By id, least recently used first.
        self._ids: dict[str, str] = {}  # By alias.
        self._lock = threading.Lock()
        self._changes = 0

    def peek(self, name: str) -> LoadedModel | None:
        with self._lock:
            loaded = self._loaded.pop(self._ids.get(name, name), None)
            if loaded:
                self._loaded[loaded.id] = loaded
            return loaded

    def get(self, name: str) -> LoadedModel:
        if loaded := self.peek(name):
            return loaded
        changes = self._changes
        row = models.fetch(self._store, name)
        stored = ModelFiles(row.id, row.model_checksum, row.details_checksum)
        loaded = self.peek(row.id) or LoadedModel(stored, self._store.files)
        with self._lock:
            if changes == self._changes:  # Otherwise what was just read may already be out of date.
                self._loaded[loaded.id] = loaded
                if name != loaded.id:
                    self._ids[name] = loaded.id
                excess = sum(each.bytes for each in self._loaded.values()) - self._store.settings.model_cache_bytes
                while excess > 0 and len(self._loaded) > 1:
                    excess -= self._loaded.pop(next(iter(self._loaded))).bytes
        return loaded

    def forget(self, name: str) -> None:
        with self._lock:
            self._changes += 1
            self._loaded.pop(name, None)
            self._ids.pop(name, None)

    def refresh(self) -> None:
        """Forget what other replicas have deleted or moved."""
        with self._lock:
            ids, aliases = list(self._loaded), dict(self._ids)
        if not ids and not aliases:
            return
        with self._store.transaction() as connection:
            existing = records.ids_among(connection, schema.models, ids)
            query = sa.select(schema.aliases.c.id, schema.aliases.c.model_id).where(schema.aliases.c.id.in_(aliases))
            current = set(map(tuple, connection.execute(query))) if aliases else set()
        for name in (set(ids) - existing) | {name for name, _ in aliases.items() - current}:
            self.forget(name)
