"""The settings that all services share. The `wenda` command loads them from `WENDA_*` variables."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    SecretStr,
    field_validator,
)

from wenda_runtime.errors import InvalidValueError

MIN_SECRET_KEY_LENGTH = 32

Port = Annotated[int, Field(ge=0, le=65535)]
CommaSeparated = BeforeValidator(
    lambda value: value.replace(",", " ").split() if isinstance(value, str) else value
)


class RuntimeSettings(BaseModel):
    data_dir: Path = Path("wenda-data")
    database_url: SecretStr | None = None
    secret_key: Annotated[SecretStr, Field(min_length=MIN_SECRET_KEY_LENGTH)] | None = None
    amqp_url: SecretStr | None = None
    amqp_namespace: str = Field("wenda", pattern=r"^[\w.-]{1,100}$")
    retry_delays: Annotated[tuple[NonNegativeFloat, ...], CommaSeparated] = (1, 5, 30, 120, 600)
    inbox_days: PositiveFloat = 30
    monitor_host: str = "127.0.0.1"
    monitor_port: Port | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("database_url")
    @classmethod
    def _validate_database_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("postgresql://", "postgres://")):
            raise InvalidValueError("runtime.database_url_scheme")
        return url

    @field_validator("amqp_url")
    @classmethod
    def _validate_amqp_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("amqp://", "amqps://")):
            raise InvalidValueError("runtime.amqp_url_scheme")
        return url

    def describe_database(self) -> str:
        """Return the kind of database, with the directory of a SQLite file. It contains no password."""
        return "PostgreSQL" if self.database_url else f"SQLite in {self.data_dir.resolve()}"

    def ensure_directory(self, name: str = "") -> Path:
        """Create and return the subdirectory `name` of the data directory, which only its owner can read."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if name:  # The data directory itself may be an existing one that others use too.
            (self.data_dir / name).mkdir(mode=0o700, exist_ok=True)
        return self.data_dir / name
