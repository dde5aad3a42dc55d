"""The IMAP client. It reads without changing flags, and its only write is an append to the Sent folder."""

import asyncio
import imaplib
import re
import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from itertools import batched
from typing import Any

from imap_tools import (
    AND,
    BaseMailBox,
    ImapToolsError,
    MailBox,
    MailboxFolderSelectError,
    MailBoxStartTls,
    MailBoxUnencrypted,
    MailMessageFlags,
)

from wenda_mail.server_url import ServerAccount
from wenda_mail.settings import MailSettings
from wenda_mail.transport.oauth import AccessTokenProvider

TIMEOUT_SECONDS = 60
FETCH_BATCH_SIZE = 500  # Servers limit the length of a command line.
SENT_FOLDER_NAMES = (
    "sent",
    "sent items",
    "sent messages",
    "sent mail",
    "已发送",
    "已發送",
    "寄件備份",
    "已傳送",
)

_INFO_ITEMS = "(UID RFC822.SIZE INTERNALDATE)"
_UID = re.compile(rb"\bUID (\d+)")
_SIZE = re.compile(rb"RFC822\.SIZE (\d+)")
_INTERNAL_DATE = re.compile(rb'INTERNALDATE "([^"]+)"')


@dataclass(frozen=True)
class ImapMessageInfo:
    size: int  # In bytes.
    arrived_at: datetime


class ImapClient:
    """One connection, which runs one command at a time in a thread, and is reopened after any error."""

    def __init__(
        self, account: ServerAccount, settings: MailSettings, token_provider: AccessTokenProvider
    ) -> None:
        self.name = account.folder_key
        self._account = account
        self._token_provider = token_provider
        self._tls_context = ssl.create_default_context(cafile=settings.ca_file)
        self._sent_folder = settings.imap_sent_folder
        self._lock = asyncio.Lock()
        self._connection: BaseMailBox | None = None

    async def fetch_uid_validity(self) -> int:
        """Open the folder read-only, and return its UIDVALIDITY."""

        def examine_folder(connection: BaseMailBox) -> int:
            connection.folder.set(self._account.folder, readonly=True)
            return int(connection.client.response("UIDVALIDITY")[1][-1] or 0)

        return await self._run_command(examine_folder)

    async def list_uids_after(self, uid: int) -> list[int]:
        """Return the UIDs that are greater than `uid`, in order. FETCH would omit an unreadable message."""

        def search_uids(connection: BaseMailBox) -> list[int]:
            self._select_folder(connection)
            status, response = connection.client.uid("SEARCH", "UID", f"{uid + 1}:*")
            if status != "OK":
                raise imaplib.IMAP4.error(f"SEARCH was refused: {response[0]!r}")
            uids = {int(match) for line in response for match in re.findall(rb"\d+", line or b"")}
            # A range that ends in * always includes the last message (RFC 3501, section 6.4.8).
            return sorted(listed_uid for listed_uid in uids if listed_uid > uid)

        return await self._run_command(search_uids)

    async def fetch_message_infos(self, first_uid: int, last_uid: int) -> dict[int, ImapMessageInfo]:
        """Return the size and arrival time by UID, for each message in the range that is reported."""
        return _parse_message_infos(await self._fetch_items(f"{first_uid}:{last_uid}", _INFO_ITEMS))

    async def fetch_message(self, uid: int, *, headers_only: bool = False) -> bytes | None:
        """Return the raw message, or `None` if the server does not. The message may exist all the same."""
        section = "HEADER" if headers_only else ""
        response = await self._fetch_items(str(uid), f"(BODY.PEEK[{section}])")
        return next((item[1] for item in response if isinstance(item, tuple) and item[1].strip()), None)

    async def list_arrival_times_in_other_folders(self, since: datetime) -> list[datetime]:
        """Return the arrival times outside the polled folder, from shortly before `since`."""
        criteria = AND(date_gte=since.date() - timedelta(days=1))  # SINCE ignores time zones.

        def list_arrival_times(connection: BaseMailBox) -> list[datetime]:
            lines: list[Any] = []
            for folder in connection.folder.list():
                with suppress(MailboxFolderSelectError):  # A folder that only contains folders.
                    if folder.name != self._account.folder:
                        connection.folder.set(folder.name, readonly=True)
                        for uids in batched(connection.uids(criteria), FETCH_BATCH_SIZE, strict=False):
                            lines += connection.client.uid("FETCH", ",".join(uids), _INFO_ITEMS)[1]
            connection.folder.set(self._account.folder, readonly=True)
            return [info.arrived_at for info in _parse_message_infos(lines).values()]

        return await self._run_command(list_arrival_times)

    async def append_to_sent_folder(self, message_id: str, content: bytes) -> None:
        """Append `content` to the Sent folder, unless that folder already contains `message_id`."""

        def append_message(connection: BaseMailBox) -> None:
            folder = self._sent_folder = self._sent_folder or _ensure_sent_folder(connection)
            connection.folder.set(folder, readonly=True)
            # Google and Microsoft store a copy of what they relay, and a retry may repeat this call.
            if not _has_message(connection, message_id):
                connection.append(content, folder, flag_set=[MailMessageFlags.SEEN])

        await self._run_command(append_message)

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(OSError):
                connection.client.shutdown()

    def _select_folder(self, connection: BaseMailBox) -> None:
        if connection.folder.get() != self._account.folder:
            connection.folder.set(self._account.folder, readonly=True)

    async def _fetch_items(self, uid_range: str, data_items: str) -> list[Any]:
        """Return the data of a FETCH. After a NO, that is other messages' attributes, and no text."""

        def send_fetch(connection: BaseMailBox) -> list[Any]:
            self._select_folder(connection)
            status, response = connection.client.uid("FETCH", uid_range, data_items)
            if status == "OK":
                return response
            # imaplib would return this data as the response to the next FETCH.
            return [item for item in connection.client.response("FETCH")[1] if isinstance(item, bytes)]

        return await self._run_command(send_fetch)

    async def _run_command[T](self, command: Callable[[BaseMailBox], T]) -> T:
        async with self._lock:
            try:
                if not self._connection:
                    token = await self._token_provider.get_token() if self._account.uses_oauth else None
                    self._connection = await asyncio.to_thread(self._open_connection, token)
                return await asyncio.to_thread(command, self._connection)
            except Exception:
                self._token_provider.invalidate_token()
                await self.close()
                raise

    def _open_connection(self, token: str | None) -> BaseMailBox:
        account = self._account
        connection: BaseMailBox
        if account.implicit_tls or account.start_tls:
            tls_class = MailBox if account.implicit_tls else MailBoxStartTls
            connection = tls_class(account.host, account.port, TIMEOUT_SECONDS, ssl_context=self._tls_context)
        else:
            connection = MailBoxUnencrypted(account.host, account.port, TIMEOUT_SECONDS)
        if token:
            connection.xoauth2(account.user, token, initial_folder=None)
        else:
            connection.login(account.user, account.password, initial_folder=None)
        with suppress(imaplib.IMAP4.error):  # NetEase opens no folder before an ID command (RFC 2971).
            connection.client.xatom("ID", '("name" "Wenda")')
        return connection


