"""The fields of the mailbox form, and their conversion to a mailbox connection."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import quote

from pydantic import AfterValidator, BaseModel, Field

from wenda_console.web.form_fields import TrimmedText
from wenda_mail import api as mail
from wenda_runtime.errors import InvalidInputError, InvalidValueError

IMPLICIT_TLS_PORTS = (465, 993, 994)  # Other ports require STARTTLS, except on loopback.
_DOMAIN_NAME = re.compile(r"([\w-]{1,63}\.){0,20}[\w-]{1,63}\.?")
_SECURE_URL = re.compile(r"https://[\w.-]+(:\d{1,4})?/\S*|http://(localhost|127\.0\.0\.1)(:\d{1,5})?/\S*")


def _validate_host(text: str) -> str:
    if not _DOMAIN_NAME.fullmatch(text):
        raise InvalidValueError("mailbox.invalid_host")
    return text


def _validate_tenant(text: str) -> str:
    if text and not _DOMAIN_NAME.fullmatch(text):
        raise InvalidValueError("mailbox.invalid_tenant")
    return text


def _validate_oauth_url(text: str) -> str:
    if text and not _SECURE_URL.fullmatch(text):
        raise InvalidValueError("mailbox.insecure_oauth_url")
    return text


HostName = Annotated[TrimmedText, AfterValidator(_validate_host)]
PortNumber = Annotated[int, Field(ge=1, le=65535)]
OAuthUrl = Annotated[TrimmedText, AfterValidator(_validate_oauth_url)]


class MailboxForm(BaseModel):
    address: mail.Address
    send_to: mail.Address
    desk_name: TrimmedText = ""
    user: TrimmedText = ""
    password: str = ""
    imap_host: HostName
    imap_port: PortNumber
    smtp_host: HostName
    smtp_port: PortNumber
    smtp_login: Literal["same", "own", "none", "none_unencrypted"] = "same"
    smtp_user: TrimmedText = ""
    smtp_password: str = ""
    tenant: Annotated[TrimmedText, AfterValidator(_validate_tenant)] = ""
    authorization_url: OAuthUrl = ""
    token_url: OAuthUrl = ""
    scope: TrimmedText = ""
    client_id: TrimmedText = ""
    client_secret: TrimmedText = ""
    refresh_token: TrimmedText = ""

    @property
    def needs_consent(self) -> bool:
        return not (self.password or self.refresh_token)

    def insert_tenant(self, url: str) -> str:
        """Return `url` with its tenant. Microsoft accepts an organization's domain in place of its id."""
        return url.replace("{tenant}", self.tenant or self.address.rpartition("@")[2])

    def to_connection_fields(self) -> dict[str, Any]:
        """Return the fields of a `MailboxConnection`. The refresh token is empty if `needs_consent`."""
        imap_url = _build_server_url("imap", self.user or self.address, self.imap_host, self.imap_port)
        identity = {"address": self.address, "desk_name": self.desk_name}
        return identity | {"imap_url": imap_url} | self._get_credentials() | self._get_relay_fields()

    def _get_credentials(self) -> dict[str, str | None]:
        """Return the settings for password authentication if there is a password, or else for OAuth."""
        if self.password:
            return {"imap_password": self.password}
        if not self.client_id:
            raise InvalidInputError("console.mailbox_credentials_missing")
        if not self.token_url or (self.needs_consent and not (self.authorization_url and self.scope)):
            raise InvalidInputError("mailbox.oauth_fields_missing")
        return {
            "oauth_token_url": self.insert_tenant(self.token_url),
            "oauth_client_id": self.client_id,
            "oauth_client_secret": self.client_secret or None,
            "oauth_refresh_token": self.refresh_token,
            "oauth_scope": self.scope or None,
        }

    def _get_relay_fields(self) -> dict[str, str | None]:
        logins = {
            "same": (self.user or self.address, self.password),
            "own": (self.smtp_user, self.smtp_password),
        }
        user, password = logins.get(self.smtp_login, ("", ""))
        if self.smtp_login == "own" and not (user and password):
            raise InvalidInputError("mailbox.relay_login_missing")
        query = "?tls=off" if self.smtp_login == "none_unencrypted" else ""
        url = _build_server_url("smtp", user, self.smtp_host, self.smtp_port)
        return {"relay_url": url + query, "relay_password": password or None}


def _build_server_url(protocol: str, user: str, host: str, port: int) -> str:
    scheme = f"{protocol}s" if port in IMPLICIT_TLS_PORTS else protocol
    user_info = f"{quote(user, safe='')}@" if user else ""
    return f"{scheme}://{user_info}{host}:{port}"
