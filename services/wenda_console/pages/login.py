"""Routes that need no session: the health check, login, the setup link and the choice of language."""

from fastapi import Response
from fastapi.responses import JSONResponse
from sqlmodel import select

from wenda_console.auth.credentials import hash_password
from wenda_console.auth.sessions import authenticate_user, create_session
from wenda_console.auth.users import add_first_user, list_users, validate_setup_secret
from wenda_console.web.authorization import create_public_router
from wenda_console.web.form_fields import PasswordField, TextField
from wenda_console.web.request_context import (
    LANGUAGE_COOKIE,
    SESSION_COOKIE,
    AuthorizedContext,
    RequestContext,
)
from wenda_console.web.urls import sanitize_redirect_url
from wenda_runtime.i18n import LANGUAGES

router = create_public_router()


@router.get("/healthz")
async def check_health(context: AuthorizedContext) -> Response:
    try:
        await context.run_query(lambda session: session.exec(select(1)))
    except Exception:
        return JSONResponse({"status": "no database"}, 503)
    return JSONResponse({"status": "ok"})


@router.get("/login")
async def show_login_form(context: AuthorizedContext, next_url: str = "/") -> Response:
    has_users = bool(await context.run_query(list_users))
    return _render_anonymous_form(context, "login.html", next_url=next_url, has_users=has_users)


@router.post("/login")
async def log_in(
    context: AuthorizedContext, name: TextField = "", password: PasswordField = "", next_url: TextField = "/"
) -> Response:
    user = await authenticate_user(context.database, name, password, context.ip_address)
    return await start_session(context, user.name, context.build_redirect(sanitize_redirect_url(next_url)))


@router.get("/setup/{secret}")
async def show_setup_form(context: AuthorizedContext, secret: str) -> Response:
    await context.run_query(validate_setup_secret, secret)
    return _render_anonymous_form(context, "setup.html")


@router.post("/setup/{secret}")
async def create_first_user(
    context: AuthorizedContext, secret: str, name: TextField = "", password: PasswordField = ""
) -> Response:
    await context.run_query(validate_setup_secret, secret)  # Before the expensive password hash.
    user = await context.run_transaction(add_first_user, secret, name, await hash_password(password))
    return await start_session(context, user.name, context.build_redirect("/"))


@router.post("/language")
async def set_language(
    context: AuthorizedContext, language: TextField = "", next_url: TextField = "/"
) -> Response:
    response = context.build_redirect(sanitize_redirect_url(next_url))
    return context.set_cookie(response, LANGUAGE_COOKIE, language if language in LANGUAGES else "")


async def start_session(context: RequestContext, user_name: str, response: Response) -> Response:
    """Create a session with a new secret, and return `response` with its cookie."""
    secret = await context.run_transaction(create_session, user_name, context.settings.login_days)
    return context.set_cookie(response, SESSION_COOKIE, secret)


def _render_anonymous_form(context: RequestContext, template_name: str, **variables: object) -> Response:
    """Render a form, and set the cookie from which its CSRF token is derived."""
    response = context.render_page(template_name, 200, **variables)
    return context.set_cookie(response, SESSION_COOKIE, context.session_secret)
