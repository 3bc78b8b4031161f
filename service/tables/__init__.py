"""Bytes or JSON to typed columns."""
