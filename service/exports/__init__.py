"""Models in forms that predict without this service."""
