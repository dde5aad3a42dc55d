"""Settings for matching, and for receiving, triaging and sending mail."""

from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    Field,
    FilePath,
    HttpUrl,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)

from wenda_mail.matching.cases import MatcherOptions, MatchMethod
from wenda_mail.parsing.headers import is_address
from wenda_mail.parsing.message import Language
from wenda_mail.server_url import ServerAccount
from wenda_mail.triage.policy import TriagePolicy
from wenda_runtime.errors import InvalidValueError
from wenda_runtime.settings import CommaSeparated, Port, RuntimeSettings

PLACEHOLDER_ADDRESS = "support@localhost"


def validate_address(text: str) -> str:
    """Return `text` trimmed and in lower case. Raise `InvalidValueError` unless it is a bare address."""
    if not is_address(text.strip()):
        raise InvalidValueError("mailbox.invalid_address")
    return text.strip().lower()


Address = Annotated[str, AfterValidator(validate_address)]  # A plain alias: FastAPI reads its metadata.
Addresses = Annotated[tuple[Address, ...], CommaSeparated]


class FaqSettings(RuntimeSettings):
    precision: float = Field(0.95, ge=0.5, lt=1)
    match_method: MatchMethod = MatchMethod.LINEAR
    semantic_model: str | None = None  # A model hub name, or a directory.
    public_url: HttpUrl | None = None
    rating_days: PositiveFloat = 30

    @property
    def matching(self) -> MatcherOptions:
        return MatcherOptions(self.precision, self.match_method, self.semantic_model)


class MailSettings(FaqSettings):
    address: Address = PLACEHOLDER_ADDRESS
    desk_name: str = ""
    aliases: Addresses = ()
    trusted_forms: Addresses = ()
    authserv_id: str | None = None
    language: Language = Language.TRADITIONAL

    smtp_host: str = "127.0.0.1"
    smtp_port: Port = 2525
    lmtp_port: Port | None = None
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    max_mail_mib: PositiveInt = 64
    max_connections: PositiveInt = 200

    imap_url: SecretStr | None = None
    imap_password: SecretStr | None = None
    imap_poll_seconds: PositiveFloat = 20
    imap_sent_folder: str | None = None

    relay_url: SecretStr | None = None
    relay_password: SecretStr | None = None
    relay_connections: PositiveInt = 4
    resend_seconds: PositiveFloat = 60

    ca_file: FilePath | None = None
    oauth_token_url: HttpUrl | None = None
    oauth_client_id: str | None = None
    oauth_client_secret: SecretStr | None = None
    oauth_refresh_token: SecretStr | None = None
    oauth_scope: str | None = None

    sender_cap: NonNegativeInt = TriagePolicy.sender_rate_limit
    conversation_cap: PositiveInt = TriagePolicy.subject_rate_limit
    overall_cap: NonNegativeInt = 5000
    drafts_only: bool = False
    acknowledge: bool = False
    notify_address: Address | None = None
    notify_webhook: HttpUrl | None = None

    @model_validator(mode="after")
    def _validate_accounts(self) -> Self:
        accounts = [account for account in (self.relay, self.mailbox) if account]
        if accounts and self.address == PLACEHOLDER_ADDRESS:
            raise InvalidValueError("mailbox.address_required")
        has_oauth = self.oauth_token_url and self.oauth_client_id and self.oauth_refresh_token
        if any(account.uses_oauth for account in accounts) and not has_oauth:
            raise InvalidValueError("mailbox.oauth_required")
        if self.mailbox and not self.mailbox.user:
            raise InvalidValueError("mailbox.imap_user_required")
        if self.notify_address and self.policy.is_own_address(self.notify_address):
            raise InvalidValueError("mailbox.notification_loop")
        return self

    @property
    def max_mail_bytes(self) -> int:
        return self.max_mail_mib * 2**20

    @property
    def relay(self) -> ServerAccount | None:
        return ServerAccount.from_url("WENDA_RELAY_URL", "smtp", self.relay_url, self.relay_password)

    @property
    def mailbox(self) -> ServerAccount | None:
        return ServerAccount.from_url("WENDA_IMAP_URL", "imap", self.imap_url, self.imap_password)

    @property
    def policy(self) -> TriagePolicy:
        return TriagePolicy(
            address=self.address,
            aliases=self.aliases,
            trusted_forms=self.trusted_forms,
            authserv_id=self.authserv_id and self.authserv_id.lower(),
            sender_rate_limit=self.sender_cap,
            subject_rate_limit=self.conversation_cap,
            overall_rate_limit=self.overall_cap,
            drafts_only=self.drafts_only,
            sends_acknowledgements=self.acknowledge,
            notification_address=self.notify_address,
        )
