"""Obtains a refresh token with the authorization code flow and PKCE (RFC 6749, section 4.1; RFC 7636)."""

from base64 import urlsafe_b64encode
from hashlib import sha256
from secrets import token_urlsafe
from typing import Any

import httpx
from pydantic import BaseModel, Field

from wenda_mail.mailbox_config.repository import MailboxConnection
from wenda_mail.transport.oauth import TokenRefreshError, format_oauth_error, request_token
from wenda_runtime.errors import InvalidInputError


class ConsentRequest(BaseModel):
    """The state of one flow, which the caller must keep secret until the provider redirects back."""

    connection_fields: dict[str, Any]  # Those of a `MailboxConnection`, without its refresh token.
    redirect_uri: str
    state: str = Field(default_factory=token_urlsafe)
    code_verifier: str = Field(default_factory=token_urlsafe)

    def build_url(self, authorization_url: str) -> str:
        """Return the URL of the provider's consent page. `authorization_url` may have its own parameters."""
        challenge = urlsafe_b64encode(sha256(self.code_verifier.encode()).digest()).rstrip(b"=")
        parameters = {
            "response_type": "code",
            "client_id": self.connection_fields["oauth_client_id"],
            "scope": self.connection_fields["oauth_scope"],
            "redirect_uri": self.redirect_uri,
            "state": self.state,
            "code_challenge": challenge.decode(),
            "code_challenge_method": "S256",
        }
        return str(httpx.URL(authorization_url).copy_merge_params(parameters))

    async def complete(self, code: str, error: str, error_description: str) -> MailboxConnection:
        """Exchange the `code` of the provider's redirect for a refresh token, or raise its `error`."""
        if error or not code:
            raise _build_refusal(error, error_description)
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "code_verifier": self.code_verifier,
            "redirect_uri": self.redirect_uri,
            "client_id": self.connection_fields["oauth_client_id"],
            "client_secret": self.connection_fields["oauth_client_secret"],
            "scope": self.connection_fields["oauth_scope"],  # Microsoft may require it (AADSTS28003).
        }
        try:
            response = await request_token(self.connection_fields["oauth_token_url"], form)
        except TokenRefreshError as request_error:
            raise InvalidInputError(request_error.message) from request_error
        if not response.access_token:
            raise _build_refusal(response.error, response.error_description)
        if not response.refresh_token:
            raise InvalidInputError("mailbox.no_refresh_token")
        return MailboxConnection(**self.connection_fields | {"oauth_refresh_token": response.refresh_token})


def _build_refusal(error: str, description: str) -> InvalidInputError:
    return InvalidInputError("mailbox.consent_refused", cause=format_oauth_error(error, description))
