"""Notifies the team of escalations by mail and webhook, and escalates answers that are rated unhelpful."""

from datetime import timedelta

from sqlalchemy import func
from sqlmodel import select

from wenda_mail.conversations.transitions import acquire_triage_lock, enqueue_reply, escalate_conversation
from wenda_mail.events import (
    ESCALATION_QUEUE,
    RATING_QUEUE,
    WEBHOOK_QUEUE,
    MailEscalated,
    MailRated,
    WebhookDue,
)
from wenda_mail.parsing.headers import strip_subaddress
from wenda_mail.parsing.identifiers import format_reference_code
from wenda_mail.parsing.message import Language
from wenda_mail.schema import ConversationRow, MailRow, ReplyKind, ReplyRow
from wenda_mail.settings import MailSettings
from wenda_runtime.bus.handlers import Handler, HandlerResult
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.database import Database
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.events import Event
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.webhooks import post_webhook

MAX_NOTIFICATIONS_PER_HOUR = 60  # By mail. More would add no information, and the limit ends any mail loop.


class EscalationHandler(Handler[MailEscalated, None]):
    """Enqueues the notification mail and the webhook call for an escalation."""

    queue = ESCALATION_QUEUE

    def __init__(self, settings: MailSettings) -> None:
        self._address = settings.notify_address
        self._webhook_url = settings.notify_webhook

    async def prepare(self, event: Event[MailEscalated]) -> None:
        return None

    async def apply(self, uow: UnitOfWork, event: Event[MailEscalated], prepared: None) -> HandlerResult:
        escalation = event.data
        if not (escalation.should_notify and (self._address or self._webhook_url)):
            return HandlerResult("waiting", reason=escalation.reason)
        if self._webhook_url:
            uow.publish_event(WebhookDue(**escalation.model_dump()), event)
        if self._address and await _count_recent_replies(uow, self._address) < MAX_NOTIFICATIONS_PER_HOUR:
            reply_values = enqueue_reply(
                uow,
                ReplyKind.NOTIFICATION,
                escalation.conversation_id,
                escalation.mail_id,
                self._address,
                text=escalation.reason,
            )
            await uow.insert_rows(ReplyRow, [reply_values])
        return HandlerResult("team told", reason=escalation.reason)


async def _count_recent_replies(uow: UnitOfWork, address: str) -> int:
    """Return the number of mails to `address` in the last hour."""
    statement = select(func.count()).where(
        ReplyRow.mailbox == strip_subaddress(address),
        ReplyRow.created_at > get_current_time() - timedelta(hours=1),
    )
    return (await uow.exec(statement)).one()


class WebhookHandler(Handler[WebhookDue, str]):
    """Posts an escalation to the team's webhook."""

    queue = WEBHOOK_QUEUE

    def __init__(self, url: str, language: Language, database: Database) -> None:
        self._language = language
        self._url = url
        self._database = database

    async def prepare(self, event: Event[WebhookDue]) -> str:
        async with self._database.read() as session:
            conversation = await session.get(ConversationRow, event.data.conversation_id)
        if not conversation:
            return "erased"
        reference = format_reference_code(conversation.id)
        payload = {
            # Chat tools render `text` as markup, so it contains nothing that the customer wrote.
            "text": f"Wenda: {reference} waits for a person ({event.data.reason})",
            "conversation_id": conversation.id,
            "reason": event.data.reason,
            "customer": conversation.customer,
            "subject": conversation.subject,
        }
        chat_text = LocalizedText("operations.conversation_waiting", reference=reference)
        await post_webhook(self._url, payload, chat_text=chat_text.render(self._language.value))
        return "posted"

    async def apply(self, uow: UnitOfWork, event: Event[WebhookDue], prepared: str) -> HandlerResult:
        return HandlerResult(prepared)


class RatingHandler(Handler[MailRated, None]):
    """Escalates the conversation when a customer rates its answer as unhelpful."""

    queue = RATING_QUEUE

    async def prepare(self, event: Event[MailRated]) -> None:
        return None

    async def apply(self, uow: UnitOfWork, event: Event[MailRated], prepared: None) -> HandlerResult:
        if event.data.helped:
            return HandlerResult("helped")
        await acquire_triage_lock(uow)
        mail = await uow.get(MailRow, event.data.mail_id)
        if not (mail and mail.conversation_id):
            return HandlerResult("erased")
        await escalate_conversation(uow, mail.conversation_id, mail.id, "did-not-help")
        return HandlerResult("reopened", conversation_id=mail.conversation_id)
