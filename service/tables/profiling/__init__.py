"""A table's cells to a `Profile`: each column's type, and how it is to be read."""
