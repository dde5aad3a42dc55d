"""Parses the number at the start of a line, which may label a question, a key entry or a list item."""

import re
from typing import Literal, NamedTuple

from wenda_bank.formats.paper.patterns import KEY_LETTERS, KEY_SYMBOLS

# `stop` is `1.` or `1、`, `bracket` is `1)`, `word` is `第1題`, `blank` is `__1__`, and `bare` is only `1`.
type NumberStyle = Literal["stop", "bracket", "parentheses", "word", "blank", "bare"]

_NUMBER_LABEL = re.compile(
    r"[\s\ufffc]*+(?:[\[【(（][單单多判填簡简][\u4e00-\u9fff]{1,4}[\]】)）]\s*)?(?P<label>[★☆*＊△▲]{0,3}"
    # The answer box that precedes the number in Taiwan.
    rf"(?P<box>(?:[(（]\s*|(?!_++\d+_)_++ *)(?P<answer>[{KEY_SYMBOLS}1-5]{{0,5}})(?:\s*[)）]| *_++|(?<=_))\s*"
    rf"|(?P<bare_answer>[{KEY_LETTERS}√×]{{1,5}})\s*(?=\d+[.．、]\s*\D))?"
    r"(?:[(（\[【]\s*(?P<parentheses>\d{1,4})\s*[)）\]】][.．、]?"
    r"|_++(?P<blank>\d{1,3})_+"
    r"|【?(?:第\s*(?=\d+\s*[題题])|(?:Q|Question|No\.|例|[問问試试習习例]?[題题]目?)\s*)(?P<word>\d{1,5})"
    r"\s*[題题]?\s*[.．、:：)】]?"
    r"|(?P<number>\d{1,5})(?!\d)(?:\s*(?:(?P<stop>[.．、。]|[題题][.．、:：]|[:：，,](?!\d))|(?P<bracket>[)）])))?))"
    r"[ \t　]*"
)


class NumberLabel(NamedTuple):
    number: int
    style: NumberStyle
    is_ambiguous: bool  # It may be the start of ordinary text, such as `0.5倍` or `3個`.
    start: int  # Pictures or a question type may precede it.
    end: int
    boxed_answer: str


def parse_number_label(text: str) -> NumberLabel | None:
    """Return the number that starts the line `text`, or `None` if there is none."""
    label = _NUMBER_LABEL.match(text)
    if not label:
        return None
    remainder = text[label.end("label") :]
    styles: tuple[NumberStyle, ...] = ("parentheses", "blank", "word", "stop", "bracket")
    style: NumberStyle = next((style for style in styles if label[style]), "bare")
    is_decimal = style == "stop" and re.match(r"(?!\d{4})\d", remainder) is not None  # Not a year.
    if label["box"] and (is_decimal or style == "bare" or (label["answer"] and style == "parentheses")):
        # The brackets are the label of an option or of a part: `(A) 1.5`, `(1) 30元`.
        return parse_number_label(text[: label.end("box")])
    if style == "bare" and not re.match(r"\s+\S|[\u4e00-\u9fff(（【《“\ufffc]", remainder):
        return None
    number = int(label["number"] or label[style])
    is_ambiguous = (
        is_decimal
        or bool(label["bare_answer"])
        or (style == "bare" and not remainder.startswith(("\t", "  ", "　")))
    )
    answer = label["answer"] or label["bare_answer"] or ""
    return NumberLabel(number, style, is_ambiguous, label.start("label"), label.end(), answer)
