"""Strips signatures, device footers and legal disclaimers. Lines that match no pattern are kept."""

import re
from collections.abc import Sequence

from wenda_mail.parsing.text import FIRST_PERSON, INTERROGATIVE

MAX_SIGNATURE_LINES = 12
MAX_LINE_CHARACTERS = 100
TAIL_LINES = 60  # A signature or disclaimer is searched for only in this many final lines.

_DEVICE = (
    r"(iphone|ipad|android|galaxy|samsung|huawei|xiaomi|smartphone|phone|mobile|device|outlook|mail|windows"
    r"|ios|手[機机]|平板|[郵邮]箱|[郵邮]件|[裝装]置)( ?(app|\d+|pro|大[師师]|客[戶户]端|版))?"
)
_DEVICE_FOOTER = re.compile(
    rf"((sent (from|via|with)|get outlook for|取得|[獲获]取|[發发來来]自|[傳传]送自)[^,，]{{0,30}}{_DEVICE}"
    rf"|[從从由] ?(我的[^,，]{{0,30}}|windows.{{0,8}})?{_DEVICE} ?[傳传發发]送"
    r"|[簽签]名由.{0,20}定制)[。.]? ?(<\S+>)?",
    re.IGNORECASE,
)
_DISCLAIMER_START = re.compile(
    r"[\W_]*((免[責责]|保密|[機机]密|重要|法律|[資资][訊讯]安全)([聲声]明|提示|警[語语])|disclaimer|confidential"
    r"|(important |legal )?notice:"
    r"|(本|此|[這这該该])封?\s?([電电]子)?([郵邮]件|信|[電电][郵邮]|[訊讯]息|通[訊讯]|e-?mail)"
    r"|(this|the (information|contents?)( contained)? (in|of) this) (e-?mail|message|communication))",
    re.IGNORECASE,
)
_DISCLAIMER_KEYWORDS = re.compile(
    r"(?P<secret>[機机保秘]密|confidential|privileged)"
    r"|(?P<addressee>收[件信受][人者]|接收[人者方]|recipient|addressee)"
    r"|(?P<only>[僅仅][供限]|solely|only for|intended)|(?P<mistake>[誤误]收|[錯错][誤误]|in error|by mistake)"
    r"|(?P<prohibition>[刪删]除|禁止|不得|[請请]勿|[銷销][毀毁]|[嚴严]禁|delete|prohibited)"
    r"|(?P<liability>不[負负承].{0,8}[責责]任|法律[責责]任|liabilit|liable)",
    re.IGNORECASE,
)
# NetEase draws its signature card as a table of one column.
_SIGNATURE_CARD = re.compile(r"^\| \|\n(?:.{0,100}\n){1,16}\|$", re.MULTILINE)
_HORIZONTAL_RULE = re.compile(r"[-—–_=*~─|\s]+")
_CLOSING = re.compile(
    r"((非常|再次)?([謝谢]{2}|感[謝谢恩]|多[謝谢])(您|你|你[們们])?|此致|敬[禮礼]|[敬順顺]?[祝頌颂]\s?\w{1,6}"
    r"|(many )?thanks( a lot| in advance)?|thank you|((best|kind|warm) )?(regards|wishes)|best|cheers"
    r"|(yours )?(sincerely|faithfully))[\s,，.。!！~]*",
    re.IGNORECASE,
)
_CONTACT = re.compile(
    r"((tel|phone|mobile|fax|e-?mail|web|line( id)?|qq|[tmef])\s*[:：.]"
    r"|([聯联][絡络繫系])?([電电][話话]|手[機机]|[傳传]真|分[機机]|信箱|[郵邮]箱|[網网]址|地址|微信)\s*[:：]"
    r"|([統统]一?[編编][號号]?|[學学][號号])\s*[:：])[^，。！]*"
    r"|[\w.+-]+@[\w.-]+|https?://\S+|[+(]?\d[\d ()#-]{6,}",
    re.IGNORECASE,
)
_SURNAMES = (
    "王李張张劉刘陳陈楊杨黃黄趙赵吳吴周徐孫孙馬马朱胡郭何林高羅罗鄭郑梁謝谢宋唐許许韓韩馮冯鄧邓曹彭曾蕭萧肖田董"
    "潘袁蔡蔣蒋余于杜葉叶程蘇苏魏呂吕丁任沈姚盧卢姜崔鍾钟譚谭陸陆汪范金石廖賈贾夏韋韦方白鄒邹孟熊秦邱江尹薛段雷"
    "侯龍龙史陶黎賀贺顧顾毛郝龔龚邵錢钱嚴严戴莫孔洪賴赖莊庄游詹簡简施柯翁顏颜溫温歐欧傅小阿"
)
_NAME = re.compile(
    rf"([學学]生|家[長长])?\s*[{_SURNAMES}]\w{{0,2}}?\s*(同[學学]|先生|小姐|女士|老[師师]|媽媽"
    rf"|妈妈)?\s*(敬上|上)?"
    r"|([A-Z][\w.'&-]*+,?\s?){1,5}"
)
_AFFILIATION = re.compile(
    r"[^，。！]*(｜| \| |(公司|部|[組组]|[處处]|中心|[學学][校院]|[大中小][學学]|高中|[國国][中小]"
    r"|[經经]理)(\s|$))[^，。！]*"
)
_REQUEST = re.compile(
    r"[我想要請请]|麻[煩烦]|[無无沒没不][法有能到了]|\b(please|cannot|not|need)\b", re.IGNORECASE
)
_POSTSCRIPT = re.compile(r"\W*(p\.?s\b|另外|[還还]有|[補补]充|[對对]了|also\b|btw\b)", re.IGNORECASE)


