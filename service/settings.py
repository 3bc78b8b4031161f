"""Settings. Each is read from the environment as SHRINKAGE_<NAME>; docs/operating.md lists them."""

import base64
import ipaddress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from service.machine import half_of_memory


def _split(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


UrlPath = Annotated[str, Field(pattern=r"^(/[A-Za-z0-9._~-]+)*/?$"), AfterValidator(lambda path: path.rstrip("/"))]
AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
Keys = Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SHRINKAGE_", env_ignore_empty=True, hide_input_in_errors=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    root_path: UrlPath = ""
    data_dir: AbsolutePath = Path("shrinkage-data")
    workers: int = Field(2, ge=0)
    database_url: SecretStr | None = None
    storage_url: str | None = None
    api_keys: Keys = []
    predict_keys: Keys = []
    webhook_hosts: Annotated[list[str], NoDecode, BeforeValidator(_split)] = []
    webhook_secret: SecretStr | None = None
    max_upload_bytes: int = Field(16 * 2**30, gt=0)
    max_queued_jobs: int = Field(1000, gt=0)
    heavy_requests: int = Field(4, gt=0)
    max_queued_requests: int = Field(64, ge=0)
    max_request_memory_bytes: int = Field(default_factory=half_of_memory, gt=0)
    client_timeout_seconds: float = Field(30, gt=0)
    max_job_memory_bytes: int = Field(default_factory=half_of_memory, gt=0)
    model_cache_bytes: int = Field(512 * 2**20, gt=0)
    takeover_seconds: float = Field(15, gt=0)
    drain_seconds: float = Field(5, ge=0)
    cleanup_seconds: float = Field(3600, gt=0)
    retain_days: float | None = Field(None, gt=0, le=36_500)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("database_url")
    @classmethod
    def _postgres(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
            raise ValueError("must be postgresql://USER:PASSWORD@HOST/DATABASE, or unset for SQLite")
        return url

    @field_validator("webhook_secret")
    @classmethod
    def _signing_key(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret and len(base64.b64decode(secret.get_secret_value().removeprefix("whsec_"), validate=True)) < 24:
            raise ValueError("must be whsec_ followed by at least 24 bytes in base64")
        return secret


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
