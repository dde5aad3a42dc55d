"""The stored mailbox connection, which overrides the environment's settings while it is active."""

import json
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, HttpUrl, ValidationError, model_validator
from sqlalchemy import delete
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_mail.events import REPLY_QUEUE, SENT_FOLDER_QUEUE
from wenda_mail.mailbox_config.cursors import delete_inactive_cursors
from wenda_mail.schema import MailboxConnectionRow
from wenda_mail.settings import PLACEHOLDER_ADDRESS, Address, MailSettings
from wenda_mail.status_flags import MAILBOX_FAILING, RELAY_FAILING
from wenda_mail.transport.oauth import delete_renewed_token
from wenda_runtime.db.database import get_cipher
from wenda_runtime.db.leases import list_active_leases
from wenda_runtime.db.status_flags import clear_status_flag
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import InvalidInputError, get_error_message
from wenda_runtime.i18n import LocalizedText

ACTIVE_CONNECTION_NAME = "in force"  # A stored key.
MISSING_KEY_LEASE_PREFIX = "secret key missing "  # Followed by the name of the process that lacks the key.
_PLAINTEXT_FIELDS = {"address", "desk_name"}


class MailboxConnection(BaseModel):
    """Overrides for the settings of the same names.

    A field that is `None` overrides too, so that no secret from the environment is sent to these servers.
    """

    model_config = ConfigDict(extra="forbid")

    address: Address
    desk_name: str = ""
    imap_url: str
    imap_password: str | None = None
    imap_sent_folder: str | None = None
    relay_url: str
    relay_password: str | None = None
    oauth_token_url: HttpUrl | None = None
    oauth_client_id: str | None = None
    oauth_client_secret: str | None = None
    oauth_refresh_token: str | None = None
    oauth_scope: str | None = None

    @model_validator(mode="after")
    def _validate_as_settings(self) -> Self:
        self.apply_to(MailSettings())
        return self

    def apply_to(self, settings: MailSettings) -> MailSettings:
        """Return `settings` with these overrides. An address that is replaced becomes an alias."""
        return _apply_overrides(settings, dict(self))


@dataclass(frozen=True)
class UndecryptableConnection:
    """A stored connection whose key is missing. It keeps its address and has no servers, so replies wait."""

    address: str
    desk_name: str = ""

    def apply_to(self, settings: MailSettings) -> MailSettings:
        return _apply_overrides(settings, dict.fromkeys(MailboxConnection.model_fields) | vars(self))


type StoredConnection = MailboxConnection | UndecryptableConnection


def _apply_overrides(settings: MailSettings, overrides: dict[str, Any]) -> MailSettings:
    values: dict[str, Any] = dict(settings) | overrides
    if settings.address not in (PLACEHOLDER_ADDRESS, values["address"]):
        values["aliases"] = (*settings.aliases, settings.address)
    try:
        return MailSettings.model_validate(values)
    except ValidationError as error:
        raise InvalidInputError(get_error_message(error)) from None


async def load_connection(
    session: AsyncSession, name: str = ACTIVE_CONNECTION_NAME
) -> StoredConnection | None:
    """Return the connection that is stored under `name`, or `None`."""
    query = select(MailboxConnectionRow.settings).where(MailboxConnectionRow.name == name)
    if not (document := dict((await session.exec(query)).first() or {})):
        return None
    plaintext = get_cipher(session).decrypt(document.pop("encrypted"))
    if plaintext is None:
        return UndecryptableConnection(**document)
    return MailboxConnection.model_validate(document | json.loads(plaintext))


async def find_missing_key_problem(session: AsyncSession) -> LocalizedText | None:
    """Return what to do if this process or a mail service cannot decrypt the active connection, or `None`."""
    if await is_key_missing(session):
        return describe_missing_key(session)
    process_names = await list_active_leases(session, MISSING_KEY_LEASE_PREFIX)
    return LocalizedText("mailbox.service_key_missing", processes=process_names) if process_names else None


async def is_key_missing(session: AsyncSession) -> bool:
    """Return whether this process cannot decrypt the active connection."""
    return isinstance(await load_connection(session), UndecryptableConnection)


def describe_missing_key(session: AsyncSession) -> LocalizedText:
    return LocalizedText("mailbox.secret_key_missing", path=str(get_cipher(session).key_path))


async def load_effective_settings(session: AsyncSession, settings: MailSettings) -> MailSettings:
    """Return `settings` with the active connection applied, as the mail service uses them."""
    connection = await load_connection(session)
    return connection.apply_to(settings) if connection else settings


async def store_connection(uow: UnitOfWork, name: str, connection: MailboxConnection) -> None:
    """Store `connection` under `name`, with its servers and credentials encrypted."""
    ciphertext = get_cipher(uow).encrypt(connection.model_dump_json(exclude=_PLAINTEXT_FIELDS))
    document = connection.model_dump(include=_PLAINTEXT_FIELDS) | {"encrypted": ciphertext}
    await uow.merge(MailboxConnectionRow(name=name, settings=document))


async def activate_connection(uow: UnitOfWork, settings: MailSettings, connection: MailboxConnection) -> None:
    """Replace the active connection with `connection`."""
    await _deactivate_connection(uow, settings)
    await store_connection(uow, ACTIVE_CONNECTION_NAME, connection)


async def delete_connection(uow: UnitOfWork, name: str) -> None:
    """Delete a connection, and the token that replaced its refresh token unless another connection has it."""
    refresh_token = _get_refresh_token(await load_connection(uow, name))
    await uow.execute_statement(delete(MailboxConnectionRow).where(col(MailboxConnectionRow.name) == name))
    other_names = (await uow.exec(select(MailboxConnectionRow.name))).all()
    other_tokens = [_get_refresh_token(await load_connection(uow, other_name)) for other_name in other_names]
    if refresh_token and refresh_token not in other_tokens:
        await delete_renewed_token(uow, refresh_token)


async def disconnect_mailbox(uow: UnitOfWork) -> None:
    """Delete the active connection and its failure flags, so that the environment's settings apply again."""
    await _deactivate_connection(uow, MailSettings())
    for flag in (MAILBOX_FAILING, RELAY_FAILING):
        await clear_status_flag(uow, flag)


async def _deactivate_connection(uow: UnitOfWork, settings: MailSettings) -> None:
    # Without its key, the active mailbox is unknown. Its cursor must stay, or its unread mail is skipped.
    if not await is_key_missing(uow):
        await delete_inactive_cursors(uow, (await load_effective_settings(uow, settings)).mailbox)
    await delete_connection(uow, ACTIVE_CONNECTION_NAME)


def _get_refresh_token(connection: StoredConnection | None) -> str | None:
    return connection.oauth_refresh_token if isinstance(connection, MailboxConnection) else None


async def list_paused_queues(session: AsyncSession, settings: MailSettings) -> list[str]:
    """Return the queues that have no consumer, because the effective settings lack their server."""
    settings = await load_effective_settings(session, settings)
    servers = {REPLY_QUEUE.name: settings.relay, SENT_FOLDER_QUEUE.name: settings.mailbox}
    return [queue for queue, server in servers.items() if not server]
