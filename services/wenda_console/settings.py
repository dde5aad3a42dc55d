"""The console's listening address, trusted proxies and limits."""

from typing import Annotated

from pydantic import PositiveFloat, PositiveInt

from wenda_runtime.settings import CommaSeparated, Port, RuntimeSettings


class ConsoleSettings(RuntimeSettings):
    console_host: str = "127.0.0.1"
    console_port: Port = 8000
    # The proxies whose X-Forwarded-For and X-Forwarded-Proto headers are trusted.
    console_proxies: Annotated[tuple[str, ...], CommaSeparated] = ("127.0.0.1", "::1")
    login_days: PositiveFloat = 14
    max_upload_mib: PositiveInt = 64
