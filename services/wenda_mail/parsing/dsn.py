"""Detects and parses bounces: delivery status notifications (RFC 3464) and nonstandard ones."""

import re
from email.message import Message

from wenda_mail.parsing import mime
from wenda_mail.parsing.headers import decode_words, is_no_reply, parse_first_mailbox
from wenda_mail.parsing.identifiers import OWN_MESSAGE_ID
from wenda_mail.parsing.message import DeliveryStatusNotification, ParsedMessage
from wenda_mail.parsing.text import FIRST_PERSON, INTERROGATIVE, to_single_line

MAX_SEARCH_BYTES = 2**18  # Per part.
MAX_DIAGNOSTIC_CHARACTERS = 300
STATUS_CONTENT_TYPES = frozenset({"message/delivery-status", "message/global-delivery-status"})

_DAEMON = re.compile(r"mail(er)?[-_. ]?(daemon|delivery)|<> |\bmdaemon@|系[統统]退信")
_POSTMASTER = re.compile(
    r"\bpost[-_]?master\b|\bmail[ _](administrator|system|server|service)\b"
    r"|(\b|_)smtp(\b|_)"
    r"|[郵邮][件箱](系[統统]|管理[員员]|主[機机]|伺服器|服[務务]器)"
)
_ADMINISTRATOR = re.compile(r"\bsystem administrator\b|系[統统]管理[員员]")  # Exchange, or a person.
_BOUNCE_SUBJECT = re.compile(
    r"undeliver|returned (mail|to sender)|non.?deliver|failure notice"
    r"|delivery (status|fail|report|error|problem|notif|has failed)"
    r"|mail (system error|failure|delivery|error)|(could not|couldn't|unable to|not) (be )?deliver"
    r"|failed (mail|delivery)"
    r"|退信|[無无]法[傳传投送][遞递送達达]|未[傳传送][遞递达]|[傳传投發发寄][送遞递信]失[敗败]"
    r"|(未能?|[無无]法|[沒没]有?)(成功)?[寄送][達达出送]|([郵邮]件|信件?)[已被遭]{0,2}退回"
    r"|メール.{0,4}エラー|配信不能",
    re.IGNORECASE,
)
_SMTP_ERROR = re.compile(
    r"\b[45]\d\d[ -]#?[45]\.\d{1,3}\.\d|(said|smtp|error|reason|response|<<<)\W{0,3}55\d\b|^55\d[ -]<"
    r"|^(final-recipient:|reporting-mta:|diagnostic-code:|received: from )"
    r"|\b(user unknown|unknown user|no such user|mailbox (is )?full|host unknown)",
    re.IGNORECASE | re.MULTILINE,
)
_SMTP_STATUS = re.compile(
    r"\b[45]\d\d[ -]#?[45]\.\d{1,3}\.\d|\b55\d[ :-]|^(final-recipient|diagnostic-code):",
    re.IGNORECASE | re.MULTILINE,
)
_FAILURE_TERM = re.compile(
    r"undeliver|\b(not|unable|failed|n.t)\b[^.]{0,40}(deliver|reach|found|exist|accept|sent)|\b(rejected|bounced|quota)\b"
    r"|(unknown|invalid) (user|recipient|address)"
    r"|退[信回]|拒收|已[滿满]|不存在"
    r"|(未能?|[無无]法|[沒没]有?[辦办]法|不能|停止)(成功)?[寄送投傳传發发交]",
    re.IGNORECASE,
)
_QUOTE_INTRODUCTION = re.compile(
    r"(以下|下面)[是為为]|原始?([郵邮]件|信|文)|[你您].{0,3}[寫写]的|original message", re.IGNORECASE
)
_BOUNCE_PREAMBLE = re.compile(
    r"^(your|a) (message|e?-?mail)\b.{0,150}\b(could ?n.t|was not|cannot) (be )?delivered\s+to\b"
    r"|^this message was created automatically by mail"
    r"|[你您][^，。\n]{0,60}([郵邮]件|信)[^。\n]{0,30}(退回|(未能?|[無无]法|不能)(成功)?[寄送投傳传發发])"
    r"|收[件信][人者][^。]{0,80}[信郵邮]箱[^。]{0,6}(已[滿满]|不存在|停用)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_AMAZON_SES_NOTIFICATION = re.compile(r'(notification|event)Type\\?"\s*:\s*\\?"(Bounce|Complaint|Delivery)')
_RETURNED_MESSAGE_ID = re.compile(rf"(?i)message-id:\s*{OWN_MESSAGE_ID.pattern}")
_STATUS_CODE = re.compile(r"(?<![\d.])[245]\.\d{1,3}\.\d{1,3}(?![\d.])")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+", re.ASCII)
# No such mailbox or domain (RFC 3463, RFC 7505), or a disabled mailbox.
_INVALID_ADDRESS_STATUS = re.compile(r"5\.(1\.(1|2|3|6|10)|2\.1)$")
# Servers use the same codes for a rate limit or a full mailbox, and for an error in the sender's address.
_VALID_ADDRESS_TEXT = re.compile(
    r"\brate\b|too (quickly|many|fast)|temporar|again later|quota|\bfull\b|\bsender (address|verify)",
    re.IGNORECASE,
)
_INVALID_ADDRESS_TEXT = re.compile(
    r"(user|recipient|address|mailbox|account).{0,20}(unknown|not found|not exist|disabled)"
    r"|(unknown|no such|invalid) (user|recipient|mailbox)|不存在",
    re.IGNORECASE,
)
_DELAY_TEXT = re.compile(
    r"delayed|will (keep|continue|retry|be retried)|warning (message )?only|延[遲迟]", re.IGNORECASE
)


def is_bounce(message: ParsedMessage) -> bool:
    """Return whether a mail server sent `message`, to report on the delivery of another message.

    Wording alone never suffices: customers write "Delivery failed" about parcels, and forward bounces.
    """
    senders = _get_senders(message)
    if (
        "x-failed-recipients" in message.headers
        or "delivery-status" in message.get_header("content-type")
        or _DAEMON.search(senders)
    ):
        return True
    has_status_part = bool(message.content_types & STATUS_CONTENT_TYPES)
    if _POSTMASTER.search(senders):
        has_term = _has_bounce_subject(message) or _FAILURE_TERM.search(message.question)
        has_error = has_term or _SMTP_ERROR.search(message.body_excerpt)
        return (
            message.envelope_sender == ""
            or _has_bounce_wording(message)
            or bool(has_error and not _starts_personally(message))
        )
    if message.envelope_sender == "" or "auto-replied" in message.get_header("auto-submitted"):
        return has_status_part or _has_bounce_subject(message) or _has_bounce_wording(message)
    is_unmonitored = is_no_reply(message.sender) and is_no_reply(message.reply_to or message.sender)
    if is_unmonitored or _ADMINISTRATOR.search(senders):
        return _has_bounce_wording(message)
    if message.get_header("auto-submitted").startswith("auto"):
        # Forwarding rules add this header to customers' mail, so a server's own terms are required.
        return _has_bounce_wording(message) and bool(
            has_status_part or _SMTP_STATUS.search(message.body_excerpt)
        )
    return has_status_part and not (message.has_subject_prefix or _starts_personally(message))


def _has_bounce_wording(message: ParsedMessage) -> bool:
    """Return whether `message` reads like a bounce, whoever sent it."""
    return not _starts_personally(message) and bool(
        message.content_types & STATUS_CONTENT_TYPES
        or _AMAZON_SES_NOTIFICATION.search(message.body_excerpt)
        or _BOUNCE_PREAMBLE.search(message.reply_text[:400])
        or (_has_bounce_subject(message) and _SMTP_ERROR.search(message.body_excerpt))
    )


def is_possible_bounce(message: ParsedMessage) -> bool:
    """Return whether `message` must get no automatic answer, because it may be a bounce that quotes one."""
    text = message.reply_text
    names_a_failure = _FAILURE_TERM.search(text) and (
        _ADDRESS.search(text) or _QUOTE_INTRODUCTION.search(text)
    )
    has_weak_evidence = _POSTMASTER.search(_get_senders(message)) or (
        _has_bounce_subject(message) and names_a_failure
    )
    return _has_bounce_wording(message) or bool(has_weak_evidence and not _starts_personally(message))


def _get_senders(message: ParsedMessage) -> str:
    """Return the From header's name and address, and the envelope sender."""
    if message.sender:
        author = f"{message.sender_name} <{message.sender}>"
    else:  # Servers write names without an address. `get_header` would corrupt Base64 by lowering its case.
        author = decode_words(" ".join(message.headers.get("from", ())))
    return f"{author.lower()} {message.envelope_sender or ''}"


def _has_bounce_subject(message: ParsedMessage) -> bool:
    return not message.has_subject_prefix and bool(_BOUNCE_SUBJECT.search(message.subject))


def _starts_personally(message: ParsedMessage) -> bool:
    """Return whether a question or "I" precedes any bounce wording, after which a bounce may quote either."""
    text = message.reply_text[:400]
    starts = [
        match.start()
        for pattern in (_BOUNCE_PREAMBLE, _QUOTE_INTRODUCTION)
        if (match := pattern.search(text))
    ]
    opening = text[: min([100, *starts])]
    return bool(INTERROGATIVE.search(opening) or FIRST_PERSON.match(opening))


def is_invalid_address_error(status: str, diagnostic: str) -> bool:
    """Return whether the error says that the address does not exist.

    A full mailbox or a rejection as spam is also permanent, but the address is valid.
    """
    is_generic_status = status in ("", "5.0.0", "5.1.0", "5.5.0")
    if (is_generic_status or status == "5.2.1") and _VALID_ADDRESS_TEXT.search(
        diagnostic[:MAX_DIAGNOSTIC_CHARACTERS]
    ):
        return False
    return bool(
        _INVALID_ADDRESS_STATUS.match(status)
        or (is_generic_status and _INVALID_ADDRESS_TEXT.search(diagnostic))
    )


def extract_status_code(text: str) -> str:
    """Return the first enhanced status code (RFC 3463) in `text`, or an empty string."""
    match = _STATUS_CODE.search(text)
    return match[0] if match else ""


def parse_dsn(message: ParsedMessage, root: Message) -> DeliveryStatusNotification:
    """Parse the bounce `message`, whose MIME tree is `root`. Without a status part, its body is searched."""
    part_texts = {
        part: mime.decode_payload(part)[:MAX_SEARCH_BYTES].decode(errors="replace")
        for part in mime.iter_leaf_parts(root)
    }
    status_text = "\n".join(
        text for part, text in part_texts.items() if part.get_content_type() in STATUS_CONTENT_TYPES
    )

    def get_field(name: str) -> str:
        pattern = rf"^{name}:(?:[ \w-]*;)?(.*(?:\n[ \t].*)*)"
        match = re.search(pattern, status_text or message.body_excerpt, re.IGNORECASE | re.MULTILINE)
        return to_single_line(match[1]) if match else ""

    diagnostic = get_field("diagnostic-code") or message.body_excerpt
    status = extract_status_code(get_field("status")) or extract_status_code(diagnostic)
    if action := get_field("action").lower():
        has_failed = action.startswith("fail")
    else:
        has_failed = not (_DELAY_TEXT.search(diagnostic) or status.startswith("2"))
    recipient = (
        get_field("original-recipient")
        or get_field("final-recipient")
        or message.get_header("x-failed-recipients")
        or _find_recipient_in_text(message)
    )
    returned_id = _RETURNED_MESSAGE_ID.search("\n".join(part_texts.values())) or OWN_MESSAGE_ID.search(
        message.get_header("in-reply-to")
    )
    return DeliveryStatusNotification(
        recipient=parse_first_mailbox(recipient)[1],
        status=status,
        diagnostic=to_single_line(diagnostic)[:MAX_DIAGNOSTIC_CHARACTERS],
        has_failed=has_failed,
        is_hard_bounce=has_failed and is_invalid_address_error(status, diagnostic),
        reply_id=returned_id["reply"] if returned_id else "",
    )


def _find_recipient_in_text(message: ParsedMessage) -> str:
    """Return the first address in the body that is neither the bounce's recipient nor a mail server's."""
    own_addresses = {message.sender, *_ADDRESS.findall(message.get_header("to"))}
    addresses = (address.lower() for address in _ADDRESS.findall(message.body_excerpt))
    return next(
        (
            address
            for address in addresses
            if address not in own_addresses and not (_DAEMON.search(address) or _POSTMASTER.search(address))
        ),
        "",
    )
