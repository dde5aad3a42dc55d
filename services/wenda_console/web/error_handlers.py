"""Converts exceptions to responses: JSON for the HTTP API, an alert for an htmx form, or an error page."""

from collections.abc import Mapping, Sequence

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from pydantic_core import ErrorDetails, to_json
from starlette.exceptions import HTTPException

from wenda_console.web.files import strip_upload_directory
from wenda_console.web.labels import FORM_FIELD_LABELS
from wenda_console.web.request_context import RequestContext
from wenda_console.web.urls import build_url
from wenda_runtime.db.retry import is_database_outage
from wenda_runtime.errors import (
    MAX_REPORTED_FIELD_ERRORS,
    ConflictError,
    InvalidInputError,
    InvalidValueError,
    NotFoundError,
    RateLimitError,
    ServiceUnavailableError,
    get_field_error_message,
)
from wenda_runtime.i18n import LocalizedText, join_clauses

# The first class that matches decides, so subclasses come first.
STATUS_BY_ERROR_CLASS: dict[type[Exception], int] = {
    NotFoundError: 404,
    ConflictError: 409,
    RateLimitError: 429,
    ServiceUnavailableError: 503,
    InvalidInputError: 422,
    InvalidValueError: 422,
    RequestValidationError: 422,
    ValidationError: 422,
}
_ALERT_HEADERS = {"HX-Retarget": "#alert", "HX-Reswap": "innerHTML", "HX-Reselect": ".alert"}


class HttpError(HTTPException):
    """A failure that exists only in HTTP: of authentication, of authorization, or of a size limit."""

    def __init__(self, status: int, message: LocalizedText, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status, headers=headers)
        self.message = message


def register_error_handlers(app: FastAPI) -> None:
    for error_class in (*STATUS_BY_ERROR_CLASS, HTTPException, Exception):
        app.add_exception_handler(error_class, _handle_error)


async def _handle_error(request: Request, error: Exception) -> Response:
    context: RequestContext = getattr(request.state, "context", None) or RequestContext(request)
    status = _get_status(error)
    if request.url.path.startswith("/rate/"):  # Customers must see nothing of the console.
        return Response(status_code=status)
    message = strip_upload_directory(_get_message(context, error))
    if context.is_api:
        body = {"error": str(message), "code": message.code, "parameters": message.parameters}
        headers = error.headers if isinstance(error, HTTPException) else None
        return Response(to_json(body, inf_nan_mode="null"), status, headers, "application/json")
    if context.is_htmx:
        response = context.render_page("alert.html", status, error_message=message)
        response.headers.update(_ALERT_HEADERS)
        return response
    if status == 401:
        return context.build_redirect(_build_login_url(request))
    return context.render_page("error.html", status, error_message=message)


def _get_status(error: Exception) -> int:
    if isinstance(error, HTTPException):
        return error.status_code
    statuses = (
        status for error_class, status in STATUS_BY_ERROR_CLASS.items() if isinstance(error, error_class)
    )
    return next(statuses, 503 if is_database_outage(error) else 500)


def _get_message(context: RequestContext, error: Exception) -> LocalizedText:
    match error:
        case HttpError() | InvalidInputError() | InvalidValueError():
            return error.message
        case HTTPException(status_code=404):
            return LocalizedText("console.route_not_found")
        case HTTPException():
            return LocalizedText("console.http_error", status=error.status_code, detail=error.detail)
        case RequestValidationError():
            # The first element of each location is its source: "body", "query", "path" or "header".
            field_errors = [details | {"loc": details["loc"][1:]} for details in error.errors()]
            return _describe_field_errors(context, field_errors)
        case ValidationError():
            return _describe_field_errors(context, error.errors(include_url=False))
    if is_database_outage(error):
        return LocalizedText("console.database_unavailable")
    return LocalizedText("console.internal_error")


def _describe_field_errors(context: RequestContext, field_errors: Sequence[ErrorDetails]) -> LocalizedText:
    clauses = []
    for details in field_errors[:MAX_REPORTED_FIELD_ERRORS]:
        message = get_field_error_message(details)
        if details["loc"]:
            label = _get_field_label(context, str(details["loc"][0]))
            message = LocalizedText("runtime.problem", location=label, message=message)
        clauses.append(message)
    return join_clauses(clauses)


def _get_field_label(context: RequestContext, field_name: str) -> str:
    """Return the label that a person sees beside a field. A program gets the field's name."""
    if context.is_api or field_name not in FORM_FIELD_LABELS:
        return field_name
    return context.translate_message(FORM_FIELD_LABELS[field_name])


def _build_login_url(request: Request) -> str:
    """Return the URL of the login page, which leads back to the requested page afterwards."""
    url = f"{request.url.path}?{request.url.query}" if request.url.query else request.url.path
    return build_url("login", next_url=url if request.method == "GET" and url != "/" else None)
