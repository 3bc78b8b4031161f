"""Arrays to coefficient paths."""
