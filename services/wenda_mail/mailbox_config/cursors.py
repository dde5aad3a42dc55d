"""Resets the polling position of mailboxes that are not connected."""

from sqlalchemy import delete
from sqlmodel import col

from wenda_mail.schema import MailboxCursorRow
from wenda_mail.server_url import ServerAccount
from wenda_runtime.db.unit_of_work import UnitOfWork


async def delete_inactive_cursors(uow: UnitOfWork, active_mailbox: ServerAccount | None) -> None:
    """Delete every cursor but that of `active_mailbox`. Call it just before the connection changes.

    A mailbox that is connected again then skips the mail that arrived meanwhile. The active cursor is kept,
    because its poller may still write it, and so that a new password for the same mailbox skips nothing.
    """
    active_name = active_mailbox.folder_key if active_mailbox else ""
    await uow.execute_statement(delete(MailboxCursorRow).where(col(MailboxCursorRow.mailbox) != active_name))
