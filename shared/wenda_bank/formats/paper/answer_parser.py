"""Finds every statement of a question's key, so that verification can compare them."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from wenda_bank.formats.field_parsers import parse_option_key
from wenda_bank.formats.paper import patterns
from wenda_bank.formats.paper.key_entries import is_key_text
from wenda_bank.formats.paper.option_parser import UPPERCASE_LABELS, OptionSplit
from wenda_bank.formats.paper.patterns import LETTER_KEY, TRUTH_MARKS, TRUTH_WORD
from wenda_bank.formats.paper.rich_text import HIGHLIGHT_TAG, OBJECT_CHARACTER, RichText
from wenda_bank.question_types import parse_truth_value
from wenda_runtime.errors import InvalidValueError
from wenda_runtime.text import normalize_width

EMPTY_BRACKETS = "（　）"

# Not `A項錯誤`, `A、B兩點` or `A或B`, in which the letters are the subject of a sentence or are alternatives.
_LEADING_KEY = re.compile(
    rf"(?:[選选]\s*)?[(（\[【]?\s*((?>{LETTER_KEY}))"
    r"(?![A-Za-z\d=＝+＋/\-]|[\s(（]*(?:[或項项錯错不點点兩两型對对]|[選选][項项]|正[確确]|or\b))"
    r"[)）\]】]?[\s.．。,，;；:：、]*"
)
_UNCLEAR_KEY = re.compile(r"\ufffc|^[A-H][\s(（]*(?:[或/]|or\b)")
# More letters follow closely, with an unknown separator or a remark: `A→B`, `B（原為C）`.
_KEY_CONTINUATION = re.compile(r"[^\nA-Za-z.．、]{1,6}[A-HＡ-Ｈ](?:\W|$)|(?:\W+[A-H])+\W*\Z", re.MULTILINE)
_ENCLOSED_KEYS = re.compile(r"(?:[(（][A-H][)）][ ,，、]*){2,}")
_OPTION_DISCUSSION = re.compile(r"[(（]?A[.．、)）:：].+?(?<![A-Za-z])[(（]?[B-D][.．、)）:：]", re.DOTALL)
_LEADING_TRUTH = re.compile(
    rf"[(（]?({TRUTH_WORD}|不[對对]|不正[確确])[)）]?(?:$|[\s.．。,，;；:：]+|(?=[(（]))"
)
_CONCLUDING_KEY = re.compile(
    r"(?:(?:故|所以|因此|本[題题]|答案)(?:本[題题])?(?:正[確确])?(?:答案)?[應应]?[該该]?[選选][擇择]?"
    r"|答案[應应]?[為为是]|^[選选])"
    rf"\s*[:：]?\s*[(（]?({LETTER_KEY})[)）]?(?:[選选]?[項项])?[ \t　]*(?:[.．。\ufffc]|$)",
    re.MULTILINE,
)
_CONCLUDING_ANSWER = re.compile(
    r"故(?:答案[為为是]|填)\s*[:：]?[ \t　]*(\n(?s:.+)|.+?)[.．。]?[ \t]*$", re.MULTILINE
)
_TRAILING_KEY = re.compile(rf"(?:(?<=[。？?：:)）])|(?<=[\u4e00-\u9fff_])\s)\s*({LETTER_KEY})\s*\Z")
_TRAILING_TRUTH = re.compile(
    rf"(?:(?<=[。)）])|(?<=[.\s]\s)|(?<=[\t　]))([{TRUTH_MARKS}]|(?:{TRUTH_WORD})(?=\s*\Z))"
    r"\s*(?:[(（](.*))?\Z",
    re.DOTALL,
)
_TRUTH_BUTTONS = re.compile(
    r"[\s\ufffc○□](?:True|正[確确]|[對对])[\s\ufffc○□]+(?:False|[錯错][誤误]?)[\s\ufffc]*\Z"
)
_KEY_ANNOTATION = re.compile(r"\s*(?:[(（【\[](?:正[確确]答案|答案|[√✓✔])[)）】\]]|[√✓✔])\s*$")
_FILLED_BRACKETS = re.compile(r"[(（]\s*([^()（）\n]*[^\s\d()（）][^()（）\n]*?|\d{2,})\s*[)）]")
_TRUTH_VALUES_BY_SIGN = dict.fromkeys("+＋", "true") | dict.fromkeys("-－–—−", "false")
_TRAILING_BRACKETS = re.compile(r"[(（]([^()（）]+)[)）](?=[\s。.？?]*\Z)")
_BLANK_LABEL = re.compile(r"第\s*[\d一二三四五六七八九十]{1,2}\s*[空格]\s*[:：]")
_EMPHASIS_TAGS = (HIGHLIGHT_TAG, "b", "u")


class StemKey(NamedTuple):
    """A key that is written in a stem."""

    key: str
    stem: RichText  # Without the key.
    is_certain: bool  # If false, it may be part of the text, as in 腺嘌呤（A）.
    explanation: RichText = RichText()


def split_option_key(answer: RichText, split: OptionSplit) -> tuple[str, RichText]:
    """Return the letters that `answer` starts with, and the text after them.

    Raises `InvalidValueError` if it does not clearly name options of `split`.
    """
    options = [option.text for option in split.options]
    text = answer.text.strip()
    labels = normalize_width(text).strip("() .。") if text not in split.alphabet else text
    if split.alphabet != UPPERCASE_LABELS and text not in options:
        labels = parse_digit_labels(text) or labels
    if split.alphabet != UPPERCASE_LABELS and (
        len(labels) == 1 or (labels.isdecimal() and text not in options)
    ):
        alphabet = normalize_width(split.alphabet)[: len(options)]
        indexes = [alphabet.find(label) for label in normalize_width(labels).lower()]
        if min(indexes) >= 0:
            return "".join(UPPERCASE_LABELS[index] for index in indexes), RichText()
    first_line = text.partition("\n")[0].strip()
    if not is_key_text(first_line) and "\n" in text and options.count(first_line) == 1:
        return UPPERCASE_LABELS[options.index(first_line)], answer.strip()[len(first_line) :].strip()
    if enclosed := _ENCLOSED_KEYS.fullmatch(text):
        return parse_option_key(normalize_letters(enclosed[0]), options), RichText()
    leading = _LEADING_KEY.match(text)
    is_option_text = len(text) > 1 and text in options and not (leading and leading.end() == len(text))
    is_discussion = not is_key_text(first_line) and _OPTION_DISCUSSION.match(text)
    if leading and not is_option_text and not is_discussion:
        letters = normalize_letters(leading[1])
        is_complete = not _KEY_CONTINUATION.match(text, leading.end(1))
        if is_complete and set(letters) <= set(UPPERCASE_LABELS[: len(options)]):
            return letters, answer.strip()[leading.end() :]
    elif not _UNCLEAR_KEY.search(text) and not (labels.isdecimal() and _is_ambiguous_number(labels, options)):
        return parse_option_key(text.rstrip("。"), options), RichText()
    last_letter = UPPERCASE_LABELS[len(options) - 1]
    raise InvalidValueError("question_file.answer_not_option", answer=text[:40], last_letter=last_letter)


def parse_digit_labels(text: str) -> str:
    """Return the digits of a key such as `1,3`, `(1)(3)` or `①③`, or an empty string if `text` is none."""
    digits = re.sub(r"[(),、 ]", "", unicodedata.normalize("NFKC", text))
    return digits if re.fullmatch("[1-9]+", digits) else ""


def normalize_letters(text: str) -> str:
    """Return the option letters in `text`, in their written order."""
    return "".join(re.findall("[A-H]", normalize_width(text)))


def split_truth_value(answer: RichText) -> tuple[str, RichText] | None:
    """Return "true" or "false" if `answer` starts with a truth value, and the text after it."""
    answer = answer.strip()
    if answer.text in _TRUTH_VALUES_BY_SIGN:
        return _TRUTH_VALUES_BY_SIGN[answer.text], RichText()
    leading = _LEADING_TRUTH.match(answer.text)
    value = parse_truth_value(leading[1] if leading else answer.text)
    return (value, answer[leading.end() :] if leading else RichText()) if value else None


def find_concluding_keys(solution: str) -> list[str]:
    """Return the letters of each conclusion such as 故選 B in `solution`."""
    return list(map(normalize_letters, _CONCLUDING_KEY.findall(solution)))


def find_concluding_answer(solution: RichText) -> RichText:
    """Return the text after the last 故答案為 in `solution`, which is empty if there is none."""
    conclusions = list(_CONCLUDING_ANSWER.finditer(solution.text))
    return solution[slice(*conclusions[-1].span(1))] if conclusions else RichText()


def find_stem_keys(stem: RichText, *, has_options: bool) -> list[StemKey]:
    """Return the keys that `stem` has in brackets, in a blank or at its end. Several are alternatives."""
    if not has_options and (buttons := _TRUTH_BUTTONS.search(stem.text)):
        stem = stem[: buttons.start()]
    text = stem.text.rstrip(f" \t\n　\xa0{OBJECT_CHARACTER}")
    keys = []
    for match in patterns.KEY_IN_BRACKETS.finditer(text):
        key = match[match.lastindex or 0]
        is_at_end = not text[match.end() :].partition("\n")[0].strip(" \t　\xa0。.．？?：:\ufffc")
        is_truth_value = not has_options and parse_truth_value(key) and (is_at_end or not match.start())
        if is_truth_value or (has_options and re.fullmatch(LETTER_KEY, key)):
            blank = "" if not match.start() else "____" if match[2] else EMPTY_BRACKETS
            is_certain = is_at_end or not match.start() or match[0][1].isspace() or bool(match[2])
            keys.append(StemKey(key, stem.replace_span(*match.span(), blank), is_certain))
    if patterns.BLANK.search(text):  # The brackets for the key are empty, so the others are part of the text.
        keys = [key for key in keys if key.is_certain and not re.search(r"[(（]\s*[)）]", text)]
    if keys:
        return keys
    if has_options and (trailing := _TRAILING_KEY.search(text)):
        return [StemKey(trailing[1], stem.replace_span(*trailing.span()), is_certain=False)]
    if not has_options and (trailing := _TRAILING_TRUTH.search(text)):
        explanation = RichText.from_text((trailing[2] or "").rstrip(")）"))
        return [StemKey(trailing[1], stem.replace_span(*trailing.span()), True, explanation)]
    return []


def find_quoted_key(stem: RichText, options: Sequence[RichText]) -> list[StemKey]:
    """Return the key, if the brackets that end `stem` have exactly the text of some of `options`."""
    if not (brackets := _TRAILING_BRACKETS.search(stem.text)):
        return []
    texts = ["".join(option.text.split()) for option in options]
    parts = ["".join(brackets[1].split())]
    parts = parts if parts[0] in texts else brackets[1].split()
    if not parts or any(texts.count(part) != 1 or OBJECT_CHARACTER in part for part in parts):
        return []
    key = "".join(sorted(UPPERCASE_LABELS[texts.index(part)] for part in parts))
    return [StemKey(key, stem.replace_span(*brackets.span(), EMPTY_BRACKETS), is_certain=False)]


def extract_annotated_key(options: Sequence[RichText]) -> tuple[str, list[RichText]]:
    """Return the letters of the options that end with √ or （正確答案）, and the options without that."""
    annotations = [_KEY_ANNOTATION.search(option.text, 1) for option in options]
    letters = (
        letter for letter, annotation in zip(UPPERCASE_LABELS, annotations, strict=False) if annotation
    )
    return "".join(letters), [
        option[: annotation.start()] if annotation else option
        for option, annotation in zip(options, annotations, strict=True)
    ]


def extract_emphasized_key(options: Sequence[RichText]) -> tuple[str, list[RichText]]:
    """Return the letters of the colored, bold or underlined options, and the options without that."""
    if any(any(option.formats) for option in options):
        for tag in _EMPHASIS_TAGS:
            flags = [_has_tag_throughout(option, tag) for option in options]
            if any(flags) and not all(flags):
                letters = "".join(
                    letter for letter, flag in zip(UPPERCASE_LABELS, flags, strict=False) if flag
                )
                return letters, [
                    option.remove_tags(*_EMPHASIS_TAGS) if flag else option
                    for option, flag in zip(options, flags, strict=True)
                ]
    return "", list(options)


def extract_filled_blanks(stem: RichText) -> tuple[RichText, RichText]:
    """Return `stem` with empty blanks, and the answers that were underlined or bracketed in them."""
    spans, offset = [], 0
    characters = zip(stem.text, stem.formats, strict=True)
    for is_underlined, run in groupby(characters, lambda pair: pair[0] == "_" or "u" in pair[1].split()):
        length = len(list(run))
        if is_underlined and stem.text[offset : offset + length].strip("_ \t　\xa0"):
            spans.append((offset, offset + length))
        offset += length
    if not spans and not patterns.BLANK.search(stem.text):
        spans = [match.span() for match in _FILLED_BRACKETS.finditer(stem.text)]
    answers = []
    for start, end in reversed(spans):
        value = re.fullmatch(r"[_\s]*(?:[(（]\s*(.*?)\s*[)）]|(.*?))[_\s]*", stem.text[start:end], re.DOTALL)
        if value:
            answers.append(stem[start:end][slice(*value.span(value.lastindex or 0))].remove_tags("u"))
            stem = stem.replace_span(start, end, "____")
    return stem, RichText.join(reversed(answers), "；")


def strip_blank_labels(answer: RichText) -> RichText:
    """Return `第1空：甲 第2空：乙` as `甲；乙`, and any other `answer` unchanged."""
    if not _BLANK_LABEL.match(answer.text):
        return answer
    labels = list(_BLANK_LABEL.finditer(answer.text))
    ends = [*(label.start() for label in labels[1:]), len(answer.text)]
    return RichText.join(
        (answer[label.end() : end].strip() for label, end in zip(labels, ends, strict=True)), "；"
    )


def _is_ambiguous_number(number: str, options: Sequence[str]) -> bool:
    """Return whether the key `number` is the text of one option and the position of another."""
    indexes = [index for index, option in enumerate(options) if normalize_width(option) == number]
    positions = [str(position) for position in range(1, len(options) + 1)]
    return bool(indexes) and number in positions and indexes != [positions.index(number)]


def _has_tag_throughout(option: RichText, tag: str) -> bool:
    formats = [
        tags for character, tags in zip(option.text, option.formats, strict=True) if character.isalnum()
    ]
    return bool(formats) and all(tag in tags.split() for tags in formats)
