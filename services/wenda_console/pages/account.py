"""The home page of each role, and a user's own account."""

from fastapi import Response

from wenda_console.auth.credentials import hash_password
from wenda_console.auth.sessions import authenticate_user, delete_session
from wenda_console.auth.users import set_password
from wenda_console.pages.login import start_session
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.form_fields import PasswordField
from wenda_console.web.i18n import _
from wenda_console.web.request_context import AuthorizedContext

router = create_page_router()

HOME_URLS = {Role.AGENT: "/inbox", Role.TEACHER: "/banks", Role.OPERATOR: "/operations"}


@router.get("/")
async def redirect_to_home(context: AuthorizedContext) -> Response:
    return context.build_redirect(next(url for role, url in HOME_URLS.items() if context.user.has_role(role)))


@router.get("/account")
async def show_account(context: AuthorizedContext) -> Response:
    return context.render_page("account.html")


@router.post("/account/password")
async def change_password(
    context: AuthorizedContext, current_password: PasswordField = "", password: PasswordField = ""
) -> Response:
    """Change the password, which ends all of the user's sessions, and start a new one for this browser."""
    name = context.user.name
    await authenticate_user(context.database, name, current_password, context.ip_address)
    await context.run_transaction(set_password, name, await hash_password(password))
    return await start_session(context, name, context.build_redirect("/account", _("Saved.")))


@router.post("/logout")
async def log_out(context: AuthorizedContext) -> Response:
    await context.run_transaction(delete_session, context.session_secret)
    return context.build_redirect("/login")
