"""Strips the text that servers add to a mail: a gateway's warning, and the footer of a list or a scanner."""

import re

from wenda_mail.parsing.text import FIRST_PERSON

MAX_BANNER_CHARACTERS = 600

_EXTERNAL_TAG = (
    r"[\[【(（*]+\s*(ext(ernal)?( (e-?mail|sender))?"
    r"|外部([郵邮]件|信件|[來来]信)?|外[來来][郵邮]件)\s*[\]】)）*]+"
)
_SUBJECT_TAG = re.compile(rf"^{_EXTERNAL_TAG}[\s:：]*", re.IGNORECASE)
_EXTERNAL_ORIGIN = re.compile(
    rf"[\W_]*?{_EXTERNAL_TAG}"
    r"|[\W_]*((caution|warning|attention|notice|注意|警告|警[語语]|\w{0,4}提[醒示])[\W_]*)?"
    r"(external (e-?mail|sender|message)|this (e-?mail|message) .{0,30}(outside|external)"
    r"|外部([郵邮]件|信件|[來来]信)|(本|此|[這这])\w{0,4}([郵邮]件|信).{0,16}(外部|以外|之外|[校域]外))",
    re.IGNORECASE,
)
_SECURITY_ADVICE = re.compile(
    r"(do not|don.t|before|when|avoid) (click|open)|(use|exercise) caution|be (careful|cautious)|phishing"
    r"|(勿|不要|[謹谨]慎|小心).{0,8}([點点][擊击選选開开]|[開开][啟启]|打[開开])"
    r"|[釣钓][魚鱼]|提高警[覺觉惕]|[慎謹谨]防|[請请]先.{0,12}[確确][認认]",
    re.IGNORECASE,
)
_FIRST_CONTACT_TIP = re.compile(  # Microsoft 365.
    r"\W*(you don.t often get e-?mail from|some people who received this message don.t often"
    r"|[你您](通常不[會会]|不常|很少)收到).*(important|重要)\S*\s*(at )?(\S*aka\.ms\S*)?\W*",
    re.IGNORECASE,
)
_FOOTER = re.compile(
    r"^(?:[-_]{20,}[ \t]*\n|-- ?\n)(?:\S+ (?:\S+ ){0,3}mailing list\b"
    r"|you received this message because you are subscribed"
    r"|[你您](?:收到|之所以).{0,30}(?:Google|[訂订][閱阅])"
    r"|this (?:e-?mail|message) has been (?:checked|scanned) for viruses).*(?:\n.+){0,8}",
    re.IGNORECASE | re.MULTILINE,
)


def strip_subject_tag(subject: str) -> str:
    """Return `subject` without a gateway's tag, such as `[EXTERNAL]`."""
    return _SUBJECT_TAG.sub("", subject)


def strip_boilerplate(text: str) -> str:
    """Return `text` without the warnings at its start, and without footers."""
    lines = _FOOTER.sub("", text).split("\n")
    start, is_in_banner = 0, False
    for index, line in enumerate(lines[:20]):
        if not re.search(r"\w", line):
            continue
        if len(line) > MAX_BANNER_CHARACTERS or FIRST_PERSON.search(line):
            break
        # The origin and the advice may be on separate lines, and a sentence may be wrapped.
        has_advice = _SECURITY_ADVICE.search(" ".join(lines[index : index + 3])[: 2 * MAX_BANNER_CHARACTERS])
        is_tag = _SUBJECT_TAG.fullmatch(line.strip())
        is_wrapped = index == start and not re.search(r"[.。!！\]】*]\s*$", lines[index - 1])
        is_continued = is_in_banner and (_SECURITY_ADVICE.search(line) or (is_wrapped and line[0].islower()))
        is_in_banner = bool(is_continued or is_tag or (has_advice and _EXTERNAL_ORIGIN.match(line)))
        if not (is_in_banner or _FIRST_CONTACT_TIP.fullmatch(line)):
            break
        start = index + 1
    return "\n".join(lines[start:])
