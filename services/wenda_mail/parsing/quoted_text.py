"""Strips quoted text, as mail clients format it in English and both Chinese scripts."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from wenda_mail.parsing.text import FIRST_PERSON

QUOTE_PLACEHOLDER = "> […]"  # Replaces an HTML quotation.
MAX_MARKER_CHARACTERS = 400
MAX_HEADER_BLOCK_LINES = 14

_ADDRESS = re.compile(r"[\w.+-]@[\w-]+\.\w")
_TIME = re.compile(r"\d[:：]\d\d")
_YEAR = re.compile(r"(19|20)\d\d|\d/\d\d?/\d\d")
_MONTH_AND_DAY = re.compile(
    r"\d ?月 ?\d|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? \d|\d[-/]\d", re.IGNORECASE
)
# In a message that is not a reply, `>` lines after "two things:" are the author's own list.
_BULLET_LIST = re.compile(r"(?<!wrote)(?<![寫写][道到])(?<!>)[:：]\n>")
_ATTRIBUTION_END = re.compile(r"(wrote|寫道|写道|[寫写]到|>)\s*[:：]$")
_ATTRIBUTION_START = re.compile(r"(On|At)\s|[在於于]\s*\d|\d{4}\s*[-/年]|.{0,200}[\s>][於于]\s*\d")
_SEPARATOR = re.compile(
    r"[-—_=]{2,}\s*(original( message| mail)?|forwarded message|replied message"
    r"|(原始|[轉转][寄發发]的?|回[覆复]的原)([郵邮]件|[訊讯]息|信件)(信息|[內内]容)?)\s*[-—_=]{2,}.*"
    r"|-{2,}\s*(on\s|[在於于]).{10,200}(wrote|寫道|写道)\s*-{2,}"
    r"|原始[郵邮]件"
    r"|(begin forwarded message|開始轉寄郵件|下面是被转发的邮件|以下是转发的邮件)\s*[:：]",
    re.IGNORECASE,
)
_HEADER_FIELD = re.compile(
    r"[*|\s]*(?:(?P<sender>from|[寄發发][件信][人者]|[從从]|[來来]自)"
    r"|(?P<date>sent|date|(?:[寄發发傳传][件送信])?(?:日期|時間|时间)|已?[傳传發发]送)"
    r"|(?P<recipient>to|cc|收件[人者]|副本|抄送人?|至)"
    r"|(?P<subject>subject|主\s*[旨題题]|[標标][題题]))[*\s]*[:：|]",
    re.IGNORECASE,
)


_POINTER_DOWN = re.compile(
    r"([寫写列補补附]|回[覆复答])[在於于]?最?下[面方]|[見见]下[面方文]|(see|answers?|replies|comments?)\b.{0,20}\b(below|inline)",
    re.IGNORECASE,
)
_POINTER_UP = re.compile(
    r"上[面方](是|[這这那]|的(回[覆复]|[內内]容|信))|以上是你|如上|\b(the above|above (is|was))\b",
    re.IGNORECASE,
)
_CUSTOMER_VOICE = re.compile(r"[你妳][們们]|[貴贵](公?司|校)|到底|到[現现]在|[還还]是[沒没不]|至今|投[訴诉]")


class QuoteSplit(NamedTuple):
    reply_lines: list[str]  # The author's own lines, whether above, below or between marked quotations.
    unmarked_lines: list[str]  # From the header of a quotation without `>` marks to the end of the text.


def split_quoted_text(text: str, *, is_reply: bool) -> QuoteSplit:
    """Separate the author's lines of `text` from quoted text."""
    lines = text.split("\n")
    has_quotes = is_reply or (sum(map(_is_quoted, lines)) > 1 and not _BULLET_LIST.search(text))
    reply_lines: list[str] = []
    index = 0
    while index < len(lines):
        line, marker = lines[index], lines[index][:MAX_MARKER_CHARACTERS].strip()
        index += 1
        if line == QUOTE_PLACEHOLDER or (has_quotes and _is_quoted(line)):
            continue
        if _SEPARATOR.fullmatch(marker) or _is_header_block_start(lines, index - 1, reply_lines, is_reply):
            header_start = index - 1
        else:
            reply_lines.append(line)
            line_count = _count_attribution_lines(reply_lines[-3:]) if _ATTRIBUTION_END.search(marker) else 0
            if not line_count:
                continue
            del reply_lines[-line_count:]
            header_start = index - line_count
        index, has_quotes = _find_quote_start(lines, index), True
        if index == len(lines):
            return QuoteSplit(reply_lines, lines[header_start:])
    return QuoteSplit(reply_lines, [])


