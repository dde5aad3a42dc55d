"""The state of one HTTP request, with the operations that routes need to respond to it."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, tzinfo
from functools import cached_property
from typing import Annotated, Concatenate
from urllib.parse import quote, unquote
from zoneinfo import ZoneInfo

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_console.auth.credentials import compute_digest, generate_secret
from wenda_console.banks.search_index import SearchIndexCache
from wenda_console.schema import ApiTokenRow, UserRow
from wenda_console.settings import ConsoleSettings
from wenda_console.web.i18n import negotiate_language, translate_message
from wenda_console.web.rendering import get_environment
from wenda_mail.api import MailSettings
from wenda_runtime.db.database import Database
from wenda_runtime.db.leases import list_running_services
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ServiceUnavailableError
from wenda_runtime.i18n import Language, LocalizedText, parse_language_tag, render_text
from wenda_runtime.process.worker import WorkerProcess

SESSION_COOKIE = "wenda"
LANGUAGE_COOKIE = "wenda_language"
FLASH_COOKIE = "wenda_notice"
TIME_ZONE_COOKIE = "wenda_zone"

MAX_COOKIE_SECONDS = 400 * 86_400  # The limit of browsers. The server decides when a session expires.
FLASH_COOKIE_SECONDS = 60
SERVICE_TIMEOUT_SECONDS = 120


class PageSettings(MailSettings, ConsoleSettings):
    """The settings that pages read, which include the mail configuration."""


class RequestContext:
    # Authorization sets `user` for a page, and `token` for a route of the HTTP API.
    user: UserRow
    token: ApiTokenRow

    def __init__(self, request: Request) -> None:
        self.request = request
        self.settings: PageSettings = request.app.state.settings
        self.database: Database = request.app.state.database
        self.search_indexes: SearchIndexCache = request.app.state.search_indexes
        self.worker: WorkerProcess = request.app.state.worker
        self.session_secret = request.cookies.get(SESSION_COOKIE) or generate_secret()
        self.is_htmx = "hx-request" in request.headers

    @property
    def is_api(self) -> bool:
        """Whether the client is a program, which gets JSON with English messages."""
        path = self.request.url.path
        return path.startswith("/api/") and path != "/api/docs"

    @property
    def csrf_token(self) -> str:
        """Derived from the HttpOnly session cookie, so that another site cannot know it."""
        return compute_digest(f"form {self.session_secret}")

    @property
    def ip_address(self) -> str:
        return self.request.client.host if self.request.client else ""

    @cached_property
    def language(self) -> Language:
        selected_language = parse_language_tag(self.request.cookies.get(LANGUAGE_COOKIE, ""))
        return selected_language or negotiate_language(self.request.headers.get("accept-language", ""))

    @cached_property
    def time_zone(self) -> tzinfo:
        try:
            return ZoneInfo(self.request.cookies.get(TIME_ZONE_COOKIE, ""))
        except KeyError, ValueError, OSError:
            return UTC

    async def run_query[T, **P](
        self,
        query: Callable[Concatenate[AsyncSession, P], Awaitable[T]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Call `query` with a read-only database session."""
        async with self.database.read() as session:
            return await query(session, *args, **kwargs)

    async def run_transaction[T, **P](
        self, update: Callable[Concatenate[UnitOfWork, P], Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `update` with a unit of work, and commit it."""
        async with self.database.write() as uow:
            return await update(uow, *args, **kwargs)

    async def call_service[T, **P](
        self,
        service_name: str,
        send_request: Callable[Concatenate[Database, P], Awaitable[T]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Return a service's response. Raises `ServiceUnavailableError` if it is stopped or times out."""
        if service_name not in dict(await self.run_query(list_running_services)):
            raise ServiceUnavailableError("console.service_not_running")
        try:
            async with asyncio.timeout(SERVICE_TIMEOUT_SECONDS):
                return await send_request(self.database, *args, **kwargs)
        except TimeoutError:
            raise ServiceUnavailableError(
                "console.service_timeout", seconds=SERVICE_TIMEOUT_SECONDS
            ) from None

    def translate_message(self, message_id: str, /, **values: object) -> str:
        """Return a message of the `.po` files in the user's language."""
        return translate_message(self.language, message_id, **values)

    def render_text(self, text: LocalizedText | str) -> str:
        """Return a message of the catalog in the user's language, or in English for the HTTP API."""
        return str(text) if self.is_api else render_text(text, self.language, "console")

    def render_page(self, template_name: str, /, status: int = 200, **variables: object) -> Response:
        """Render a template. A full page also shows the pending flash message, and clears it."""
        flash_message = "" if self.is_htmx else unquote(self.request.cookies.get(FLASH_COOKIE, ""))
        template = get_environment(self.language).get_template(template_name)
        html = template.render(
            variables,
            csrf_token=self.csrf_token,
            current_path=self.request.url.path,
            current_user=getattr(self, "user", None),
            flash_message=flash_message,
            settings=self.settings,
            time_zone=self.time_zone,
        )
        response = HTMLResponse(html, status)
        if flash_message:
            response.delete_cookie(FLASH_COOKIE)
        return response

    def build_redirect(self, url: str, flash_message_id: str = "", /, **values: object) -> Response:
        """Return a redirect to `url`, with an optional message for that page to show once."""
        response = Response(headers={"HX-Redirect": url}) if self.is_htmx else RedirectResponse(url, 303)
        if flash_message_id:
            flash_message = self.translate_message(flash_message_id, **values)
            self.set_cookie(response, FLASH_COOKIE, quote(flash_message), FLASH_COOKIE_SECONDS)
        return response

    def set_cookie(
        self, response: Response, name: str, value: str, max_age_seconds: int = MAX_COOKIE_SECONDS
    ) -> Response:
        """Set an HttpOnly cookie on `response`, and return `response`."""
        is_secure = self.request.url.scheme == "https"
        response.set_cookie(name, value, max_age_seconds, httponly=True, samesite="lax", secure=is_secure)
        return response


async def _get_context(request: Request) -> RequestContext:
    context: RequestContext = request.state.context
    return context


AuthorizedContext = Annotated[RequestContext, Depends(_get_context)]
