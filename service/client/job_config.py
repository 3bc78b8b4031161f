"""A job's request, from --config and the options that override it."""

import json
from pathlib import Path
from typing import Any

from service.client.failures import ExitCode, Failure


def job_config(source: str | None, overrides: dict[str, Any]) -> dict[str, Any]:
    config = _load(source) if source else {}
    if isinstance(config.get("cv"), int | str):  # Written out, so that --select can join it.
        config["cv"] = {"folds": config["cv"]}
    config = _merge(config, overrides)
    if config.keys().isdisjoint({"target", "like"}):
        raise Failure(ExitCode.USAGE, "Name the column to predict with --target.")
    return config


def labels_of(options: list[str] | None) -> dict[str, str]:
    if not all(":" in option for option in options or []):
        raise Failure(ExitCode.USAGE, "--label must be a key and a value, such as team:pricing.")
    return dict(option.split(":", 1) for option in options or [])


def _load(source: str) -> dict[str, Any]:
    try:
        config = json.loads(source if source.lstrip().startswith("{") else Path(source).read_bytes())
    except (OSError, ValueError) as error:
        raise Failure(ExitCode.USAGE, f"--config must be JSON, or a file of JSON: {error}") from None
    if not isinstance(config, dict):
        raise Failure(ExitCode.USAGE, '--config must be a JSON object, such as {"standardize": false}.')
    return config


def _merge(config: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """An option that was not given leaves the config as it is, even a null `cv`."""
    merged = dict(config)
    for key, value in overrides.items():
        if isinstance(value, dict):
            section = config.get(key)
            value = _merge(section if isinstance(section, dict) else {}, value)
        if value not in (None, {}, []):
            merged[key] = value
    return merged
