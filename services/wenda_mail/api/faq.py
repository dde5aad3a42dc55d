"""Operations on the stored FAQ that run in the caller's process.

The tokenizer and the mail parser are slow to load, so the functions that need them import them.
"""

from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_mail.faq.repository import load_lexicon
from wenda_mail.learning.repository import list_unanswered_feedback, load_training_data
from wenda_mail.settings import MailSettings
from wenda_runtime.db.database import Database
from wenda_runtime.errors import NotFoundError

if TYPE_CHECKING:
    from wenda_mail.learning.archive_import import ArchiveImportSummary
    from wenda_mail.learning.evaluation import ReadinessReport
    from wenda_mail.learning.suggestions import EntrySuggestion


async def load_readiness_report(session: AsyncSession, settings: MailSettings) -> ReadinessReport:
    """Train a matcher on the stored FAQ and feedback, and report how ready it is for automatic replies."""
    from wenda_mail.learning.evaluation import compute_readiness
    from wenda_mail.learning.trainer import FaqTrainer

    training_data = await load_training_data(session)
    return compute_readiness(training_data, FaqTrainer(settings.matching).train(training_data))


async def load_entry_suggestions(session: AsyncSession) -> list[EntrySuggestion]:
    """Cluster the unanswered questions. The groups with the most customers come first."""
    from wenda_mail.learning.suggestions import MAX_CLUSTERED_QUESTIONS, suggest_entries

    feedback = await list_unanswered_feedback(session, MAX_CLUSTERED_QUESTIONS)
    return suggest_entries(feedback, await load_lexicon(session))


async def load_group_questions(session: AsyncSession, group_ids: Sequence[str]) -> dict[str, str]:
    """Return the questions in the given groups of `load_entry_suggestions`, by mail id."""
    groups = {suggestion.group: suggestion.mails for suggestion in await load_entry_suggestions(session)}
    questions: dict[str, str] = {}
    for group_id in group_ids:
        if group_id not in groups:
            raise NotFoundError("api.group_not_found", group_id=group_id)
        questions |= groups[group_id]
    return questions


async def import_mail_archive(
    database: Database, settings: MailSettings, source: Path | str, on_progress: Callable[[float], None]
) -> ArchiveImportSummary:
    """Store the questions of past mail for labeling. `on_progress` receives 1 for each message.

    `source` is the path of an mbox file, or the name of a folder in the effective IMAP mailbox.
    """
    from wenda_mail.learning.archive_import import import_archive, iter_imap_messages, iter_mbox_messages
    from wenda_mail.mailbox_config.repository import load_effective_settings

    async with database.read() as session:
        settings = await load_effective_settings(session, settings)
    messages = (
        iter_mbox_messages(source)
        if isinstance(source, Path)
        else iter_imap_messages(settings, database, source)
    )

    async def iter_with_progress() -> AsyncIterator[bytes]:
        async for content in messages:
            on_progress(1)
            yield content

    return await import_archive(database, settings.policy, iter_with_progress())
