"""Bytes to a `Table`: named columns of cells, in batches."""
