"""Columns that are left out unless the caller names them."""

import re

from service.tables.distinct import EXACT_UP_TO
from service.tables.profile import Column, Profile

_ID_NAME = re.compile(
    r"(?i:^(p?id|uid|order|instant|index|idx|row|obs|no|nr|key|serial|record|#|unnamed: ?\d+)\.?$"
    r"|(^|[\W_])(id|uuid|identifier|번호)($|[\W_])|[\W_](no|key)\.?$"
    r"|^(row|record|serial|sample|order|case|obs)[\W_]?(id|n|no|num|number|index|names)$"
    r"|^(user|customer|client|item|product|account|patient|passenger)id$)|[a-z]I[dD]$"
)


def reason_to_drop(column: Column, profile: Profile) -> str | None:
    rows = profile.rows - column.missing
    if not rows:
        return "it is empty"
    if column.type == "categorical":
        is_id = rows >= 20 and column.distinct > rows / 2
        return f"with {column.distinct:,} different values in {rows:,} rows, it is an identifier" if is_id else None
    # The count of distinct values is an estimate on large tables.
    all_distinct = column.distinct >= (rows if rows < EXACT_UP_TO else 0.98 * rows)
    if column.type != "numeric" or not column.whole or not all_distinct or column.min is None or column.max is None:
        return None
    is_year = column.min >= 1800 and column.max <= 2100
    # Where no column has a name, only a row counter stands out.
    is_counter = profile.read.header is False and rows >= 20 and column.max - column.min == rows - 1
    is_unnamed = column.unnamed or is_counter or column.name.startswith("Unnamed:")
    is_id = not is_year if is_unnamed else bool(_ID_NAME.search(column.name))
    return "its whole numbers all differ, as an identifier's do" if is_id else None
