"""The support addresses, trusted senders and rate limits that triage applies."""

import re
from dataclasses import dataclass
from functools import cached_property

from wenda_mail.parsing.headers import is_no_reply, parse_first_mailbox, strip_subaddress
from wenda_mail.parsing.message import ParsedMessage

_LIST_NAME_HEADERS = ("list-id", "list-post", "mailing-list", "x-beenthere", "x-mailing-list")
_FORM_FIELD = re.compile(r"^(e-?mail|message|信箱|[郵邮]箱|姓名|留言)\s*[:：]", re.IGNORECASE | re.MULTILINE)
_WEBSITE_SENDER = re.compile(
    r"(wordpress|www(-data)?|apache|nobody|(web|contact)?[-_.]?forms?|web(site|master)|notifications?)@"
)


def has_form_fields(message: ParsedMessage) -> bool:
    return bool(_FORM_FIELD.search(message.body_excerpt))


@dataclass(frozen=True)
class TriagePolicy:
    """The settings that triage depends on. Rate limits count automatic answers and acknowledgements."""

    address: str
    aliases: tuple[str, ...] = ()  # Groups and aliases that deliver to `address`.
    trusted_forms: tuple[str, ...] = ()
    authserv_id: str | None = None
    sender_rate_limit: int = 3  # Per day and mailbox.
    subject_rate_limit: int = 2  # Per hour and echoed subject.
    overall_rate_limit: int | None = None  # Per hour.
    drafts_only: bool = False
    sends_acknowledgements: bool = False
    notification_address: str | None = None

    @cached_property
    def own_addresses(self) -> frozenset[str]:
        return frozenset((self.address, *self.aliases))

    def is_own_address(self, address: str) -> bool:
        """Return whether `address` is the support address or an alias, with or without a subaddress."""
        return address in self.own_addresses or strip_subaddress(address) in self.own_addresses

    def is_from_own_group(self, message: ParsedMessage) -> bool:
        """Return whether list headers name one of `own_addresses`, also in the form `help.example.com`."""
        list_names = set(re.split(r"[\s<>:;,?]+", " ".join(map(message.get_header, _LIST_NAME_HEADERS))))
        return any(
            address in list_names or address.replace("@", ".") in list_names for address in self.own_addresses
        )

    def is_addressed_to_alias(self, message: ParsedMessage) -> bool:
        recipient_headers = " ".join(map(message.get_header, ("to", "cc", "delivered-to")))
        return not set(re.split(r"[\s<>;,]+", recipient_headers)).isdisjoint(self.aliases)

    def is_web_form(self, message: ParsedMessage) -> bool:
        """Return whether a program sent `message` on behalf of a customer, whom only Reply-To can name."""
        sender, reply_to = message.sender, message.reply_to
        if sender in self.trusted_forms or is_no_reply(sender):
            return True
        if self.is_own_address(sender) and has_form_fields(message) and not message.has_subject_prefix:
            return True
        has_external_reply_to = reply_to not in ("", sender) and not self.is_own_address(reply_to)
        is_from_website = _WEBSITE_SENDER.match(sender) or self.is_own_address(sender)
        return bool(has_external_reply_to and is_from_website) and not self.is_from_own_group(message)

    def get_customer_address(self, message: ParsedMessage) -> str:
        """Return the address that a reply goes to.

        Any sender can set Reply-To, so it is used only for a web form or a group in `own_addresses`.
        """
        if self.is_own_address(message.sender) and self.is_from_own_group(message):
            # Groups rewrite From to their own address, to pass DMARC.
            author = message.get_header("x-original-from") or message.get_header("x-original-sender")
            return parse_first_mailbox(author)[1] or message.reply_to or message.sender
        return (message.reply_to or message.sender) if self.is_web_form(message) else message.sender
