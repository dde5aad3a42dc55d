"""Import of questions from archived mail, for labeling. It never sends a reply."""

import imaplib
import mailbox
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import closing
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path

from imap_tools import ImapToolsError

from wenda_mail.learning.repository import store_feedback
from wenda_mail.learning.training_data import FeedbackRecord
from wenda_mail.parsing.parser import parse_message
from wenda_mail.settings import MailSettings
from wenda_mail.transport.imap_client import ImapClient
from wenda_mail.transport.oauth import AccessTokenProvider
from wenda_mail.triage.policy import TriagePolicy
from wenda_mail.triage.rules import needs_matching
from wenda_runtime.db.database import Database
from wenda_runtime.errors import InvalidInputError, format_error

COMMIT_BATCH_SIZE = 200


@dataclass
class ArchiveImportSummary:
    """The numbers of mails read and of questions found in them."""

    mails: int = 0
    questions: int = 0


async def import_archive(
    database: Database, policy: TriagePolicy, raw_messages: AsyncIterable[bytes]
) -> ArchiveImportSummary:
    """Store the questions in `raw_messages` as unlabeled feedback. Importing is idempotent."""
    summary = ArchiveImportSummary()
    batch: list[FeedbackRecord] = []

    async def commit_batch() -> None:
        async with database.write() as uow:
            await store_feedback(uow, batch)
        summary.questions += len(batch)
        batch.clear()

    async for content in raw_messages:
        summary.mails += 1
        if record := _build_feedback_record(content, policy):
            batch.append(record)
        if len(batch) == COMMIT_BATCH_SIZE:
            await commit_batch()
    await commit_batch()
    return summary


async def iter_mbox_messages(path: Path) -> AsyncIterator[bytes]:
    with closing(_open_mbox(path)) as mbox:
        for key in mbox.iterkeys():
            yield mbox.get_bytes(key)


async def iter_imap_messages(settings: MailSettings, database: Database, folder: str) -> AsyncIterator[bytes]:
    """Yield the messages of an IMAP `folder` that are within the size limit, without marking them as seen."""
    if not settings.mailbox:
        raise InvalidInputError("faq.mailbox_not_connected")
    server_url = replace(settings.mailbox, folder=folder)
    client = ImapClient(server_url, settings, AccessTokenProvider(settings, database))
    try:
        uids = await client.list_uids_after(0)
        infos = await client.fetch_message_infos(uids[0], uids[-1]) if uids else {}
        for uid, info in infos.items():
            if info.size <= settings.max_mail_bytes and (content := await client.fetch_message(uid)):
                yield content
    except (OSError, ImapToolsError, imaplib.IMAP4.error) as error:
        raise InvalidInputError(
            "faq.folder_unreadable", folder=client.name, cause=format_error(error)
        ) from error
    finally:
        await client.close()


def _open_mbox(path: Path) -> mailbox.mbox:
    try:
        mbox = mailbox.mbox(path, create=False)
    except (OSError, mailbox.NoSuchMailboxError) as error:
        raise InvalidInputError("faq.mbox_unreadable", source=str(path)) from error
    if not len(mbox):
        mbox.close()
        raise InvalidInputError("faq.mbox_invalid", source=str(path))
    return mbox


def _build_feedback_record(content: bytes, policy: TriagePolicy) -> FeedbackRecord | None:
    """Return a record for the first mail of a conversation, or `None`. Later mails need their context."""
    message = parse_message(content)
    if (
        message.parse_error
        or message.references
        or message.has_subject_prefix
        or not needs_matching(message, policy)
    ):
        return None
    customer = policy.get_customer_address(message)
    digest = blake2b(f"{customer}\n{message.question}".encode(), digest_size=8).hexdigest()
    return FeedbackRecord(f"past-{digest}", customer, message.question)
