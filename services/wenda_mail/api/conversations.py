"""Agent actions that depend on the effective mail settings."""

from collections.abc import Sequence

from wenda_mail.conversations.agent_actions import answer_conversation
from wenda_mail.mailbox_config.repository import load_effective_settings
from wenda_mail.settings import MailSettings
from wenda_runtime.db.unit_of_work import UnitOfWork


async def send_agent_reply(
    uow: UnitOfWork,
    settings: MailSettings,
    conversation_id: str,
    *,
    entries: Sequence[str] = (),
    text: str = "",
    files: Sequence[tuple[str, bytes]] = (),
    author: str = "",
    expected_revision: int | None = None,
) -> str:
    """Queue an agent's reply, and return its id. See `answer_conversation` for the keyword parameters.

    It refuses to write to the desk's own addresses, including that of a mailbox connected in the console.
    """
    effective_settings = await load_effective_settings(uow, settings)
    return await answer_conversation(
        uow,
        conversation_id,
        entries=entries,
        text=text,
        files=files,
        author=author,
        expected_revision=expected_revision,
        policy=effective_settings.policy,
    )
