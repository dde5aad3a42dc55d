"""Renders a reply's subject, text and HTML in the customer's language and script."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from markupsafe import Markup, escape

from wenda_mail.outbound.template_repository import HTML_TEMPLATE, NOTIFICATION_TEMPLATE, render_template
from wenda_mail.parsing.identifiers import NOTIFICATION_SUBJECT_PREFIX, format_reference_code
from wenda_mail.parsing.message import Language
from wenda_mail.parsing.text import detect_language
from wenda_mail.schema import MailRow, ReplyKind, ReplyRow
from wenda_mail.settings import MailSettings
from wenda_runtime.text import convert_script

MAX_SUBJECT_CHARACTERS = 150

# Chinese text has no space after a URL, so a URL also ends at the first full-width punctuation mark.
_URL = re.compile(
    r"""(https?://[^\s<>"\u3000-\u303f\uff00-\uffef]*[^\s<>"\u3000-\u303f\uff00-\uffef.,;:!?)'])"""
)
_URL_OR_DOMAIN = re.compile(r"://|\w\.[a-z]{2,6}\b", re.IGNORECASE | re.ASCII)
_GENERIC_SUBJECTS = {
    Language.TRADITIONAL: "您的來信",
    Language.SIMPLIFIED: "您的来信",
    Language.ENGLISH: "Your message",
}
_OPENCC_CONFIGURATIONS = {Language.TRADITIONAL: "s2tw", Language.SIMPLIFIED: "tw2s"}

_detect_language = lru_cache(maxsize=1024)(detect_language)


@dataclass(frozen=True)
class RenderedReply:
    subject: str
    text: str
    html: str | None


def render_reply(
    reply: ReplyRow, mail: MailRow, settings: MailSettings, templates: Mapping[str, str], rating_link: str
) -> RenderedReply:
    """Render `reply` to `mail`.

    Templates for customers get no text from `mail`, so that a forged sender cannot use Wenda to send spam.
    """
    if reply.kind == ReplyKind.NOTIFICATION:
        return _render_notification(reply, mail, templates[NOTIFICATION_TEMPLATE])

    language = Language(mail.language or _detect_language(reply.text) or settings.language)
    template_name = f"{reply.kind}.{language}.txt"
    text = render_template(
        template_name,
        templates[template_name],
        answer=_convert_answer_script(reply.text, language) if reply.entries else reply.text,
        rating_link=rating_link,
        reference=format_reference_code(reply.conversation_id),
        desk_name=settings.desk_name,
    )
    paragraphs = [
        [_linkify_line(line) for line in paragraph.split("\n")] for paragraph in re.split(r"\n{2,}", text)
    ]
    html = render_template(HTML_TEMPLATE, templates[HTML_TEMPLATE], paragraphs=paragraphs, language=language)
    # Mail clients thread by subject, so it is repeated unless it could carry an advertisement.
    subject = mail.base_subject
    is_safe_subject = 0 < len(subject) <= MAX_SUBJECT_CHARACTERS and not _URL_OR_DOMAIN.search(subject)
    return RenderedReply(f"Re: {subject if is_safe_subject else _GENERIC_SUBJECTS[language]}", text, html)


def _render_notification(reply: ReplyRow, mail: MailRow, source: str) -> RenderedReply:
    reference, reason = format_reference_code(reply.conversation_id), reply.text
    text = render_template(
        NOTIFICATION_TEMPLATE,
        source,
        reference=reference,
        reason=reason,
        customer=mail.customer,
        subject=mail.subject,
    )
    return RenderedReply(f"{NOTIFICATION_SUBJECT_PREFIX} {reference} {reason}", text, None)


@lru_cache(maxsize=1024)
def _convert_answer_script(text: str, language: Language) -> str:
    """Convert Chinese `text` to the script of `language`, except inside URLs."""
    if language not in _OPENCC_CONFIGURATIONS or _detect_language(text) == language:
        return text
    segments = _URL.split(text)  # URLs are at the odd indexes.
    segments[::2] = [convert_script(segment, _OPENCC_CONFIGURATIONS[language]) for segment in segments[::2]]
    return "".join(segments)


def _linkify_line(line: str) -> Markup:
    """Escape `line` as HTML, and turn its URLs into links."""
    segments = [escape(segment) for segment in _URL.split(line)]
    segments[1::2] = [Markup('<a href="{0}">{0}</a>').format(url) for url in segments[1::2]]
    return Markup().join(segments)
