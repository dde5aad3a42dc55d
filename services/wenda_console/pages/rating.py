"""The customer's rating page. It loads no resource and sets no cookie, so a proxy can expose it alone."""

from typing import Annotated

from fastapi import Form, Response

from wenda_console.web.authorization import create_public_router
from wenda_console.web.middleware import CSP_HEADER, SELF_CONTAINED_CSP
from wenda_console.web.request_context import AuthorizedContext, RequestContext
from wenda_mail import api as mail
from wenda_runtime.i18n import parse_language_tag

router = create_public_router(requires_csrf_token=False)  # The token in the URL is the credential.


@router.get("/rate/{token:path}")
async def show_rating_form(context: AuthorizedContext, token: str) -> Response:
    return _render_rating_page(context, await context.run_query(mail.load_rating_form, token))


@router.post("/rate/{token:path}")
async def submit_rating(context: AuthorizedContext, token: str, helped: Annotated[bool, Form()]) -> Response:
    # Validated by a read first, so that a request with an invalid token cannot take the write lock.
    if not await context.run_query(mail.load_rating_form, token):
        return _render_rating_page(context, None)
    return _render_rating_page(context, await context.run_transaction(mail.store_rating, token, helped))


def _render_rating_page(context: RequestContext, rating_form: mail.RatingForm | None) -> Response:
    """Render the form in the language of the customer's mail, or the page for an invalid link."""
    if rating_form:
        context.language = parse_language_tag(rating_form.language or context.settings.language) or "en"
    response = context.render_page("rating.html", 200 if rating_form else 404, rating_form=rating_form)
    response.headers[CSP_HEADER] = SELF_CONTAINED_CSP
    return response
