"""Connects, tests and disconnects the support mailbox. Its secrets are never shown again."""

from hmac import compare_digest
from typing import Annotated

from fastapi import Form, Response
from pydantic import BaseModel

from wenda_console.pages.support.mailbox_form import MailboxForm
from wenda_console.pages.support.providers import PROVIDERS
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.i18n import _
from wenda_console.web.request_context import AuthorizedContext, RequestContext
from wenda_mail import api as mail
from wenda_runtime.db.status_flags import load_status_flags
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.i18n import LocalizedText

router = create_page_router(Role.LEAD)

CONSENT_PATH = "/mailbox/consent"
CONSENT_COOKIE = "wenda_consent"
CONSENT_TIMEOUT_SECONDS = 1800


class PendingConnection(BaseModel):
    """A mailbox that awaits its owner's consent. It is kept in a cookie, encrypted."""

    consent: mail.ConsentRequest
    send_to: str


@router.get("/mailbox")
async def show_mailbox(context: AuthorizedContext, provider: str = "") -> Response:
    return await _render_mailbox_page(context, provider)


async def _render_mailbox_page(
    context: RequestContext, provider: str, consent_error: LocalizedText | None = None
) -> Response:
    connection = await context.run_query(mail.load_connection)
    flags = await context.run_query(load_status_flags)
    settings = connection.apply_to(context.settings) if connection else context.settings
    return context.render_page(
        "support/mailbox.html",
        422 if consent_error else 200,
        problem=consent_error or await context.run_query(mail.find_missing_key_problem),
        redirect_uri=_build_redirect_uri(context),
        address=settings.address,
        imap_host=settings.mailbox and settings.mailbox.host,
        smtp_host=settings.relay and settings.relay.host,
        imap_error=flags.get(mail.MAILBOX_FAILING),
        smtp_error=flags.get(mail.RELAY_FAILING),
        is_stored=bool(connection),
        providers=PROVIDERS,
        selected_provider_id=provider,
    )


@router.post("/mailbox")
async def connect_mailbox(context: AuthorizedContext, form: Annotated[MailboxForm, Form()]) -> Response:
    fields = form.to_connection_fields()
    # Raises an error if the connection conflicts with the operator's settings, before anyone has to sign in.
    mail.MailboxConnection(**fields | {"oauth_refresh_token": "pending"}).apply_to(context.settings)
    if not form.needs_consent:
        return await _run_connection_test(context, form.send_to, mail.MailboxConnection(**fields))
    consent = mail.ConsentRequest(connection_fields=fields, redirect_uri=_build_redirect_uri(context))
    pending_json = PendingConnection(consent=consent, send_to=form.send_to).model_dump_json()
    response = context.build_redirect(consent.build_url(form.insert_tenant(form.authorization_url)))
    cookie = context.database.cipher.encrypt(pending_json)
    return context.set_cookie(response, CONSENT_COOKIE, cookie, CONSENT_TIMEOUT_SECONDS)


@router.get(CONSENT_PATH)
async def complete_consent(
    context: AuthorizedContext, state: str = "", code: str = "", error: str = "", error_description: str = ""
) -> Response:
    """Handle the provider's redirect. `state` proves that this browser started the flow."""
    cookie = context.request.cookies.get(CONSENT_COOKIE, "")
    pending_json = context.database.cipher.decrypt(cookie, CONSENT_TIMEOUT_SECONDS)
    pending = PendingConnection.model_validate_json(pending_json) if pending_json else None
    try:
        if not (pending and compare_digest(state.encode(), pending.consent.state.encode())):
            raise InvalidInputError("mailbox.consent_expired")
        connection = await pending.consent.complete(code, error, error_description)
        response = await _run_connection_test(context, pending.send_to, connection)
    except InvalidInputError as consent_error:
        return await _render_mailbox_page(context, "", consent_error.message)
    response.delete_cookie(CONSENT_COOKIE)
    return response


@router.post("/mailbox/test")
async def send_test_mail(context: AuthorizedContext, send_to: Annotated[mail.Address, Form()]) -> Response:
    return await _run_connection_test(context, send_to, None)


@router.post("/mailbox/disconnect")
async def disconnect_mailbox(context: AuthorizedContext) -> Response:
    await context.run_transaction(mail.disconnect_mailbox)
    return context.build_redirect("/mailbox", _("Disconnected."))


async def _run_connection_test(
    context: RequestContext, recipient: str, connection: mail.MailboxConnection | None
) -> Response:
    """Test `connection`, which the mail service activates if it works. `None` tests the active settings."""
    result = await context.call_service("mail", mail.request_connection_test, recipient, connection)
    if result.imap_error:
        raise InvalidInputError("console.imap_test_failed", cause=result.imap_message or result.imap_error)
    if result.smtp_error:
        raise InvalidInputError("console.smtp_test_failed", cause=result.smtp_message or result.smtp_error)
    return context.build_redirect("/mailbox", _("Connected. A test mail is on its way."))


def _build_redirect_uri(context: RequestContext) -> str:
    return str(context.request.url.replace(path=CONSENT_PATH, query=""))
