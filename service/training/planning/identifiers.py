"""Columns that are left out unless the caller names them."""

import re

from service.tables.profiling.profile import Column, Profile

_ID_NAME = re.compile(
    r"(?i:^(p?id|g?uid|order|instant|index|idx|row|obs|no|nr|key|serial|record|seq|case|sample|#|№|n°|序号|编号|番号|номер)\.?$"
    r"|(^|[\W_])(id|uuid|identifier|번호)($|[\W_])|[\W_](no|nr|key)\.?$"
    r"|^(row|record|serial|sample|order|case|obs|observation|line|seq|sequence|entry|s[lr]?)"
    r"[\W_]?(id|no|nr|num|number|idx|index|names?)$|^(row|record|serial|sample|order|case|obs)[\W_]?n$"
    r"|^(user|customer|client|item|product|account|patient|passenger|subject|object|employee|student)id$)|[a-z]I[dD]$"
)
# What pandas and R's readr call an index that had no name.
_INDEX_NAME = re.compile(r"Unnamed:.*|__index_level_\d+__|level_0|\.\.\.1")
_ROWS_TO_JUDGE = 20
_NEARLY_ALL = 0.8


def reason_to_drop(column: Column, profile: Profile) -> str | None:
    rows = profile.rows - column.missing
    if not rows:
        return "it is empty"
    if column.type == "categorical":
        is_id = rows >= _ROWS_TO_JUDGE and column.distinct > rows / 2
    else:
        is_id = column.type == "numeric" and column.whole and _numbers_rows(column, profile, rows)
    return f"with {column.distinct:,} different values in {rows:,} rows, it is an identifier" if is_id else None


def _numbers_rows(column: Column, profile: Profile, rows: int) -> bool:
    """Whether a column of whole numbers labels the rows. A few may repeat, as duplicated rows do."""
    low, high = column.min or 0, column.max or 0
    is_year = low >= 1800 and high <= 2100
    if column.unnamed or _INDEX_NAME.fullmatch(column.name):
        return not is_year and column.distinct >= rows / 4  # Tables that were stacked repeat their index.
    if column.distinct < _NEARLY_ALL * rows:
        return False
    if _ID_NAME.search(column.name):
        return True
    # Under a name that says nothing, only a row counter stands out.
    is_nameless = profile.read.header is False or _is_named_by_a_reader(column, profile)
    counts_on = column.distinct >= 0.98 * (high - low + 1)  # On large tables `distinct` is an estimate.
    is_counter = counts_on and (column.distinct == rows or low in (0, 1))
    return is_nameless and rows >= _ROWS_TO_JUDGE and is_counter and not is_year


def _is_named_by_a_reader(column: Column, profile: Profile) -> bool:
    """R, data.table and Spark make up such names for a first column without one. Beside Y, X is a variable."""
    if column.position > 1 or not re.fullmatch(r"X(\.?1)?|V1|_c0", column.name):
        return False
    names = {other.name for other in profile.columns}
    return len(names) > 2 and names.isdisjoint({"Y", "X2", "V2"})
