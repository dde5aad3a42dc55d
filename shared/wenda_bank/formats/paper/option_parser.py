"""Finds a question's options: inline, one per line, in columns, or in a table.

Any letter may be a label. Each is scored by its spacing and delimiter, and by their agreement with the label
before it, and dynamic programming finds the best sequence that runs from A.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple

from wenda_bank.formats.paper.rich_text import OBJECT_CHARACTER, CellGrid, RichText
from wenda_runtime.i18n import LocalizedText

UPPERCASE_LABELS = "ABCDEFGHIJ"
LOWERCASE_LABELS = "abcdefghij"
DIGIT_LABELS = "123456789"
CIRCLED_LABELS = "①②③④⑤⑥⑦⑧⑨"
TYPICAL_OPTION_COUNT = 4

# What precedes a label: a line break or a wide space, one space, the end of a sentence, or other text.
type _Spacing = Literal["wide", "space", "punctuation", "none"]

_LABEL_REWARD = 3
_MIN_SCORE = 3.5
_MIN_LENIENT_SCORE = 2.5
_MAX_CANDIDATES_PER_LABEL = 30
_FULL_WIDTH_OFFSET = 0xFEE0
_DELIMITER_COSTS = {"()": 0, ".": 0, "、": 0, ")": 0.3, ":": 0.8, ",": 1.2, "object": 1, " ": 1.5, "": 2}
_DELIMITERS = {"．": ".", "。": ".", "）": ")", "：": ":", "，": ",", OBJECT_CHARACTER: "object"}
_BULLET = re.compile(rf"[{OBJECT_CHARACTER}○◯□☐●•] ?\Z")
_LINE_BULLET = re.compile(r"\n[ \t]*[○◯Ο□☐●•]")
_LABEL_CELL = re.compile(r"\s*[(（]?([A-J])\s*[.．、)）]?\s*")


class _Label(NamedTuple):
    letter_index: int  # Its position in the alphabet.
    start: int
    end: int
    spacing: _Spacing
    delimiter: str


@dataclass(frozen=True, slots=True)
class OptionSplit:
    stem: RichText
    options: list[RichText]
    alphabet: str = UPPERCASE_LABELS
    draft_reason: LocalizedText | None = None  # Set if a well-formed label is not part of the sequence.


def split_options(body: RichText, alphabet: str = UPPERCASE_LABELS, *, lenient: bool = False) -> OptionSplit:
    """Split `body` into the stem and the options labeled with `alphabet`, of which there may be none.

    `lenient` accepts weaker evidence. Use it only if the question is known to have options.
    """
    candidates = _find_candidates(body.text, alphabet)
    score, labels = _find_best_sequence(body.text, candidates)
    if len(labels) < 2 or score < (_MIN_LENIENT_SCORE if lenient else _MIN_SCORE):
        return OptionSplit(body, [])
    similar_labels = [
        label for label in candidates if label in labels or _is_similar(label, labels[1], body.text)
    ]
    later_labels = [label for label in similar_labels if label.start >= labels[0].start]
    if sorted(label.letter_index for label in later_labels) == list(range(len(later_labels))):
        labels = later_labels  # In a two-column layout the text order is A, C, B, D.
    stem, options = _cut_at_labels(body, labels)
    stray_index = _find_stray_label(similar_labels, labels)
    draft_reason = (
        None if stray_index is None else LocalizedText("paper.stray_option", label=alphabet[stray_index])
    )
    return OptionSplit(stem, options, alphabet, draft_reason)


def split_bulleted_options(body: RichText) -> OptionSplit:
    """Split `body` at the bullets that start its last lines, for options that have no labels."""
    bullets = list(_LINE_BULLET.finditer(body.text))[: len(UPPERCASE_LABELS)]
    ends = [*(bullet.start() for bullet in bullets[1:]), len(body.text)]
    options = [body[bullet.end() : end].strip() for bullet, end in zip(bullets, ends, strict=False)]
    return OptionSplit(body[: bullets[0].start()], options) if len(bullets) > 1 else OptionSplit(body, [])


def parse_option_table(rows: CellGrid) -> list[RichText]:
    """Return a labeled line for each option in a table, or an empty list if it is a data table.

    The table has one option per row, or a row of labels below a row of figures. Unlike table rows, the
    resulting options can be shuffled.
    """
    if len(rows) < 2 or len({len(row) for row in rows}) > 1 or len(rows[0]) < 2:
        return []
    header, *body_rows = rows
    is_numbered = all(cell.text.strip().isdecimal() for cell in header)
    if len(rows) == 2 and _is_label_sequence(rows[1]) and not is_numbered:
        return [_format_option(label, [cell]) for label, cell in zip(UPPERCASE_LABELS, header, strict=False)]
    label_cells = [row[0] for row in body_rows]
    # A data table may also call substances or cities A, B and C, but without a delimiter.
    has_option_heading = re.fullmatch(r"\s*[選选]\s*[項项]\s*", header[0].text)
    has_delimiter = len(label_cells[0].text.strip()) > 1
    if not ((has_option_heading or has_delimiter) and _is_label_sequence(label_cells)):
        return []
    return [
        _format_option(label, list(map(_prepend_heading, header[1:], row[1:], strict=True)))
        for label, row in zip(UPPERCASE_LABELS, body_rows, strict=False)
    ]


def _cut_at_labels(body: RichText, labels: Sequence[_Label]) -> tuple[RichText, list[RichText]]:
    """Return the stem and the options. `labels` are in text order, and the options in alphabetical order."""
    starts = [label.start for label in labels]
    bullets = [_BULLET.search(body.text, max(start - 2, 0), start) for start in starts]
    if all(bullets) and all(body.text[label.end :][:3].strip(f" \t\n{OBJECT_CHARACTER}") for label in labels):
        starts = [bullet.start() for bullet in bullets if bullet]  # The radio buttons of a web page.
    spans = sorted(zip(labels, [*starts[1:], len(body.text)], strict=True))
    return body[: starts[0]], [body[label.end : end].strip() for label, end in spans]


@cache
def _compile_label_pattern(alphabet: str) -> re.Pattern[str]:
    letters = alphabet + "".join(
        chr(ord(label) + _FULL_WIDTH_OFFSET) for label in alphabet if label.isascii()
    )
    return re.compile(
        rf"[(（\[]\s*(?P<enclosed>[{letters}])\s*[)）\]][.．、]?"
        rf"|(?P<letter>[{letters}])(?:[ 　]{{0,2}}(?P<delimiter>[.．、:：,，)）。])"
        r"(?: ?(?P=letter)[.．])?|(?=(?P<next>.|$)))",  # An automatic label may precede a typed one.
        re.DOTALL,
    )


def _find_candidates(text: str, alphabet: str) -> list[_Label]:
    candidates = []
    for match in _compile_label_pattern(alphabet).finditer(text):
        letter = match["enclosed"] or match["letter"]
        letter_index = alphabet.index(letter if letter in alphabet else chr(ord(letter) - _FULL_WIDTH_OFFSET))
        spacing = _classify_spacing(text[max(match.start() - 8, 0) : match.start()])
        following = match["next"] or ""
        if match["enclosed"] or alphabet == CIRCLED_LABELS:
            delimiter = "()"
        elif match["delimiter"] or following == OBJECT_CHARACTER:
            delimiter = _DELIMITERS.get(match["delimiter"] or following, match["delimiter"])
        elif spacing == "none" or (following.isascii() and following.isalpha() and spacing != "wide"):
            continue
        else:
            delimiter = " " if following.isspace() else ""
        candidates.append(_Label(letter_index, match.start(), match.end(), spacing, delimiter))
    return candidates


def _classify_spacing(preceding_text: str) -> _Spacing:
    if re.search(rf"(?:^|[\n\t　]|\s\s)[\s{OBJECT_CHARACTER}]*\Z", preceding_text):
        return "wide"
    if preceding_text[-1].isspace():
        return "space"
    return "punctuation" if preceding_text[-1] in f")）。？?：:；;_{OBJECT_CHARACTER}" else "none"


def _find_best_sequence(text: str, candidates: Sequence[_Label]) -> tuple[float, list[_Label]]:
    """Return the highest score of a label sequence, and that sequence."""
    best: tuple[float, list[_Label]] = (0, [])
    sequences: list[tuple[float, list[_Label]]] = []  # The best one that ends at each candidate for a letter.
    for letter_index in range(len(UPPERCASE_LABELS)):
        labels = [label for label in candidates if label.letter_index == letter_index]
        labels = labels[-_MAX_CANDIDATES_PER_LABEL:]
        if letter_index == 0:
            sequences = [(_score_label(text, label, []), [label]) for label in labels]
            continue
        extensions = (
            [
                (score + _score_label(text, label, sequence), [*sequence, label])
                for score, sequence in reversed(sequences)  # A tie goes to the later of two labels A.
                if sequence[-1].end <= label.start
            ]
            for label in labels
        )
        sequences = [max(choices, key=lambda choice: choice[0]) for choices in extensions if choices]
        if not sequences:
            break
        best = max([best, *sequences], key=lambda choice: choice[0])
    return best


def _score_label(text: str, label: _Label, sequence: Sequence[_Label]) -> float:
    """Return the score of `label` as the next one after `sequence`."""
    previous = sequence[-1] if sequence else None
    has_same_delimiter = previous is not None and previous.delimiter == label.delimiter
    cost = _DELIMITER_COSTS[label.delimiter] * (0.5 if has_same_delimiter else 1)
    if label.spacing == "none":
        is_consistent = any(earlier.spacing == "none" for earlier in sequence)
        cost += 0.5 if is_consistent or label.delimiter == "()" else 2.4 if previous else 2
        cost += 0.7 * (label.delimiter == "、") + (0.3 if is_consistent else 1.2) * (
            label.delimiter in (",", ")", ":")
        )
    elif label.spacing != "wide":
        cost += 0.3 + 1.5 * (_DELIMITER_COSTS[label.delimiter] > 1 and not has_same_delimiter)
    if not label.delimiter and re.match("[A-Za-z]", text[label.end : label.end + 1]):  # The start of a word.
        cost += 0.5 if has_same_delimiter else 1.5
    if previous is None:
        return _LABEL_REWARD - cost
    if not has_same_delimiter:
        cost += 2.5 if "()" in (label.delimiter, previous.delimiter) else 0.7
    if not text[previous.end : label.start].strip():
        cost += 1 if label.spacing == "wide" else 4
    count = label.letter_index + 1
    return _LABEL_REWARD - cost + (count == TYPICAL_OPTION_COUNT) - 0.7 * (count > TYPICAL_OPTION_COUNT)


def _is_similar(label: _Label, accepted_label: _Label, text: str) -> bool:
    """Return whether `label` is written like `accepted_label`, and so is unlikely to be part of a text."""
    if label.delimiter != accepted_label.delimiter or not text[label.end : label.end + 8].strip():
        return False
    is_unspaced_layout = accepted_label.spacing == "none" and label.delimiter == "."
    is_spaced = label.spacing == "wide" or (label.spacing == "space" and label.delimiter in (".", "()"))
    return _DELIMITER_COSTS[label.delimiter] < 1 and (is_spaced or is_unspaced_layout)


def _find_stray_label(similar_labels: Sequence[_Label], labels: Sequence[_Label]) -> int | None:
    """Return the letter of a label that shows a skipped or repeated option, or a second set of options."""
    for previous, label in pairwise(similar_labels):
        if label in labels:
            continue
        is_second_set = previous not in labels and (previous.letter_index, label.letter_index) == (0, 1)
        # An option may refer to earlier ones, as in "(D) (A) and (B)".
        is_skipped_or_repeated = previous in labels and label.letter_index >= previous.letter_index
        if is_skipped_or_repeated or (is_second_set and previous.spacing == "wide"):
            return label.letter_index
    return None


def _is_label_sequence(cells: Sequence[RichText]) -> bool:
    labels = [(match := _LABEL_CELL.fullmatch(cell.text)) and match[1] for cell in cells]
    return len(labels) > 1 and labels == list(UPPERCASE_LABELS[: len(labels)])


def _prepend_heading(heading: RichText, cell: RichText) -> RichText:
    return RichText.join(filter(None, [heading, cell]), "：")


def _format_option(label: str, cells: Sequence[RichText]) -> RichText:
    return RichText.join([RichText.from_text(f"{label}. "), RichText.join(cells, "；")])
