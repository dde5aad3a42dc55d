"""Polls an IMAP folder by UID for the messages that arrive after the first connection."""

import asyncio
from collections.abc import Awaitable
from datetime import timedelta
from email.utils import format_datetime
from functools import partial

from wenda_mail.inbound.spool import RawMessage, store_raw_messages
from wenda_mail.schema import MailboxCursorRow
from wenda_mail.settings import MailSettings
from wenda_mail.status_flags import MAILBOX_FAILING
from wenda_mail.transport.imap_client import ImapClient, ImapMessageInfo
from wenda_runtime.clock import get_current_time, wait_until_set
from wenda_runtime.db.database import Database
from wenda_runtime.db.leases import run_with_lease
from wenda_runtime.db.retry import retry_on_database_outage
from wenda_runtime.db.status_flags import clear_status_flag, set_status_flag
from wenda_runtime.errors import format_error
from wenda_runtime.logs import log

MAX_CLOCK_SKEW = timedelta(minutes=10)  # Between the IMAP server and this host.
MAX_CLOCK_ERROR = timedelta(hours=15)  # Of a clock that is set to the wrong time zone.
TIME_RESOLUTION = timedelta(seconds=1)  # Of INTERNALDATE.
MAX_BACKOFF_FACTOR = 30  # Polling backs off, because providers lock an account after repeated failed logins.
TOLERATED_FAILURE_COUNT = 1  # Servers close idle connections, so a single failure sets no status flag.
# A message that cannot be fetched is tried in polls 1, 2, 4 and so on, and after this one becomes a stub.
MAX_POLL_COUNT = 16


class _FolderRenumberedError(Exception):
    """UIDVALIDITY changed during a poll, so the listed UIDs are invalid."""


