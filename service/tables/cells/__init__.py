"""Cells to numbers, dates and levels. Training and prediction read a cell by this same code."""
