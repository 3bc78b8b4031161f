"""Shrinkage: a REST service for penalized linear regression."""
