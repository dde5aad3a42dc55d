"""Parses an SMTP or IMAP URL into connection parameters and credentials."""

from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Self
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr

from wenda_runtime.errors import InvalidValueError

_DEFAULT_PORTS = {"smtp": 587, "smtps": 465, "imap": 143, "imaps": 993}


@dataclass(frozen=True)
class ServerAccount:
    host: str
    port: int
    implicit_tls: bool
    start_tls: bool
    user: str
    password: str = field(repr=False)
    folder: str  # IMAP only.

    @classmethod
    def from_url(
        cls, setting: str, protocol: str, url: SecretStr | None, password: SecretStr | None
    ) -> Self | None:
        """Parse `url`, or return `None` if it is unset. Errors name `setting` and never quote the URL."""
        if not url:
            return None
        invalid_url_error = InvalidValueError("mailbox.invalid_url", setting=setting, protocol=protocol)
        try:
            parts = urlsplit(url.get_secret_value())
            port = parts.port
        except ValueError:
            raise invalid_url_error from None  # The library's message could quote part of a password.
        if parts.scheme not in (protocol, f"{protocol}s") or not parts.hostname:
            raise invalid_url_error
        if parts.query not in ("", "tls=on", "tls=off"):
            raise InvalidValueError("mailbox.invalid_url_query", setting=setting)
        implicit_tls = parts.scheme != protocol
        needs_tls = parts.query == "tls=on" if parts.query else not _is_loopback(parts.hostname)
        return cls(
            host=parts.hostname,
            port=port or _DEFAULT_PORTS[parts.scheme],
            implicit_tls=implicit_tls,
            start_tls=needs_tls and not implicit_tls,
            user=unquote(parts.username or ""),
            password=password.get_secret_value() if password else unquote(parts.password or ""),
            folder=unquote(parts.path.strip("/")) or "INBOX",
        )

    @property
    def folder_key(self) -> str:
        """The stored key of the IMAP folder's cursor and lease."""
        return f"{self.user}@{self.host}/{self.folder}"

    @property
    def uses_oauth(self) -> bool:
        return bool(self.user and not self.password)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
