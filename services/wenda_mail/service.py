"""Builds the mail service's handlers and jobs. A queue whose server is not configured keeps its events."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from wenda_mail.conversations.handlers import EscalationHandler, RatingHandler, WebhookHandler
from wenda_mail.inbound.handler import MailReceivedHandler
from wenda_mail.inbound.imap_poller import ImapPoller
from wenda_mail.inbound.smtp_server import SmtpServer
from wenda_mail.inbound.spool import SpoolWriter
from wenda_mail.learning.handlers import EntrySuggestionHandler, QuestionTestHandler
from wenda_mail.learning.live_matcher import LiveMatcher
from wenda_mail.mailbox_config.connection_test import ConnectionTestHandler
from wenda_mail.mailbox_config.reloader import MailboxComponents, MailboxReloader
from wenda_mail.outbound.handlers import ReplyHandler, SentFolderHandler
from wenda_mail.parsing.parser import parse_messages
from wenda_mail.settings import MailSettings
from wenda_mail.transport.imap_client import ImapClient
from wenda_mail.transport.oauth import AccessTokenProvider
from wenda_mail.transport.smtp_client import SmtpConnectionPool
from wenda_runtime.bus.handlers import AnyHandler
from wenda_runtime.db.database import Database
from wenda_runtime.logs import log
from wenda_runtime.process.runner import Service
from wenda_runtime.process.worker import WorkerProcess


@asynccontextmanager
async def open_service(settings: MailSettings, database: Database) -> AsyncIterator[Service]:
    """Start the worker process, train the matcher and bind the SMTP port, and then yield the service."""
    async with AsyncExitStack() as stack:
        worker = await stack.enter_async_context(WorkerProcess(is_high_priority=True))
        await worker.run(parse_messages, [])  # Imports the parser before the first mail needs it.
        matcher = await stack.enter_async_context(LiveMatcher(settings, database, worker))
        reloader = await stack.enter_async_context(
            MailboxReloader(settings, database, partial(_build_mailbox_components, database, worker, matcher))
        )
        handlers: list[AnyHandler] = [
            EscalationHandler(settings),
            RatingHandler(),
            QuestionTestHandler(matcher),
            EntrySuggestionHandler(matcher),
            ConnectionTestHandler(settings, database),
        ]
        if settings.notify_webhook:
            handlers.append(WebhookHandler(str(settings.notify_webhook), settings.language, database))

        smtp_server = SmtpServer(settings, SpoolWriter(database))
        await smtp_server.start_listening()
        jobs = [smtp_server.serve_until_stopped, reloader.run]
        yield Service(handlers, jobs, handler_groups=[reloader.handler_group])


def _build_mailbox_components(
    database: Database, worker: WorkerProcess, matcher: LiveMatcher, settings: MailSettings
) -> MailboxComponents:
    components = MailboxComponents([MailReceivedHandler(settings.policy, database, worker, matcher)])
    token_provider = AccessTokenProvider(settings, database)
    if settings.relay:
        smtp_pool = SmtpConnectionPool(settings.relay, settings, token_provider)
        components.exit_stack.push_async_callback(smtp_pool.close)
        reply_handler = ReplyHandler(settings, database, smtp_pool)
        components.exit_stack.push_async_callback(reply_handler.close)
        components.handlers.append(reply_handler)
    else:
        log.warning(
            "no relay: replies wait for WENDA_RELAY_URL, or a mailbox from the console", service="mail"
        )
    if settings.mailbox:
        imap_client = ImapClient(settings.mailbox, settings, token_provider)
        components.exit_stack.push_async_callback(imap_client.close)
        components.handlers.append(SentFolderHandler(settings, database, imap_client))
        components.jobs.append(ImapPoller(settings, database, imap_client).run)
    return components