class ImapPoller:
    def __init__(self, settings: MailSettings, database: Database, client: ImapClient) -> None:
        self._settings = settings
        self._database = database
        self._client = client

    async def run(self, stop: asyncio.Event) -> None:
        """Poll until `stop` is set, while this replica holds the mailbox's lease."""
        await run_with_lease(self._database, f"mailbox {self._client.name}", self._poll_with_backoff, stop)

    async def poll_once(self, stop: asyncio.Event) -> None:
        """Store the messages that are newer than the cursor, and then retry those that failed before."""
        cursor = await self._load_cursor(await self._client.fetch_uid_validity())
        pending_uids = set(map(int, cursor.pending_poll_counts))
        listed_uids = await self._client.list_uids_after(min(pending_uids, default=cursor.last_uid + 1) - 1)
        for uid in pending_uids.difference(listed_uids):
            log.warning("mail left the mailbox before it could be fetched", service="mail", uid=uid)
            del cursor.pending_poll_counts[str(uid)]
        new_uids = [uid for uid in listed_uids if uid > cursor.last_uid]
        infos = await self._fetch_infos(cursor, new_uids)
        for uid in [*new_uids, *sorted(pending_uids.intersection(listed_uids))]:
            if stop.is_set():
                return
            await self._poll_message(cursor, uid, infos.get(uid))
        await self._store_cursor(cursor)

    async def _poll_message(self, cursor: MailboxCursorRow, uid: int, info: ImapMessageInfo | None) -> None:
        """Store the message `uid` or its stub, skip it as old, or leave it pending."""
        cursor.last_uid = max(cursor.last_uid, uid)
        poll_count = cursor.pending_poll_counts.pop(str(uid), 0) + 1
        if poll_count.bit_count() > 1:
            cursor.pending_poll_counts[str(uid)] = poll_count
            return
        info = info or (await self._fetch_infos(cursor, [uid])).get(uid)
        if info and info.arrived_at < cursor.not_before:
            return
        message = await self._fetch_message(cursor, uid, info)
        if not message:
            log.warning("mail could not be fetched", service="mail", uid=uid, poll_count=poll_count)
            if poll_count < MAX_POLL_COUNT:
                cursor.pending_poll_counts[str(uid)] = poll_count
            else:
                message = await self._build_stub(cursor, uid, info)
        if info:  # If UIDVALIDITY changes, polling must resume no later than at the oldest pending message.
            arrived_at = min(info.arrived_at, get_current_time() + MAX_CLOCK_SKEW)
            cursor.newest_at = (min if cursor.pending_poll_counts else max)(cursor.newest_at, arrived_at)
        await self._store_cursor(cursor, message)

    async def _poll_with_backoff(self, stop: asyncio.Event) -> None:
        failure_count = 0
        while not stop.is_set():
            try:
                await self.poll_once(stop)
                failure_count = 0
            except Exception as error:
                log.error("mailbox unavailable", service="mail", error=format_error(error))
                failure_count += 1
                if failure_count > TOLERATED_FAILURE_COUNT:
                    await retry_on_database_outage(partial(self._set_failure_flag, format_error(error)))
            backoff_factor = min(2**failure_count, MAX_BACKOFF_FACTOR)
            await wait_until_set(stop, backoff_factor * self._settings.imap_poll_seconds)

    async def _set_failure_flag(self, error_text: str) -> None:
        async with self._database.write() as uow:
            await set_status_flag(uow, MAILBOX_FAILING, error_text)

    async def _load_cursor(self, uid_validity: int) -> MailboxCursorRow:
        async with self._database.read() as session:
            cursor = await session.get(MailboxCursorRow, self._client.name)
        if not cursor:
            return await self._create_cursor(uid_validity)
        if cursor.uid_validity != uid_validity:
            # All UIDs are invalid, so polling resumes by arrival time. That fetches the newest message
            # again, and triage ignores it as a duplicate.
            log.warning("mailbox renumbered", service="mail")
            cursor.uid_validity, cursor.last_uid, cursor.not_before = uid_validity, 0, cursor.newest_at
            cursor.pending_poll_counts = {}
        if cursor.not_before > get_current_time() + MAX_CLOCK_SKEW:  # The clock was set back.
            cursor.not_before = cursor.newest_at = get_current_time() - MAX_CLOCK_SKEW
        return cursor

    async def _create_cursor(self, uid_validity: int) -> MailboxCursorRow:
        """Store a cursor that skips all existing messages, and old ones that are moved into the folder.

        This host's clock may be ahead of the server's, so the limit is the newest arrival time in any folder.
        """
        now = get_current_time()
        cursor = MailboxCursorRow(
            mailbox=self._client.name, uid_validity=uid_validity, last_uid=0, not_before=now, newest_at=now
        )
        # First, because a copy of a message that arrives after the listing must not raise the limit.
        other_times = await self._try_fetch(
            cursor, self._client.list_arrival_times_in_other_folders(now - MAX_CLOCK_ERROR)
        )
        old_uids = await self._client.list_uids_after(0)
        infos = await self._fetch_infos(cursor, old_uids)
        own_limits = [info.arrived_at + TIME_RESOLUTION for info in infos.values()]
        limits = [now - MAX_CLOCK_ERROR, *own_limits, *(time + TIME_RESOLUTION for time in other_times or [])]
        has_own_times = infos.keys() >= set(old_uids)
        if other_times is None or not has_own_times:  # A message without a time may be the newest.
            limits.append(now)
        cursor.last_uid = max(old_uids, default=0)
        # A limit that is not in the past would skip new mail.
        cursor.not_before = max(limit if limit < now else now - MAX_CLOCK_SKEW for limit in limits)
        newest_at = max([cursor.not_before, *own_limits]) if has_own_times else now
        cursor.newest_at = min(newest_at, now + MAX_CLOCK_SKEW)
        await self._store_cursor(cursor)
        log.info("mailbox connected", service="mail", old_mails_left_alone=len(old_uids))
        return cursor

    async def _fetch_infos(self, cursor: MailboxCursorRow, uids: list[int]) -> dict[int, ImapMessageInfo]:
        if not uids:
            return {}
        return await self._try_fetch(cursor, self._client.fetch_message_infos(uids[0], uids[-1])) or {}

    async def _fetch_message(
        self, cursor: MailboxCursorRow, uid: int, info: ImapMessageInfo | None
    ) -> RawMessage | None:
        if not info:  # It may be old or oversized.
            return None
        is_too_large = info.size > self._settings.max_mail_bytes
        content = await self._try_fetch(cursor, self._client.fetch_message(uid, headers_only=is_too_large))
        return RawMessage(content, size=info.size if is_too_large else 0) if content else None

    async def _build_stub(
        self, cursor: MailboxCursorRow, uid: int, info: ImapMessageInfo | None
    ) -> RawMessage:
        """Return the message's headers, or else a subject by which an agent can find it in the mailbox."""
        headers = await self._try_fetch(cursor, self._client.fetch_message(uid, headers_only=True))
        arrived_at = info.arrived_at if info else get_current_time()
        subject = f"UID {uid}, {format_datetime(arrived_at.astimezone())}"
        return RawMessage(headers or f"Subject: {subject}\r\n\r\n".encode(), is_stub=True)

    async def _try_fetch[T](self, cursor: MailboxCursorRow, fetch: Awaitable[T]) -> T | None:
        """Return the result of `fetch`, or `None` if it fails although the server is available.

        Dovecot closes the connection for a message that it cannot read, so a new one is the test.
        """
        try:
            return await fetch
        except Exception as error:
            if await self._client.fetch_uid_validity() != cursor.uid_validity:
                raise _FolderRenumberedError from error
            return None

    async def _store_cursor(self, cursor: MailboxCursorRow, message: RawMessage | None = None) -> None:
        """Commit `cursor` and `message` together, so that a crash neither skips nor duplicates a message."""
        async with self._database.write() as uow:
            await uow.merge(cursor)
            await clear_status_flag(uow, MAILBOX_FAILING)
            await store_raw_messages(uow, [message] if message else [])
