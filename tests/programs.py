"""Programs that tests drive, and that pip does not install with the project."""

import os

import pytest


def required(path, name):
    """Skips the test without the program, except in CI, which must have them all."""
    if not path:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return path
