"""Publishes the requests of API tokens exactly once for each idempotency key."""

import json
from datetime import timedelta
from typing import Any

from pydantic_core import to_json
from sqlalchemy import delete
from sqlmodel import col
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_console.auth.bank_access import require_bank_access
from wenda_console.auth.credentials import compute_digest
from wenda_console.schema import ApiRequestRow, ApiTokenRow
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError, InvalidInputError, NotFoundError
from wenda_runtime.events import EventMetadata, generate_id

EVENT_SOURCE = "http"


async def submit_request(
    uow: UnitOfWork,
    token: ApiTokenRow,
    idempotency_key: str | None,
    event_type: str,
    data: dict[str, Any],
    retention_days: float,
) -> str:
    """Publish a request, and return its id.

    Within `retention_days`, a request with the same token and `idempotency_key` gets the same id and is not
    published again. If its content differs, `ConflictError` is raised.
    """
    if not isinstance(data.get("bank"), str | int):
        raise InvalidInputError("console.request_without_bank")
    bank, now = str(data["bank"]), get_current_time()
    await require_bank_access(uow, token.principal, bank)
    is_expired = col(ApiRequestRow.created_at) < now - timedelta(days=retention_days)
    await uow.execute_statement(delete(ApiRequestRow).where(is_expired))
    request_id = (
        compute_digest(f"{token.digest} {idempotency_key}")[:32] if idempotency_key else generate_id()
    )
    content_digest = compute_digest(event_type + json.dumps(data, sort_keys=True))
    await uow.acquire_locks(f"request {request_id}")
    if previous_request := await uow.get(ApiRequestRow, request_id):
        if previous_request.digest != content_digest:
            raise ConflictError("console.idempotency_key_reused")
        return request_id
    uow.add(ApiRequestRow(id=request_id, token=token.name, bank=bank, digest=content_digest, created_at=now))
    # The envelope is built here. Otherwise a body that imitates an envelope could name an unauthorized bank.
    event = {"specversion": "1.0", "id": request_id, "source": EVENT_SOURCE, "type": event_type, "data": data}
    metadata = EventMetadata(request_id, request_id, requester=token.principal)
    uow.enqueue_encoded_event(event_type, to_json(event), metadata)
    return request_id


async def require_request_access(session: AsyncSession, token: ApiTokenRow, request_id: str) -> None:
    """Raise `NotFoundError` unless `token` submitted the request and still has access to its bank."""
    request = await session.get(ApiRequestRow, request_id)
    if not request or request.token != token.name:
        raise NotFoundError("console.request_not_found", request_id=request_id)
    await require_bank_access(session, token.principal, request.bank)
