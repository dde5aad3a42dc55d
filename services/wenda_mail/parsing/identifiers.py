"""The identifiers that Wenda writes into outgoing mail, and the patterns that find them in incoming mail."""

import re
from secrets import token_hex

_ID = "[0-9a-f]{16}"
OWN_MESSAGE_ID = re.compile(rf"<wenda\.(?P<conversation>{_ID})\.(?P<reply>{_ID})@")
REFERENCE_CODE = re.compile(rf"W-({_ID})")
NOTIFICATION_SUBJECT_PREFIX = "[Wenda]"


def generate_short_id() -> str:
    """Return a random 64-bit id for a mail, conversation or reply. It is short enough to type."""
    return token_hex(8)


def format_message_id(conversation_id: str, reply_id: str, domain: str) -> str:
    return f"<wenda.{conversation_id}.{reply_id}@{domain}>"


def format_reference_code(conversation_id: str) -> str:
    return f"W-{conversation_id}"