def has_text_in_quote(split: QuoteSplit, sender: str, sender_name: str) -> bool:
    """Return whether the author, `sender`, probably wrote part of `split.unmarked_lines`.

    The author may say so. Otherwise the evidence is a customer's voice at the end of the team's message.
    """
    lines = [line[:MAX_MARKER_CHARACTERS] for line in split.unmarked_lines]
    if not lines:
        return False
    if _POINTER_DOWN.search("\n".join(split.reply_lines)):
        return True
    author_index = max((index for index, line in enumerate(lines) if _is_author_line(line)), default=0)
    body_lines = [
        line for line in lines[author_index + 1 :] if line.strip() and not _HEADER_FIELD.match(line)
    ]
    later_text = "\n".join(line for line in body_lines[1:] if not _is_quoted(line))
    is_own_quote = any(name and name.lower() in lines[author_index].lower() for name in (sender, sender_name))
    patterns = [_POINTER_UP] if is_own_quote else [_POINTER_UP, _CUSTOMER_VOICE, FIRST_PERSON]
    return any(pattern.search(later_text) for pattern in patterns)


def _is_author_line(line: str) -> bool:
    label = _HEADER_FIELD.match(line)
    return label.lastgroup == "sender" if label else bool(_ATTRIBUTION_END.search(line.strip()))


def _is_quoted(line: str) -> bool:
    return line.lstrip().startswith(">")


def _find_quote_start(lines: Sequence[str], index: int) -> int:
    """Return the index of the first `>` line after the header fields at `index`.

    Quoted text without `>` has no detectable end, so the result is then `len(lines)`.
    """
    while index < len(lines) and (
        not lines[index].strip() or _HEADER_FIELD.match(lines[index][:MAX_MARKER_CHARACTERS])
    ):
        index += 1
    return index if index < len(lines) and _is_quoted(lines[index]) else len(lines)


def _count_attribution_lines(last_lines: Sequence[str]) -> int:
    """Return how many of `last_lines` form one wrapped attribution, such as "On Monday, X wrote:"."""
    for line_count in range(1, len(last_lines) + 1):
        text = " ".join(line.strip() for line in last_lines[-line_count:])[: 3 * MAX_MARKER_CHARACTERS]
        has_date = _YEAR.search(text) and (_TIME.search(text) or _ADDRESS.search(text))
        if has_date and _ATTRIBUTION_START.match(text):
            return line_count
    last_line = last_lines[-1].strip()
    return 1 if _ADDRESS.search(last_line) and re.search(r">\s*(wrote|寫道|写道)", last_line) else 0


def _is_header_block_start(
    lines: Sequence[str], index: int, preceding_lines: Sequence[str], is_reply: bool
) -> bool:
    """Return whether a quoted From, Sent, To, Subject block starts at `index`.

    Customers also write shipping details with a sender, a recipient and a date, but without a subject.
    """
    first_label = _HEADER_FIELD.match(lines[index][:MAX_MARKER_CHARACTERS])
    if not first_label or first_label.lastgroup != "sender":
        return False
    fields = {"sender": lines[index]}
    field_name, unlabeled_count = "sender", 0
    for line in filter(str.strip, lines[index + 1 : index + MAX_HEADER_BLOCK_LINES]):
        if label := _HEADER_FIELD.match(line[:MAX_MARKER_CHARACTERS]):
            field_name, unlabeled_count = str(label.lastgroup), 0
        else:
            unlabeled_count += 1
        if unlabeled_count > 2 or (label and field_name == "sender"):
            break
        fields[field_name] = fields.get(field_name, "") + line
    has_address = bool(_ADDRESS.search(fields["sender"]))
    date = fields.get("date", "")
    has_timestamp = bool(_TIME.search(date) and (_YEAR.search(date) or _MONTH_AND_DAY.search(date)))
    if is_reply:
        return ("subject" in fields and len(fields) > 2) or (
            has_address and has_timestamp and "<" in fields["sender"]
        )
    # Outside a reply, the block may be a web form's fields, or a message that the author pasted in.
    previous_line = next(filter(str.strip, reversed(preceding_lines[-MAX_HEADER_BLOCK_LINES:])), ":")
    follows_colon = previous_line.rstrip().endswith((":", "："))
    return "subject" in fields and has_timestamp and has_address and not follows_colon
