"""Obtains XOAUTH2 access tokens from a refresh token (RFC 6749, section 6)."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from time import monotonic

import httpx
from pydantic import BaseModel, ValidationError
from sqlalchemy import delete

from wenda_mail.schema import RenewedTokenRow
from wenda_mail.settings import MailSettings
from wenda_runtime.db.database import Database
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import LocalizedError, format_error

EXPIRY_MARGIN_SECONDS = 120
TIMEOUT_SECONDS = 30
MAX_ERROR_CHARACTERS = 400


class TokenRefreshError(LocalizedError):
    """The provider returned no access token."""


class TokenResponse(BaseModel):
    """A token endpoint's response, successful or not (RFC 6749, sections 5.1 and 5.2)."""

    access_token: str = ""
    expires_in: float = 3600
    refresh_token: str | None = None
    error: str = ""
    error_description: str = ""


def format_oauth_error(code: str, description: str) -> str:
    """Return a provider's error on one line. Microsoft appends ids for its support to the description."""
    summary = " ".join(description.partition("Trace ID:")[0].split())
    return ": ".join(filter(None, (code, summary)))[:MAX_ERROR_CHARACTERS]


async def request_token(token_url: str, form: Mapping[str, str | None]) -> TokenResponse:
    """Post the fields of `form` that have a value. The response has an `access_token` or an `error`."""
    try:
        async with httpx.AsyncClient(timeout=TIMEOUT_SECONDS) as client:
            response = await client.post(
                token_url, data={name: value for name, value in form.items() if value}
            )
    except httpx.HTTPError as error:
        raise TokenRefreshError("mailbox.token_unavailable", cause=format_error(error)) from error
    with suppress(ValidationError):  # Its text would quote the response, which may contain a token.
        token_response = TokenResponse.model_validate_json(response.content)
        if token_response.access_token or token_response.error:
            return token_response
    raise TokenRefreshError("mailbox.token_unavailable", cause=f"HTTP {response.status_code}")


async def delete_renewed_token(uow: UnitOfWork, configured_token: str) -> None:
    await uow.execute_statement(
        delete(RenewedTokenRow).filter_by(configured_digest=_hash_token(configured_token))
    )


class AccessTokenProvider:
    """Caches one access token, which IMAP and SMTP share."""

    def __init__(self, settings: MailSettings, database: Database) -> None:
        self._settings = settings
        self._database = database
        self._lock = asyncio.Lock()
        self._access_token = ""
        self._expires_at = 0.0  # On the monotonic clock.

    async def get_token(self) -> str:
        """Return the access token, refreshing it first if it has expired."""
        async with self._lock:
            if monotonic() >= self._expires_at:
                await self._refresh_access_token()
            return self._access_token

    def invalidate_token(self) -> None:
        """Force a refresh on the next use. A token that a server rejects may have been revoked early."""
        self._expires_at = 0.0

    async def _refresh_access_token(self) -> None:
        settings, cipher = self._settings, self._database.cipher
        configured_token = (
            settings.oauth_refresh_token.get_secret_value() if settings.oauth_refresh_token else ""
        )
        digest = _hash_token(configured_token)
        async with self._database.read() as session:
            renewed_row = await session.get(RenewedTokenRow, digest)
        client_secret = settings.oauth_client_secret
        form = {
            "grant_type": "refresh_token",
            "refresh_token": (renewed_row and cipher.decrypt(renewed_row.token)) or configured_token,
            "client_id": settings.oauth_client_id,
            "client_secret": client_secret.get_secret_value() if client_secret else None,
            "scope": settings.oauth_scope,
        }
        response = await request_token(str(settings.oauth_token_url), form)
        if not response.access_token:
            cause = format_oauth_error(response.error, response.error_description)
            raise TokenRefreshError("mailbox.token_refused", cause=cause)
        self._access_token = response.access_token
        self._expires_at = monotonic() + response.expires_in - EXPIRY_MARGIN_SECONDS
        if response.refresh_token:  # Microsoft rotates it on every use, and old ones expire.
            row = RenewedTokenRow(configured_digest=digest, token=cipher.encrypt(response.refresh_token))
            async with self._database.write() as uow:
                await uow.acquire_locks("oauth token")
                await uow.merge(row)


def _hash_token(token: str) -> str:
    return sha256(token.encode()).hexdigest()
