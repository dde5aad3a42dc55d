"""Formatted text that can be searched and sliced like a string."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, pairwise
from typing import Self

from wenda_bank.markup import to_html
from wenda_runtime.i18n import LocalizedText

OBJECT_CHARACTER = "\ufffc"  # OBJECT REPLACEMENT CHARACTER: represents an image, an equation or a table.
HIGHLIGHT_TAG = "mark"  # Colored or highlighted text. It may show the key, so it is never stored.
UNKNOWN_CHARACTER = "\ufffd"  # A glyph whose font does not say which character it is.
# Word and PDF files store these characters by their codes in the font Symbol.
SYMBOL_FONT_TO_UNICODE = {character: character for character in " !#%&()+,./0123456789:;<=>?[]_{|}"} | dict(
    zip(
        "abcdefghijklmnopqrstuwxyzDFGLPQSWXY-^@\\\xa2\xa3\xa5\xab\xac\xad\xae\xaf\xb0\xb1\xb3\xb4\xb5\xb7\xb8"
        "\xb9\xba\xbb\xc6\xc7\xc8\xcc\xcd\xce\xcf\xd0\xd6\xd7\xdb\xde",
        "αβχδεφγηιϕκλμνοπθρστυωξψζΔΦΓΛΠΘΣΩΞΨ−⊥≅∴′≤∞↔←↑→↓°±≥×∝•÷≠≡≈∅∩∪⊂⊆∈∉∠√⋅⇔⇒",
        strict=True,
    )
)
# PDF fonts map a Han character to the radical that has its glyph, and copied text keeps it.
RADICAL_TO_HAN = {
    chr(code): unicodedata.normalize("NFKC", chr(code)) for code in range(0x2E80, 0x2FD6)
} | dict(
    zip(
        "⺠⻄⻅⻆⻉⻋⻑⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻬⻮⻰⻳",
        "民西见角贝车長长门青韦页风飞食马骨鬼鱼鸟卤麦黄齐齿龙龟",
        strict=True,
    )
)
_MIN_COLOR_SPREAD = 80


@dataclass(frozen=True, slots=True)
class RichText:
    """A string with a format for each character. It is false if it contains only whitespace."""

    text: str = ""
    formats: tuple[str, ...] = ()  # A character's HTML tags, such as "b u", or an object's complete HTML.

    @classmethod
    def from_text(cls, text: str, tags: str = "") -> Self:
        text = text.replace(OBJECT_CHARACTER, "")
        return cls(text, (tags,) * len(text))

    @classmethod
    def from_object(cls, html: str) -> Self:
        return cls(OBJECT_CHARACTER, (html,))

    @classmethod
    def join(cls, parts: Iterable[RichText], separator: str = "") -> Self:
        delimiter = cls.from_text(separator)
        segments = [segment for part in parts for segment in (delimiter, part)][1:]
        return cls(
            "".join(segment.text for segment in segments),
            tuple(chain.from_iterable(segment.formats for segment in segments)),
        )

    def __getitem__(self, span: slice) -> RichText:
        return RichText(self.text[span], self.formats[span])

    def __bool__(self) -> bool:
        return bool(self.text.strip())

    def strip(self) -> RichText:
        return self[len(self.text) - len(self.text.lstrip()) : len(self.text.rstrip())]

    def remove_tags(self, *names: str) -> RichText:
        """Return this text without the HTML tags `names`."""
        formats = (
            tags
            if character == OBJECT_CHARACTER
            else " ".join(tag for tag in tags.split() if tag not in names)
            for character, tags in zip(self.text, self.formats, strict=True)
        )
        return RichText(self.text, tuple(formats))

    def replace_span(self, start: int, end: int, text: str = "") -> RichText:
        return RichText.join([self[:start], RichText.from_text(text), self[end:]])

    def to_html(self) -> str:
        if not any(self.formats):
            return _format_run(self.text, "")
        fragments = []
        characters = zip(self.text, self.formats, strict=True)
        runs = groupby(characters, key=lambda pair: (pair[0] == OBJECT_CHARACTER, pair[1]))
        for (is_object, run_format), run in runs:
            text = "".join(character for character, _ in run)
            fragments.append(run_format * len(text) if is_object else _format_run(text, run_format))
        return "".join(fragments).replace("<br><table>", "<table>").replace("</table><br>", "</table>")


type CellGrid = tuple[tuple[RichText, ...], ...]  # The cells of a table, by row.


@dataclass(frozen=True, slots=True)
class DocumentLine:
    """A paragraph, or one line of it. A whole table is a single line that also has `cells`."""

    content: RichText
    cells: CellGrid = ()
    notes: tuple[LocalizedText, ...] = ()  # About content that could not be converted.
    starts_question: bool | None = None  # `None` unless the rows of a table delimit the questions.

    @property
    def text(self) -> str:
        return self.content.text

    def split_at(self, *offsets: int) -> list[DocumentLine]:
        """Return the parts of this line between `offsets`."""
        if not offsets or self.starts_question is not None:
            return [self]
        spans = pairwise((0, *offsets, len(self.text)))
        return [DocumentLine(self.content[start:end], notes=self.notes) for start, end in spans]


def join_document_lines(lines: Iterable[DocumentLine]) -> RichText:
    return RichText.join((line.content for line in lines), "\n")


def is_colored(channels: Sequence[int]) -> bool:
    """Return whether the RGB `channels`, from 0 to 255, are clearly not black or gray."""
    return max(channels) - min(channels) >= _MIN_COLOR_SPREAD


def _format_run(text: str, tags: str) -> str:
    # The temporary prefix prevents a space at the start of a run from being converted as indentation.
    html = to_html("." + text.replace("\t", " "))[1:]
    for tag in tags.split():
        if tag != HIGHLIGHT_TAG:
            html = f'<em class="dotted">{html}</em>' if tag == "em" else f"<{tag}>{html}</{tag}>"
    return html
