"""Routes that take `exam.requested` and `results.graded` over HTTP, and return their responses."""

from typing import Annotated, Any, Literal

from fastapi import Header, Query, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from wenda_assembly.api import ExamAssembled, ExamRejected, ExamRequest
from wenda_calibration.api import ItemsCalibrated, ResultsAccepted, ResultsGraded, ResultsRejected
from wenda_console.http_api.requests import require_request_access, submit_request
from wenda_console.web.authorization import create_api_router
from wenda_console.web.request_context import AuthorizedContext, RequestContext
from wenda_runtime.bus.request_reply import StoredResponse, wait_for_response
from wenda_runtime.events import Message, join_parts, parse_json_object

router = create_api_router("/api")

MAX_POLL_SECONDS = 0.25
# The lists that are divided among the parts of a large response.
SPLIT_FIELDS = {ExamAssembled.type: ExamAssembled.split_fields, ItemsCalibrated.type: ("items",)}

WaitSeconds = Annotated[float, Query(ge=0, le=300, description="Seconds to wait for the outcome")]
ResultsStage = Annotated[
    Literal["accepted", "calibrated"],
    Query(description="For results: `calibrated` also waits for calibration, if it follows"),
]
IdempotencyKey = Annotated[
    str | None,
    Header(alias="Idempotency-Key", max_length=255, description="Requests with one key are processed once"),
]


class Pending(BaseModel):
    status: str = "pending"
    id: str = Field(description="Get the outcome at /api/requests/{id}")


def _describe_responses(success_model: Any, rejection_model: Any) -> dict[int | str, dict[str, Any]]:
    return {
        200: {"model": success_model, "description": "Completed"},
        202: {"model": Pending, "description": "Stored, and not completed yet"},
        422: {"model": rejection_model, "description": "Rejected"},
    }


def _describe_request_body(message_class: type[Message]) -> dict[str, Any]:
    """Name the body's schema in the OpenAPI document. The service validates the body, as it does for AMQP."""
    content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{message_class.__name__}"}}}
    return {"requestBody": {"required": True, "content": content}}


@router.post(
    "/exams",
    responses=_describe_responses(ExamAssembled, ExamRejected),
    openapi_extra=_describe_request_body(ExamRequest),
)
async def request_exam(
    context: AuthorizedContext, key: IdempotencyKey = None, wait: WaitSeconds = 0
) -> Response:
    """Send the data of `exam.requested`, and get that of `exam.assembled` or `exam.rejected`."""
    request_id = await _submit_body(context, key, ExamRequest.type)
    return await _build_response(context, request_id, "accepted", wait)


@router.post(
    "/results",
    responses=_describe_responses(ResultsAccepted | ItemsCalibrated, ResultsRejected),
    openapi_extra=_describe_request_body(ResultsGraded),
)
async def send_results(
    context: AuthorizedContext,
    key: IdempotencyKey = None,
    wait: WaitSeconds = 0,
    until: ResultsStage = "accepted",
) -> Response:
    """Send the data of `results.graded`, and get that of `results.accepted` or `results.rejected`."""
    request_id = await _submit_body(context, key, ResultsGraded.type)
    return await _build_response(context, request_id, until, wait)


@router.get(
    "/requests/{request_id}",
    responses=_describe_responses(
        ExamAssembled | ResultsAccepted | ItemsCalibrated, ExamRejected | ResultsRejected
    ),
)
async def get_outcome(
    context: AuthorizedContext, request_id: str, wait: WaitSeconds = 0, until: ResultsStage = "accepted"
) -> Response:
    """Get the outcome of one of this token's requests."""
    await context.run_query(require_request_access, context.token, request_id)
    return await _build_response(context, request_id, until, wait)


async def _submit_body(context: RequestContext, idempotency_key: str | None, event_type: str) -> str:
    data = parse_json_object(await context.request.body())
    return await context.run_transaction(
        submit_request, context.token, idempotency_key, event_type, data, context.settings.inbox_days
    )


async def _build_response(
    context: RequestContext, request_id: str, stage: ResultsStage, timeout_seconds: float
) -> Response:
    """Return the service's response with its parts joined, or status 202 after `timeout_seconds`."""

    def is_final(response: StoredResponse) -> bool:
        return not (stage == "calibrated" and response.data.get("calibrating"))

    headers = {"Location": f"/api/requests/{request_id}"}
    try:
        response = await wait_for_response(
            context.database,
            request_id,
            until=is_final,
            timeout_seconds=timeout_seconds,
            max_poll_seconds=MAX_POLL_SECONDS,
        )
    except TimeoutError:
        return Response(to_json(Pending(id=request_id)), 202, headers, "application/json")
    data = (
        join_parts(response.parts, SPLIT_FIELDS[response.type]) if len(response.parts) > 1 else response.data
    )
    status = 422 if response.type.endswith(".rejected") else 200
    return Response(to_json(data), status, headers | {"Wenda-Event": response.type}, "application/json")
