"""Splits the text of a question or a key entry at its markers, such as 【答案】 and 【解析】."""

import re
from dataclasses import dataclass, field

from wenda_bank.formats.paper import patterns
from wenda_bank.formats.paper.key_entries import is_key_text
from wenda_bank.formats.paper.option_parser import split_options
from wenda_bank.formats.paper.rich_text import RichText

_SINGLE_LINE_FIELDS = ("type", "difficulty", "points", "source", "response", "concepts")
_BLANK_CONTENT = re.compile(r"(?!略$|.*(?:[見见]解|因[為为]|所以|故|[∵∴]))[^\n，。：]{1,40}")


@dataclass(slots=True)
class MarkedText:
    body: RichText  # The text that follows no marker.
    texts_by_field: dict[str, list[RichText]] = field(default_factory=dict)

    def list_texts(self, name: str) -> list[RichText]:
        return list(filter(None, self.texts_by_field.get(name, ())))


def split_at_markers(content: RichText) -> MarkedText:
    markers = list(patterns.FIELD_MARKER.finditer(content.text))
    offsets = [*(marker.start() for marker in markers), len(content.text)]
    marked = MarkedText(content[: offsets[0]])
    for marker, end in zip(markers, offsets[1:], strict=True):
        name, text = marker.lastgroup or "", content[marker.end() : end].strip()
        if (
            marker[0][0] in "(（【[［" and marker[0][-1] in ":："
        ):  # The value is inside the brackets: （答案：B）.
            closing = re.search(r"[)）】\]］](?=[\s。]*$)", text.text, re.MULTILINE)
            text = text.replace_span(*closing.span()) if closing else text
        if "解答" in marker[0] and _is_bare_answer(text.text, marked.body.text, markers):
            name = "answer"
        line_end = f"{text.text}\n".index("\n")
        value, remainder = (RichText(), text) if name == "body" else (text[:line_end], text[line_end + 1 :])
        if name == "body" or (remainder and _is_body_continuation(marked, name, value, remainder)):
            marked.body, text = RichText.join(filter(None, [marked.body.strip(), remainder]), "\n"), value
        elif remainder and name in _SINGLE_LINE_FIELDS:
            marked.texts_by_field.setdefault("explanation", []).append(remainder)
            text = value
        marked.texts_by_field.setdefault(name, []).append(text)
    return marked


def _is_bare_answer(text: str, body: str, markers: list[re.Match[str]]) -> bool:
    """Return whether the `text` after 解答 is a key or the content of a blank, and not a worked solution."""
    if is_key_text(text.strip("()（）")):
        return True
    has_answer = any(marker["answer"] for marker in markers)
    return not has_answer and bool(patterns.BLANK.search(body) and _BLANK_CONTENT.fullmatch(text))


def _is_body_continuation(marked: MarkedText, name: str, value: RichText, remainder: RichText) -> bool:
    """Return whether a one-line field interrupts the question, as when the key precedes the options."""
    is_single_line = name in _SINGLE_LINE_FIELDS or (name == "answer" and is_key_text(value.text))
    if not is_single_line or marked.list_texts("explanation") or split_options(marked.body).options:
        return False
    split = split_options(remainder)
    if name in ("answer", "concepts"):
        return bool(marked.body and split.options) and not split.stem
    return bool(split.options) or not marked.body
