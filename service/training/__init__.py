"""A table and a config to a model: rows, splits, terms, validation and choice."""
