"""A config and a dataset's profile to a checked plan. Nothing here reads rows or loads a solver."""