def _parse_message_infos(response: list[Any]) -> dict[int, ImapMessageInfo]:
    return dict(filter(None, (_parse_message_info(line) for line in response if isinstance(line, bytes))))


def _parse_message_info(line: bytes) -> tuple[int, ImapMessageInfo] | None:
    uid, size, internal_date = _UID.search(line), _SIZE.search(line), _INTERNAL_DATE.search(line)
    if uid and size and internal_date:  # Otherwise it is an unsolicited FLAGS update.
        with suppress(ValueError):
            arrived_at = parsedate_to_datetime(internal_date[1].decode().replace("-0000", "+0000"))
            return int(uid[1]), ImapMessageInfo(int(size[1]), arrived_at.astimezone(UTC))
    return None


def _ensure_sent_folder(connection: BaseMailBox) -> str:
    """Return the name of the folder with the Sent attribute (RFC 6154) or a known name, or create one."""
    folders = connection.folder.list()
    names = [folder.name for folder in folders if "\\Sent" in folder.flags] or [
        folder.name for folder in folders if re.split("[./]", folder.name)[-1].lower() in SENT_FOLDER_NAMES
    ]
    if names:
        return names[0]
    connection.folder.create("Sent")
    return "Sent"


def _has_message(connection: BaseMailBox, message_id: str) -> bool:
    with suppress(ImapToolsError, imaplib.IMAP4.error):  # Some servers cannot search by header.
        return bool(connection.uids(f'HEADER Message-ID "{message_id}"'))
    return False
