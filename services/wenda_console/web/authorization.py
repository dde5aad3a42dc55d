"""Routers that authorize each request before any of its body is read."""

from collections.abc import Awaitable, Callable, Coroutine
from hmac import compare_digest
from typing import Any, override

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.convertors import register_url_convertor
from starlette.types import Message

from wenda_console.auth.api_tokens import find_token_by_secret
from wenda_console.auth.bank_access import require_bank_access
from wenda_console.auth.sessions import find_session_user
from wenda_console.schema import Role
from wenda_console.web.error_handlers import HttpError
from wenda_console.web.request_context import RequestContext
from wenda_console.web.urls import NameConvertor
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.events import MAX_EVENT_BYTES
from wenda_runtime.i18n import LocalizedText

MAX_ANONYMOUS_BODY_BYTES = 2**14
EVENT_ENVELOPE_BYTES = 2**10
MAX_FORM_FIELDS = 20_000
MAX_FORM_FILES = 50

type Authorizer = Callable[[RequestContext], Awaitable[None]]

register_url_convertor("name", NameConvertor())


def create_public_router(*, requires_csrf_token: bool = True) -> APIRouter:
    """Return a router for pages that need no login."""
    return _create_router(None, requires_csrf_token=requires_csrf_token, include_in_schema=False)


def create_page_router(role: Role | None = None) -> APIRouter:
    """Return a router for users with `role`, or for all users. A `{bank}` in a path needs a grant."""

    async def authorize_user(context: RequestContext) -> None:
        await _authenticate_session(context)
        if role and not context.user.has_role(role):
            raise HttpError(403, LocalizedText("console.role_required"))
        await _authorize_bank(context, context.user.principal)

    return _create_router(authorize_user, requires_csrf_token=True, include_in_schema=False)


def create_api_router(prefix: str) -> APIRouter:
    """Return a router for API tokens. A `{bank}` in a path needs a grant."""

    async def authorize_token(context: RequestContext) -> None:
        await _authenticate_token(context)
        await _authorize_bank(context, context.token.principal)

    return _create_router(authorize_token, requires_csrf_token=False, prefix=prefix)


def create_reference_router() -> APIRouter:
    """Return a router for all users and all API tokens."""

    async def authorize_principal(context: RequestContext) -> None:
        has_token = "authorization" in context.request.headers
        await (_authenticate_token if has_token else _authenticate_session)(context)

    return _create_router(authorize_principal, requires_csrf_token=True, include_in_schema=False)


def _create_router(authorize: Authorizer | None, *, requires_csrf_token: bool, **options: Any) -> APIRouter:
    class AuthorizedRoute(APIRoute):
        @override
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle_request = super().get_route_handler()

            async def authorize_and_handle(request: Request) -> Response:
                context = request.state.context = RequestContext(request)
                _reject_nul_characters(request.url.path.replace("%00", "\0"), *request.query_params.values())
                if authorize:
                    await authorize(context)
                if request.method == "GET":
                    return await handle_request(request)
                max_bytes = _get_max_body_bytes(context) if authorize else MAX_ANONYMOUS_BODY_BYTES
                request = context.request = _limit_body_size(request, max_bytes)
                if not requires_csrf_token:
                    return await handle_request(request)
                async with request.form(max_fields=MAX_FORM_FIELDS, max_files=MAX_FORM_FILES) as form:
                    _verify_csrf_token(context, str(form.get("csrf")))
                    _reject_nul_characters(*(part for field in form.multi_items() for part in field))
                    return await handle_request(request)

            return authorize_and_handle

    return APIRouter(route_class=AuthorizedRoute, **options)


async def _authenticate_session(context: RequestContext) -> None:
    user = await context.run_query(find_session_user, context.session_secret)
    if not user:
        raise HttpError(401, LocalizedText("console.login_required"))
    context.user = user


async def _authenticate_token(context: RequestContext) -> None:
    scheme, _, secret = context.request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not (
        token := await context.run_query(find_token_by_secret, secret.strip())
    ):
        raise HttpError(401, LocalizedText("console.token_required"), {"WWW-Authenticate": "Bearer"})
    context.token = token


async def _authorize_bank(context: RequestContext, principal: str) -> None:
    if "bank" in context.request.path_params:
        await context.run_query(require_bank_access, principal, context.request.path_params["bank"])


def _verify_csrf_token(context: RequestContext, csrf_token: str) -> None:
    # Sec-Fetch-Site also rejects a sibling subdomain, which could set a session cookie of its own choice.
    is_same_origin = context.request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not (is_same_origin and compare_digest(csrf_token.encode(), context.csrf_token.encode())):
        raise HttpError(403, LocalizedText("console.csrf_failed"))


def _reject_nul_characters(*values: object) -> None:
    """Reject strings that PostgreSQL cannot store."""
    if any(isinstance(value, str) and "\0" in value for value in values):
        raise InvalidInputError("console.nul_character")


def _get_max_body_bytes(context: RequestContext) -> int:
    is_upload = context.request.headers.get("content-type", "").startswith("multipart/")
    return context.settings.max_upload_mib * 2**20 if is_upload else MAX_EVENT_BYTES - EVENT_ENVELOPE_BYTES


def _limit_body_size(request: Request, max_bytes: int) -> Request:
    """Return a request that raises an error as soon as its declared or received size exceeds `max_bytes`."""

    def validate_size(byte_count: int) -> None:
        if byte_count > max_bytes:
            raise HttpError(
                413, LocalizedText("console.request_too_large", max_mib=round(max_bytes / 2**20, 2))
            )

    validate_size(int(request.headers.get("content-length", 0)))
    received_bytes = 0

    async def receive_message() -> Message:
        nonlocal received_bytes
        message = await request.receive()
        received_bytes += len(message.get("body", b""))
        validate_size(received_bytes)
        return message

    return Request(request.scope, receive_message)
