"""Classifies SMTP errors by their cause: the relay account, the message, the recipient, or the moment."""

import re
from enum import StrEnum

from aiosmtplib import (
    SMTPNotSupported,
    SMTPRecipientRefused,
    SMTPRecipientsRefused,
    SMTPResponseException,
    SMTPSenderRefused,
)

from wenda_mail.parsing.dsn import MAX_DIAGNOSTIC_CHARACTERS, extract_status_code, is_invalid_address_error
from wenda_mail.parsing.text import to_single_line
from wenda_runtime.i18n import LocalizedText

# The size, or an address or content that the relay cannot convert (RFC 3463, RFC 6531). The names are
# Microsoft's exceptions. A relay reports the first two as early as MAIL FROM, whose parameters announce them.
_MESSAGE_ERROR_TEXT = re.compile(
    r"\b5\.(2\.3|3\.4|6\.\d)\b|\bsize\b|too (large|big)|smtputf8|non-ascii|message exceeds"
    r"|(Message|Max)SubmissionExceeded|MessageTooBig|InvalidRecipients|ConversionFailed|CorruptData",
    re.IGNORECASE,
)
# Gmail's 5.2.1, Microsoft's 5.2.121 and 5.2.122, and a policy server's limit on one recipient.
_RECIPIENT_LIMIT_TEXT = re.compile(
    r"receiving (e?mail|messages) (at a rate|too quickly)|receive limit"
    r"|\brate\b.{0,30}\b(for|to) (this|the) (recipient|mailbox)",
    re.IGNORECASE,
)
# Includes Gmail's 5.4.5, Microsoft's 5.7.23x, Tencent's frequency limit, and NetEase's MI: and RP: codes.
# Microsoft's STOREDRV errors come from storing the message in the sender's own mailbox.
_ACCOUNT_ERROR_TEXT = re.compile(
    r"\b5\.4\.5\b|\b5\.7\.23\d|(sending|daily|hourly|relay|submission|message) ?(limit|quota)|rate.?limit"
    r"|frequency|too many (messages|mails|emails)|\b(MI|RP):|STOREDRV\.|send ?as ?denied"
    r"|your [\w ]{0,20}quota"
    r"|sender (address )?(rejected|verify failed)|authentication (is )?required|not authenticated",
    re.IGNORECASE,
)
_RELAY_DENIED_TEXT = re.compile(
    r"relay(ing)? (access )?(denied|not (permitted|allowed))|(unable|not permitted) to relay|authenticat",
    re.IGNORECASE,
)
_CONNECTION_LIMIT_TEXT = re.compile(
    r"(too many|concurrent|simultaneous) (\w+ ){0,2}(connections|sessions)|thread limit", re.IGNORECASE
)
_ACCOUNT_ERROR_CODES = (421, 530)  # Service not available; authentication required.
_STORAGE_EXCEEDED_CODE = 552
_INSUFFICIENT_STORAGE_CODE = 452


class DeliveryStatus(StrEnum):
    SENT = "sent"
    SENDING = "sending"  # The relay has not answered yet.
    PAUSED = "paused"  # Not attempted, because the connection or the account has failed.
    HELD = "held"  # After a restore.
    DEFERRED = "deferred"
    ACCOUNT_ERROR = "account-error"  # Other replies would probably be refused too.
    RELAY_DENIED = "relay-denied"  # For this recipient or for all: the relay's text is the same.
    FAILED = "failed"
    INVALID_ADDRESS = "dead-address"


def classify_smtp_error(error: Exception) -> tuple[DeliveryStatus, str]:
    """Return the status and the text for an `error` from sending over an authenticated connection."""
    if isinstance(error, SMTPRecipientsRefused):
        error = error.recipients[0]
    if isinstance(error, SMTPNotSupported | ValueError):
        return DeliveryStatus.FAILED, str(LocalizedText("mailbox.address_unsupported", cause=str(error)))
    status = _classify_reply(error) if isinstance(error, SMTPResponseException) else DeliveryStatus.DEFERRED
    return status, format_server_error(error)


def is_connection_limit_error(error_text: str) -> bool:
    return bool(_CONNECTION_LIMIT_TEXT.search(error_text))


def format_server_error(error: Exception) -> str:
    """Return `error` as one truncated line, which starts with its SMTP reply code if it has one."""
    text = f"{error.code} {error.message}" if isinstance(error, SMTPResponseException) else str(error)
    return to_single_line(text)[:MAX_DIAGNOSTIC_CHARACTERS] or type(error).__name__


def redact_addresses(text: str) -> str:
    """Remove mail addresses from `text`, for logs and alerts. Relays quote the recipient in their errors."""
    return re.sub(r"\S+@\S+", "…", text)


def _classify_reply(error: SMTPResponseException) -> DeliveryStatus:
    # Each line of a wrapped reply repeats the status code (RFC 2034), which would split a phrase.
    text = redact_addresses(to_single_line(re.sub(r"\n[45]\.\d+\.\d+ ", " ", error.message)))
    is_temporary = error.code < 500
    if _MESSAGE_ERROR_TEXT.search(text):
        return DeliveryStatus.DEFERRED if is_temporary else DeliveryStatus.FAILED
    if _RECIPIENT_LIMIT_TEXT.search(text):
        return DeliveryStatus.DEFERRED
    if _is_account_error(error, text):
        return DeliveryStatus.ACCOUNT_ERROR
    if is_temporary:
        return DeliveryStatus.DEFERRED
    if isinstance(error, SMTPRecipientRefused) and is_invalid_address_error(extract_status_code(text), text):
        return DeliveryStatus.INVALID_ADDRESS
    return DeliveryStatus.RELAY_DENIED if _RELAY_DENIED_TEXT.search(text) else DeliveryStatus.FAILED


def _is_account_error(error: SMTPResponseException, text: str) -> bool:
    if error.code in _ACCOUNT_ERROR_CODES or _ACCOUNT_ERROR_TEXT.search(text):
        return True
    if isinstance(error, SMTPSenderRefused):  # These two codes answer the SIZE parameter (RFC 1870).
        return (
            error.code not in (_STORAGE_EXCEEDED_CODE, _INSUFFICIENT_STORAGE_CODE) or "quota" in text.lower()
        )
    # x.2.2: the recipient's mailbox is full.
    is_about_recipient = isinstance(error, SMTPRecipientRefused) or extract_status_code(text).endswith(".2.2")
    return "quota" in text.lower() and not is_about_recipient
