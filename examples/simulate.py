"""Write the example tables: simulated house sales, with gaps and a column of pure noise, and insurance policies."""

from pathlib import Path

import numpy as np
import pandas as pd

DISTRICTS = {"Harbour": 140_000, "Old Town": 80_000, "Hillside": 30_000, "Riverside": 0, "Airport": -60_000}
TYPES = {"house": 70_000, "townhouse": 25_000, "flat": 0}

rng = np.random.default_rng(7)


def house_sales(count, first_id):
    rooms = rng.integers(1, 7, count)
    houses = pd.DataFrame(
        {
            "id": np.arange(first_id, first_id + count),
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
    return houses


houses = house_sales(305, first_id=1)
houses.loc[rng.choice(300, 12, replace=False), "age"] = np.nan

folder = Path(__file__).parent
houses[:300].to_csv(folder / "houses.csv", index=False, float_format="%g")
houses[300:].drop(columns="price").to_csv(folder / "new_houses.csv", index=False, float_format="%g")

count = 1500
policies = pd.DataFrame(
    {
        "age": rng.integers(18, 85, count),
        "power": rng.gamma(9, 12, count).round(),
        "region": rng.choice(["city", "suburb", "country"], count),
        "years": rng.uniform(0.2, 4, count).round(1),
    }
)
risk = (
    -1.9
    + 1.2 * (policies.age < 26)
    + 0.006 * policies.power
    + policies.region.map({"city": 0.5, "suburb": 0.2}).fillna(0)
)
policies["claims"] = rng.poisson(policies.years * np.exp(risk))
policies["cost"] = rng.gamma(2 * policies.claims, 600).round()
loyalty = -1.5 + 0.05 * policies.age - 0.8 * (policies.region == "city") + 0.3 * policies.years
policies["renewed"] = np.where(rng.random(count) < 1 / (1 + np.exp(-loyalty)), "yes", "no")
policies.to_csv(folder / "policies.csv", index=False, float_format="%g")

# A later month, in which only the newer houses sold, and the harbour has become much dearer.
later = house_sales(700, first_id=1001).query("age < 50").head(300)
later = later.assign(price=later.price + 250_000 * (later.district == "Harbour"))
later.to_csv(folder / "next_month.csv", index=False, float_format="%.10g")
