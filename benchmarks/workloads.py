"""The six simulated tables that fitting is timed on."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from service.tables.dataset import Dataset, write_dataset
from service.tables.options import ReadOptions
from service.tables.table import Table, batch_rows
from tests.fitting.targets import draw


@dataclass(frozen=True)
class Workload:
    rows: int
    numeric: int
    correlation: float = 0.0
    levels: tuple[int, ...] = ()
    span: float = 1e-3
    target_ratio: float = 0


WORKLOADS = {
    "small": Workload(300, 20, 0.7, target_ratio=3),
    "housing": Workload(40_000, 5, 0.3, (3, 9, 8, 34), target_ratio=20),
    "tall": Workload(500_000, 100, 0.5, target_ratio=50),
    "levels": Workload(200_000, 10, 0.3, (10, 40, 150, 800), target_ratio=20),
    "square": Workload(5_000, 1_000, 0.5, target_ratio=5),
    "wide": Workload(200, 10_000, 0.3, span=1e-2, target_ratio=3),
}


def simulate(workload: Workload, seed: int = 0, family: str = "gaussian") -> pa.Table:
    """Equicorrelated Gaussians, levels whose frequency falls as rank^-0.7, and a target of variance 1."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((workload.numeric, workload.rows))
    x *= np.sqrt(1 - workload.correlation)
    x += np.sqrt(workload.correlation) * rng.standard_normal(workload.rows)
    signal = rng.standard_normal(min(workload.numeric, 20)) @ x[:20]
    columns = {f"x{place}": pa.array(values) for place, values in enumerate(x)}
    for place, count in enumerate(workload.levels):
        shares = np.arange(1, count + 1) ** -0.7
        codes = rng.choice(count, workload.rows, p=shares / shares.sum()).astype(np.int32)
        signal += rng.standard_normal(count)[codes]
        columns[f"c{place}"] = pa.DictionaryArray.from_arrays(codes, [f"level{code}" for code in range(count)])
    y = signal + 0.5 * signal.std() * rng.standard_normal(workload.rows)
    if family != "gaussian":
        strength = 2 if family == "binomial" else 0.7
        return pa.table(columns | {"y": 1.0 * draw(rng, family, strength * (signal - signal.mean()) / signal.std())})
    return pa.table(columns | {"y": (y - y.mean()) / y.std()})


def encode(table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """The one-hot matrix, column-major with levels in sorted order, and the target."""
    terms = []
    for cells in table.drop_columns("y").columns:
        cells = cells.chunk(0)
        if pa.types.is_dictionary(cells.type):
            codes = cells.indices.to_numpy()
            terms += [codes == code for code in np.argsort(cells.dictionary.to_pylist())]
        else:
            terms.append(cells.to_numpy())
    return np.array(terms, float).T, table["y"].to_numpy()


class DatasetInMemory(Dataset):
    """A dataset whose columns are already in memory, as the peers' are."""

    def __init__(self, table: pa.Table):
        self._columns = [column.chunk(0) for column in table.columns]
        with tempfile.TemporaryDirectory() as folder:
            source = Table(table.column_names, lambda: iter([self._columns]), {})
            self.profile = write_dataset(source, ReadOptions(), Path(folder) / "table.parquet")

    def batches(self, columns):
        step = batch_rows(len(columns))
        whole = [self._columns[column.position] for column in columns]
        for start in range(0, self.profile.rows, step):
            yield [cells.slice(start, step) for cells in whole] if step < self.profile.rows else whole
