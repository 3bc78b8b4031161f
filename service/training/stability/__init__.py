"""Stability selection: how often each column is among the first that the lasso picks, on halves of the rows."""
