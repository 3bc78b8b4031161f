"""Write houses.csv and new_houses.csv: simulated sales, with gaps, levels and a column of pure noise."""

from pathlib import Path

import numpy as np
import pandas as pd

DISTRICTS = {"Harbour": 140_000, "Old Town": 80_000, "Hillside": 30_000, "Riverside": 0, "Airport": -60_000}
TYPES = {"house": 70_000, "townhouse": 25_000, "flat": 0}

rng = np.random.default_rng(7)
count = 305
rooms = rng.integers(1, 7, count)
houses = pd.DataFrame(
    {
        "id": np.arange(1, count + 1),
        "rooms": rooms,
        "area": (30 + 22 * rooms + rng.normal(0, 14, count)).round(),
        "age": rng.integers(0, 90, count).astype(float),
        "distance": rng.gamma(3, 3, count).round(1),
        "door_number": rng.integers(1, 200, count),
        "district": rng.choice(list(DISTRICTS), count),
        "type": rng.choice(list(TYPES), count),
    }
)
price = 180_000 + 12_000 * rooms + 2_100 * houses.area - 600 * houses.age - 7_000 * houses.distance
price += houses.district.map(DISTRICTS) + houses.type.map(TYPES) + rng.normal(0, 45_000, count)
houses["price"] = price.round(-3)
houses.loc[rng.choice(300, 12, replace=False), "age"] = np.nan

folder = Path(__file__).parent
houses[:300].to_csv(folder / "houses.csv", index=False, float_format="%g")
houses[300:].drop(columns="price").to_csv(folder / "new_houses.csv", index=False, float_format="%g")
