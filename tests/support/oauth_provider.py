"""A mock of an OAuth provider's endpoints, with the checks and errors of Microsoft's and Google's."""

from base64 import urlsafe_b64encode
from contextlib import asynccontextmanager
from hashlib import sha256
from secrets import token_hex
from socket import create_server

from starlette.applications import Starlette
from starlette.datastructures import URL
from starlette.responses import JSONResponse, RedirectResponse
from starlette.routing import Route

from wenda_runtime.process.asgi_server import serve_asgi

CLIENT_ID = "client-id"
CLIENT_SECRET = "client-secret"
ACCESS_TOKEN = "access-token"


class OAuthProvider:
    """Consents at once unless `is_denied`. Each refresh token works once, and is replaced."""

    def __init__(self):
        self.is_denied = False
        self.authorizations = {}  # The tenant and the parameters of each, by its code.
        self.refresh_token = None

    @asynccontextmanager
    async def listen(self):
        routes = [
            Route("/{tenant}/authorize", self._authorize),
            Route("/{tenant}/token", self._issue_token, methods=["POST"]),
        ]
        with create_server(("127.0.0.1", 0)) as listener:
            self.url = f"http://localhost:{listener.getsockname()[1]}"  # Another site than the console.
            async with serve_asgi(Starlette(routes=routes), listener, timeout_graceful_shutdown=1):
                yield self

    async def _authorize(self, request):
        query, code = dict(request.query_params), token_hex()
        self.authorizations[code] = query | request.path_params
        denial = {"error": "access_denied", "error_description": "AADSTS65004: User declined to consent."}
        result = denial if self.is_denied else {"code": code}
        return RedirectResponse(
            URL(query["redirect_uri"]).include_query_params(state=query["state"], **result)
        )

    async def _issue_token(self, request):
        form = dict(await request.form())
        if (form["client_id"], form.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            description = "AADSTS7000215: Invalid client secret provided.\r\nTrace ID: 1\r\nCorrelation ID: 2"
            return JSONResponse({"error": "invalid_client", "error_description": description}, 401)
        is_refresh = form["grant_type"] == "refresh_token"
        if not (form["refresh_token"] == self.refresh_token if is_refresh else self._is_valid_code(form)):
            error = {"error": "invalid_grant", "error_description": "Token has been expired or revoked."}
            return JSONResponse(error, 400)
        self.refresh_token = token_hex()
        return JSONResponse(
            {"access_token": ACCESS_TOKEN, "expires_in": 3599, "refresh_token": self.refresh_token}
        )

    def _is_valid_code(self, form):
        query = self.authorizations[form["code"]]
        challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).rstrip(b"=").decode()
        is_offline = "offline_access" in query["scope"].split() or query.get("access_type") == "offline"
        return is_offline and (challenge, form.get("scope"), form["redirect_uri"]) == (
            query["code_challenge"],
            query["scope"],
            query["redirect_uri"],
        )
