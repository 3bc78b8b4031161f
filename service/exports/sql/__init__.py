"""A model at one lambda as one SELECT."""
