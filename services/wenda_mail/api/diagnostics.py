"""Connection checks that log in to the mail servers and send nothing."""

from wenda_mail.mailbox_config.repository import load_effective_settings
from wenda_mail.settings import MailSettings
from wenda_mail.transport.imap_client import ImapClient
from wenda_mail.transport.oauth import AccessTokenProvider
from wenda_mail.transport.smtp_client import SmtpConnectionPool
from wenda_runtime.db.database import Database


async def check_relay(database: Database, settings: MailSettings) -> str | None:
    """Log in to the effective SMTP relay, and return its host name, or `None` if there is no relay."""
    async with database.read() as session:
        settings = await load_effective_settings(session, settings)
    if not settings.relay:
        return None
    pool = SmtpConnectionPool(settings.relay, settings, AccessTokenProvider(settings, database))
    (await pool.connect()).close()
    return settings.relay.host


async def check_mailbox(database: Database, settings: MailSettings) -> str | None:
    """Open the effective IMAP folder, and return its full name, or `None` if there is no mailbox."""
    async with database.read() as session:
        settings = await load_effective_settings(session, settings)
    if not settings.mailbox:
        return None
    client = ImapClient(settings.mailbox, settings, AccessTokenProvider(settings, database))
    await client.fetch_uid_validity()
    await client.close()
    return client.name
