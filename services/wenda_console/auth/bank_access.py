"""Access control for banks. A principal is a user or an API token, and needs a grant for each bank.

The user who first imports a bank owns it. The owner's grant cannot be revoked.
"""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import delete, update
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank.repository import get_bank_edit_count, get_bank_version, list_banks
from wenda_console.schema import BankGrantRow, Role, UserRow
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError, InvalidInputError, NotFoundError


async def require_bank_access(session: AsyncSession, principal: str, bank: str) -> None:
    """Raise `NotFoundError` unless `bank` exists and is granted to `principal`.

    Both cases give the same error, so that it does not reveal which banks exist.
    """
    if not (await session.get(BankGrantRow, (principal, bank)) and await get_bank_edit_count(session, bank)):
        raise NotFoundError("console.bank_not_shared")


async def load_banks_by_principal(session: AsyncSession) -> defaultdict[str, list[str]]:
    banks_by_principal = defaultdict(list)
    statement = select(BankGrantRow.principal, BankGrantRow.bank).order_by(BankGrantRow.bank)
    for principal, bank in await session.exec(statement):
        banks_by_principal[principal].append(bank)
    return banks_by_principal


async def list_granted_banks(session: AsyncSession, principal: str) -> list[tuple[str, int, int]]:
    """Return the name, version and item count of each bank that is granted to `principal`."""
    names = set(await session.exec(select(BankGrantRow.bank).where(BankGrantRow.principal == principal)))
    return [(name, version, count) for name, version, count in await list_banks(session) if name in names]


async def find_bank_owner(session: AsyncSession, bank: str) -> str | None:
    """Return the name of the owner of `bank`, or else of the only user with a grant, or else `None`."""
    statement = select(BankGrantRow.principal, BankGrantRow.is_owner).where(
        BankGrantRow.bank == bank, col(BankGrantRow.principal).startswith("user:")
    )
    grants = (await session.exec(statement)).all()
    owners = (principal for principal, is_owner in grants if is_owner or len(grants) == 1)
    return next((principal.removeprefix("user:") for principal in owners), None)


async def require_bank_owner(session: AsyncSession, principal: str, bank: str) -> None:
    """Raise `ConflictError` unless `principal` is the owner of `bank`, or an operator."""
    owner = await find_bank_owner(session, bank)
    kind, _, name = principal.partition(":")
    user = await session.get(UserRow, name) if kind == "user" else None
    if user and (user.name == owner or user.has_role(Role.OPERATOR)):
        return
    raise (
        ConflictError("teaching.owner_required", owner=owner) if owner else ConflictError("teaching.no_owner")
    )


async def set_bank_grants(uow: UnitOfWork, principal: str, banks: Collection[str]) -> None:
    """Replace the grants of `principal`. `banks` must exist, and include those that it owns."""
    granted_banks = set(await uow.exec(select(BankGrantRow.bank).where(BankGrantRow.principal == principal)))
    for bank in sorted(granted_banks - set(banks)):
        await revoke_bank_access(uow, principal, bank)
    for bank in banks:
        await get_bank_version(uow, bank)
        await grant_bank_access(uow, principal, bank)


async def share_bank(uow: UnitOfWork, actor: UserRow, principal: str, bank: str) -> None:
    """Grant `bank` to `principal`. If `actor` was its only user, they are recorded as its owner."""
    await _lock_grants(uow, bank)
    if await find_bank_owner(uow, bank) == actor.name:
        await _set_owner(uow, actor.principal, bank)
    await grant_bank_access(uow, principal, bank)


async def unshare_bank(uow: UnitOfWork, actor: UserRow, principal: str, bank: str) -> None:
    """Revoke a grant. In a bank whose owner is not known, that takes an operator or the user themself."""
    await _lock_grants(uow, bank)
    owner = await find_bank_owner(uow, bank)
    if owner is None and principal != actor.principal:
        await require_bank_owner(uow, actor.principal, bank)
    if principal == f"user:{owner}":
        raise ConflictError("teaching.owner_keeps_access", owner=owner, bank=bank)
    await revoke_bank_access(uow, principal, bank)


async def transfer_bank(uow: UnitOfWork, actor: UserRow, principal: str, bank: str) -> None:
    """Make `principal` the owner of `bank`. The previous owner keeps a grant."""
    await _lock_grants(uow, bank)
    await require_bank_owner(uow, actor.principal, bank)
    await grant_bank_access(uow, principal, bank)
    await _set_owner(uow, principal, bank)


async def delete_principal_grants(uow: UnitOfWork, principal: str) -> None:
    await uow.execute_statement(delete(BankGrantRow).filter_by(principal=principal))


async def delete_bank_grants(uow: UnitOfWork, bank: str) -> None:
    await uow.execute_statement(delete(BankGrantRow).filter_by(bank=bank))


async def require_import_access(session: AsyncSession, principal: str, bank: str) -> None:
    """Raise an error unless the name `bank` is unused, or is granted to `principal`."""
    principals = set(await session.exec(select(BankGrantRow.principal).where(BankGrantRow.bank == bank)))
    if principal not in principals and (principals or await get_bank_edit_count(session, bank)):
        # Not a `ConflictError`, because the HTTP API reserves status 409 for a reused idempotency key.
        raise InvalidInputError("console.name_taken", name=bank)


async def claim_bank_name(uow: UnitOfWork, principal: str, bank: str) -> None:
    """Grant `bank` to the first principal that imports into it. If that is a user, they own it."""
    await _lock_grants(uow, bank)
    await require_import_access(uow, principal, bank)
    await grant_bank_access(uow, principal, bank, is_owner=principal.startswith("user:"))


async def _lock_grants(uow: UnitOfWork, bank: str) -> None:
    await uow.acquire_locks(f"share {bank}")


async def grant_bank_access(uow: UnitOfWork, principal: str, bank: str, *, is_owner: bool = False) -> None:
    """Add a grant. An existing one is not changed."""
    statement = uow.build_upsert(BankGrantRow).values(principal=principal, bank=bank, is_owner=is_owner)
    await uow.execute_statement(statement.on_conflict_do_nothing())


async def revoke_bank_access(uow: UnitOfWork, principal: str, bank: str) -> None:
    await _lock_grants(uow, bank)
    grant = await uow.get(BankGrantRow, (principal, bank))
    if grant and grant.is_owner and await get_bank_edit_count(uow, bank):
        raise ConflictError("teaching.owner_keeps_access", owner=principal.removeprefix("user:"), bank=bank)
    await uow.execute_statement(delete(BankGrantRow).filter_by(principal=principal, bank=bank))


async def _set_owner(uow: UnitOfWork, principal: str, bank: str) -> None:
    is_owner = col(BankGrantRow.principal) == principal
    await uow.execute_statement(update(BankGrantRow).filter_by(bank=bank).values(is_owner=is_owner))
