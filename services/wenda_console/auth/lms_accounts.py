"""The LMSs that use AMQP. A named LMS is the principal `lms:NAME`, and exists while it has a bank grant."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank.repository import get_bank_version
from wenda_console.auth.bank_access import grant_bank_access, load_banks_by_principal, revoke_bank_access
from wenda_console.schema import BankGrantRow
from wenda_runtime.db.database import Database
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import InvalidInputError, NotFoundError
from wenda_runtime.events import NAMED_LMS_PREFIX, SHARED_LMS, Event, is_amqp_lms

# The name becomes part of a queue name, and of the regular expressions in the broker's permissions.
_NAME_PATTERN = re.compile(r"[a-z0-9_-]{1,64}")


@dataclass(frozen=True)
class LmsBankRegistry:
    """The bus's `LmsRegistry`. The shared LMS account may use each bank that no named LMS has."""

    database: Database

    async def list_requesters(self) -> list[str]:
        async with self.database.read() as session:
            return [NAMED_LMS_PREFIX + name for name in await load_banks_by_lms(session)]

    async def authorize_request(self, event: Event[Any]) -> None:
        bank = event.data.bank
        if bank is None or not is_amqp_lms(event.requester):
            return
        query = select(BankGrantRow.principal).where(
            BankGrantRow.bank == bank, col(BankGrantRow.principal).startswith(NAMED_LMS_PREFIX)
        )
        requesters = [row.principal for row in await self.database.fetch_rows(query)] or [SHARED_LMS]
        if event.requester not in requesters:
            raise NotFoundError("operations.bank_unavailable_to_lms", bank=bank)


async def load_banks_by_lms(session: AsyncSession) -> dict[str, list[str]]:
    """Return the banks of each named LMS, ordered by name."""
    return {
        principal.removeprefix(NAMED_LMS_PREFIX): banks
        for principal, banks in sorted((await load_banks_by_principal(session)).items())
        if principal.startswith(NAMED_LMS_PREFIX)
    }


async def grant_lms_banks(uow: UnitOfWork, name: str, banks: Collection[str]) -> list[str]:
    """Add `banks` to those of the LMS `name`, which may be new, and return all of its banks."""
    if not _NAME_PATTERN.fullmatch(name):
        raise InvalidInputError("operations.invalid_lms_name", name=name)
    for bank in banks:
        await get_bank_version(uow, bank)  # Raises for an unknown bank.
        await grant_bank_access(uow, NAMED_LMS_PREFIX + name, bank)
    return (await load_banks_by_lms(uow))[name]


async def revoke_lms_banks(uow: UnitOfWork, name: str, banks: Collection[str]) -> list[str]:
    """Remove `banks`, or all banks if it is empty, from the LMS `name`. Return the removed banks."""
    granted_banks = (await load_banks_by_lms(uow)).get(name)
    if not granted_banks:
        raise NotFoundError("operations.lms_not_found", name=name)
    for bank in banks or granted_banks:
        if bank not in granted_banks:
            raise NotFoundError("operations.lms_bank_not_granted", name=name, bank=bank)
        await revoke_bank_access(uow, NAMED_LMS_PREFIX + name, bank)
    return list(banks or granted_banks)
