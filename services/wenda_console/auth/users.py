"""Users, their roles, and the one-time setup link that creates the first user."""

import re
from collections.abc import Collection, Sequence

from sqlalchemy import delete
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank.repository import list_banks
from wenda_console.auth.bank_access import delete_principal_grants, set_bank_grants
from wenda_console.auth.credentials import compute_digest, generate_secret
from wenda_console.schema import LoginAttemptRow, Role, SessionRow, SetupLinkRow, UserRow
from wenda_mail.api import unassign_conversations
from wenda_runtime.clock import get_current_time, get_time_after
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError, InvalidInputError, NotFoundError
from wenda_runtime.text import normalize_width

SETUP_LINK_LIFETIME_SECONDS = 86_400

_NAME_PATTERN = re.compile(r"\w[\w.@+ -]{0,63}")


def normalize_name(name: str) -> str:
    """Return the stored form of a user or token name."""
    # Stored names are in lower case, which differs from case folding for letters such as ß.
    return normalize_width(name).strip().lower()


def validate_name(name: str) -> str:
    """Return the normalized `name`, if it is valid for a new user or token."""
    name = normalize_name(name)
    if not _NAME_PATTERN.fullmatch(name):
        raise InvalidInputError("console.invalid_name")
    return name


async def list_users(session: AsyncSession, role: Role | None = None) -> Sequence[UserRow]:
    """Return all users, or those with `role`, ordered by name."""
    users = await session.exec(select(UserRow).order_by(UserRow.name))
    return [user for user in users if role is None or user.has_role(role)]


async def get_user(session: AsyncSession, name: str) -> UserRow:
    user = await session.get(UserRow, normalize_name(name))
    if not user:
        raise NotFoundError("console.user_not_found", name=name)
    return user


async def add_user(uow: UnitOfWork, name: str, password_hash: str, roles: Collection[Role]) -> UserRow:
    await uow.acquire_locks("users")
    name = validate_name(name)
    if await uow.get(UserRow, name):
        raise ConflictError("console.name_taken", name=name)
    user = UserRow(
        name=name, password_hash=password_hash, roles=_serialize_roles(roles), created_at=get_current_time()
    )
    uow.add(user)
    await uow.flush()
    return user


async def set_roles(uow: UnitOfWork, name: str, roles: Collection[Role]) -> None:
    """Replace a user's roles. A user who is no longer an agent loses their assigned conversations."""
    user = await get_user(uow, name)
    user.roles = _serialize_roles(roles)
    if not user.has_role(Role.AGENT):
        await unassign_conversations(uow, user.name)


async def set_password(uow: UnitOfWork, name: str, password_hash: str) -> None:
    """Replace a user's password, end their sessions, and clear their failed login attempts."""
    user = await get_user(uow, name)
    user.password_hash = password_hash
    await uow.execute_statement(delete(SessionRow).where(col(SessionRow.name) == user.name))
    await uow.execute_statement(
        delete(LoginAttemptRow).where(col(LoginAttemptRow.name_digest) == compute_digest(user.name))
    )


async def delete_user(uow: UnitOfWork, name: str) -> None:
    """Delete a user with their bank grants, and unassign their conversations."""
    user = await get_user(uow, name)
    await delete_principal_grants(uow, user.principal)
    await unassign_conversations(uow, user.name)
    await uow.delete(user)


async def create_setup_secret(uow: UnitOfWork) -> str | None:
    """Return the secret of a new setup link, or `None` if a user exists."""
    if await list_users(uow):
        return None
    secret = generate_secret()
    expires_at = get_time_after(SETUP_LINK_LIFETIME_SECONDS)
    uow.add(SetupLinkRow(digest=compute_digest(secret), expires_at=expires_at))
    return secret


async def validate_setup_secret(session: AsyncSession, secret: str) -> None:
    link = await session.get(SetupLinkRow, compute_digest(secret))
    if not link or link.expires_at < get_current_time() or await list_users(session):
        raise NotFoundError("console.setup_link_expired")


async def add_first_user(uow: UnitOfWork, secret: str, name: str, password_hash: str) -> UserRow:
    """Consume a setup link, and add a user with every role and with access to every existing bank."""
    await uow.acquire_locks("users")
    await validate_setup_secret(uow, secret)
    await uow.execute_statement(delete(SetupLinkRow))
    user = await add_user(uow, name, password_hash, list(Role))
    await set_bank_grants(uow, user.principal, [bank for bank, *_ in await list_banks(uow)])
    return user


def _serialize_roles(roles: Collection[Role]) -> list[str]:
    if not roles:
        raise InvalidInputError("console.no_roles")
    return [role.value for role in Role if role in roles]
