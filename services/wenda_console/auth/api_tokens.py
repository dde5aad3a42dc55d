"""The bearer tokens with which an LMS authenticates to the HTTP API."""

from collections.abc import Collection, Sequence

from sqlmodel import select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_console.auth.bank_access import set_bank_grants
from wenda_console.auth.credentials import compute_digest, generate_secret
from wenda_console.auth.users import normalize_name, validate_name
from wenda_console.schema import ApiTokenRow
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError, NotFoundError


async def list_tokens(session: AsyncSession) -> Sequence[ApiTokenRow]:
    return (await session.exec(select(ApiTokenRow).order_by(ApiTokenRow.name))).all()


async def add_token(uow: UnitOfWork, name: str, banks: Collection[str]) -> str:
    """Create a token with access to `banks`, and return its secret. Only a digest of it is stored."""
    await uow.acquire_locks("tokens")
    name = validate_name(name)
    if await uow.get(ApiTokenRow, name):
        raise ConflictError("console.name_taken", name=name)
    secret = f"wenda_{generate_secret()}"
    token = ApiTokenRow(name=name, digest=compute_digest(secret), created_at=get_current_time())
    uow.add(token)
    await set_bank_grants(uow, token.principal, banks)
    return secret


async def get_token(session: AsyncSession, name: str) -> ApiTokenRow:
    token = await session.get(ApiTokenRow, normalize_name(name))
    if not token:
        raise NotFoundError("console.token_not_found", name=name)
    return token


async def revoke_token(uow: UnitOfWork, name: str) -> None:
    """Delete a token with its bank grants."""
    token = await get_token(uow, name)
    await set_bank_grants(uow, token.principal, ())
    await uow.delete(token)


async def find_token_by_secret(session: AsyncSession, secret: str) -> ApiTokenRow | None:
    statement = select(ApiTokenRow).where(ApiTokenRow.digest == compute_digest(secret))
    return (await session.exec(statement)).first()