def strip_signature(lines: Sequence[str]) -> list[str]:
    """Return `lines`, trimmed, without signature, device footer and disclaimer."""
    body_lines = [
        line.strip() for line in _strip_delimited_signature(lines) if not _is_device_footer(line.strip())
    ]
    body_lines = _SIGNATURE_CARD.sub(_strip_card, "\n".join(body_lines)).split("\n")
    for find_start in (_find_disclaimer_start, _find_signature_start):
        while body_lines and (not body_lines[-1] or _HORIZONTAL_RULE.fullmatch(body_lines[-1])):
            body_lines.pop()
        head, tail = body_lines[:-TAIL_LINES], body_lines[-TAIL_LINES:]
        body_lines = head + tail[: find_start(tail)]
    return body_lines


def _strip_delimited_signature(lines: Sequence[str]) -> Sequence[str]:
    """Remove the signature under a `-- ` delimiter (RFC 3676, section 4.3).

    Authors also type body text under the delimiter, and its trailing space is often missing.
    """
    start = next((index for index, line in enumerate(lines) if line.rstrip() == "--"), len(lines))
    is_exact_delimiter = lines[start : start + 1] == ["-- "]

    def is_body_text(line: str) -> bool:
        return not _is_device_footer(line.strip()) and bool(
            FIRST_PERSON.search(line)
            or _POSTSCRIPT.match(line)
            or (not is_exact_delimiter and INTERROGATIVE.search(line))
        )

    end = next((index for index in range(start + 1, len(lines)) if is_body_text(lines[index])), len(lines))
    return [*lines[:start], *lines[end:]]


def _strip_card(card: re.Match[str]) -> str:
    """Return the sentences in `card`, which is empty unless the author typed into it."""
    lines = card[0].split("\n")
    return "\n".join(line for line in lines if FIRST_PERSON.search(line) or INTERROGATIVE.search(line))


def _is_device_footer(line: str) -> bool:
    return len(line) <= 2 * MAX_LINE_CHARACTERS and bool(_DEVICE_FOOTER.fullmatch(line))


def _find_disclaimer_start(lines: Sequence[str]) -> int:
    """Return the index at which a legal disclaimer starts, or `len(lines)`."""
    for index in range(1, len(lines)):
        if _DISCLAIMER_START.match(lines[index][:MAX_LINE_CHARACTERS]):
            text = " ".join(lines[index:])
            keyword_groups = {keyword.lastgroup for keyword in _DISCLAIMER_KEYWORDS.finditer(text)}
            is_personal = FIRST_PERSON.search(text) or re.search("[?？]", text)
            return index if len(keyword_groups) >= 2 and not is_personal else len(lines)
    return len(lines)


def _find_signature_start(lines: Sequence[str]) -> int:
    """Return the index at which an undelimited signature starts, or `len(lines)`.

    It starts at the first closing, or name above contact details, that only signature lines follow.
    """
    start = len(lines)
    while start > max(1, len(lines) - MAX_SIGNATURE_LINES) and _can_be_signature_line(lines[start - 1]):
        start -= 1
    for index in range(start, len(lines)):
        line, previous_line = lines[index], next(filter(None, reversed(lines[:index])), ":")
        if not line or previous_line.endswith((":", "：")):  # Text that follows a colon is part of the body.
            continue
        is_separated = not lines[index - 1] or _HORIZONTAL_RULE.fullmatch(line)
        has_details = any(_CONTACT.fullmatch(text) or _AFFILIATION.fullmatch(text) for text in lines[index:])
        if _CLOSING.fullmatch(line) or (is_separated and has_details and not re.search("[:：]", line)):
            return index
    return len(lines)


def _can_be_signature_line(line: str) -> bool:
    if len(line) > MAX_LINE_CHARACTERS:
        return False
    if not line or _CLOSING.fullmatch(line) or _HORIZONTAL_RULE.fullmatch(line):
        return True
    is_sentence = INTERROGATIVE.search(line) or FIRST_PERSON.search(line) or _REQUEST.search(line)
    return not is_sentence and any(pattern.fullmatch(line) for pattern in (_CONTACT, _NAME, _AFFILIATION))
