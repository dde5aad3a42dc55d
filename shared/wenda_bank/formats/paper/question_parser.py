"""Parses one question into its stem, its options, and all that the paper says about its answer."""

import re
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from wenda_bank.formats.paper import answer_parser, patterns
from wenda_bank.formats.paper.features import compute_fingerprint
from wenda_bank.formats.paper.fields import MarkedText, split_at_markers
from wenda_bank.formats.paper.key_entries import is_key_text
from wenda_bank.formats.paper.option_parser import (
    CIRCLED_LABELS,
    DIGIT_LABELS,
    LOWERCASE_LABELS,
    TYPICAL_OPTION_COUNT,
    UPPERCASE_LABELS,
    OptionSplit,
    split_bulleted_options,
    split_options,
)
from wenda_bank.formats.paper.rich_text import OBJECT_CHARACTER, DocumentLine, RichText, join_document_lines
from wenda_bank.formats.paper.segmenter import Question
from wenda_bank.question_types import QuestionType, parse_question_type, parse_truth_value
from wenda_runtime.errors import InvalidValueError
from wenda_runtime.i18n import LocalizedText

_MIN_REPETITION_SIMILARITY = 0.6
_COMPARED_LENGTH = 200
_OPEN_TYPES = ("essay", "short", "numeric", "matching")
_PART_LABEL = re.compile(r"^[\s\ufffc]*(?:[(（]\s*[)）])?[(（](\d|i+)[)）]", re.MULTILINE)
_PART_WITH_OPTIONS = re.compile(
    r"[(（][12][)）](?:(?![(（]\d[)）]).)*?\s[(（]?A[.．、)）](?![B\s]*[(（]\d[)）]|B)", re.DOTALL
)
_TYPE_PREFIX = re.compile(
    r"\s*[(（【\[]([單单多複复判填簡简不問问論论][\u4e00-\u9fff]{1,5})(?:[,，]\s*([\d.]{1,5})\s*分)?[)）】\]]"
)
_SOURCE_TAG = re.compile(r"\s*【([^【】\n]*\d[^【】\n]*)】(?=[\s\ufffc]*\Z)")
# Lines that have only pictures, their captions, or the brackets for an answer.
_FIGURE_LINES = re.compile(
    r"(?:\n(?:[ \t　\ufffc]|[(（][ 　]*[)）]|第?\d*[題题]?[圖图] ?[\d甲乙丙丁]*)++){1,20}+\Z"
)


@dataclass(slots=True)
class ParsedQuestion:
    """The content of a question, before verification."""

    question: Question
    stem: RichText = field(default_factory=RichText)
    options: list[RichText] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)  # Each statement of its option letters or truth value.
    # A key that is shown only by formatting or by a letter in the text, and the question without it.
    implied_key: ImpliedKey | None = None
    answer: RichText = field(default_factory=RichText)  # For a question that has no key.
    explanations: list[RichText] = field(default_factory=list)
    metadata: dict[str, str] = field(default_factory=dict)  # By the field name of its marker.
    points: float | None = None
    type_name: str = ""
    is_composite: bool = False  # It has parts, and options that belong to only one of them.
    draft_reasons: list[LocalizedText] = field(default_factory=list)

    @property
    def declared_type(self) -> QuestionType | None:
        return parse_question_type(self.type_name)


@dataclass(frozen=True, slots=True)
class ImpliedKey:
    key: str
    stem: RichText
    options: list[RichText]


def parse_question(question: Question) -> ParsedQuestion:
    parsed = ParsedQuestion(question, type_name=question.section.type_name)
    own_text = split_at_markers(join_document_lines(question.lines))
    body = _extract_annotations(parsed, own_text.body)
    answers = _collect_marked_fields(parsed, own_text)
    if question.boxed_answer:
        answers.append(RichText.from_text(question.boxed_answer))
    copies = []  # The repetitions of the question in a solutions section.
    for entry in question.entries:
        if entry.is_explanation:
            parsed.explanations.append(join_document_lines(entry.lines))
            continue
        entry_text = split_at_markers(join_document_lines(entry.lines))
        entry_body = _strip_points(entry_text.body)
        entry_answers = _collect_marked_fields(parsed, entry_text)
        if _is_repetition(entry_body, body):
            copies.append(entry_body)
        elif entry_body and entry_answers and not is_key_text(entry_body.text):
            if entry_text.list_texts("answer") and split_options(entry_body).options:
                parsed.draft_reasons.append(LocalizedText("paper.solution_for_other_question"))
            parsed.explanations.append(entry_body)
        elif entry_body:
            entry_answers.insert(0, entry_body)
        answers += entry_answers
    split = _find_options(parsed, body, answers)
    parsed.stem = split.stem
    if split.options:
        _parse_choice_question(parsed, split, answers, copies)
    else:
        _parse_open_question(parsed, answers, copies)
    return parsed


def _extract_annotations(parsed: ParsedQuestion, body: RichText) -> RichText:
    """Remove annotations such as （4分）, （多選） and 【99會考】 from `body`, and add them to `parsed`."""
    body = body.strip()
    matches = list(patterns.QUESTION_POINTS.finditer(body.text))
    # Several annotations, with none at the start, give the points of the question's parts.
    if len(matches) == 1 or (matches and matches[0].start() == 0):
        parsed.points = float(matches[0][1]) or None
        body = body.replace_span(*matches[0].span())
    if (prefix := _TYPE_PREFIX.match(body.text)) and parse_question_type(prefix[1]):
        parsed.type_name, body = prefix[1], body[prefix.end() :]
        if prefix[2]:
            parsed.metadata["points"] = prefix[2]
    if "【" in body.text and (source := _SOURCE_TAG.search(body.text)):
        parsed.metadata["source"], body = source[1], body.replace_span(*source.span())
    return body


def _strip_points(body: RichText) -> RichText:
    body = body.strip()
    points = patterns.QUESTION_POINTS.match(body.text)
    return body[points.end() :].strip() if points else body


def _collect_marked_fields(parsed: ParsedQuestion, marked: MarkedText) -> list[RichText]:
    """Add the explanations and metadata of `marked` to `parsed`, and return its answers."""
    for name in ("type", "points", "source", "difficulty", "concepts"):
        if texts := marked.list_texts(name):
            parsed.metadata[name] = "\n".join(text.text for text in texts)
    parsed.type_name = parsed.metadata.get("type", parsed.type_name)
    answers, solutions = marked.list_texts("answer"), marked.list_texts("solution")
    is_solution_the_answer = not answers and "explanation" not in marked.texts_by_field
    parsed.explanations += marked.list_texts("explanation") + ([] if is_solution_the_answer else solutions)
    if is_solution_the_answer and solutions:
        return [RichText.join(solutions, "\n")]
    if len(answers) > 1 and len({answer.text for answer in answers}) > 1:
        if _PART_LABEL.search(marked.body.text):
            return [RichText.join(answers, "\n")]
        parsed.draft_reasons.append(LocalizedText("question_file.two_answers"))
    return answers


def _is_repetition(text: RichText, body: RichText) -> bool:
    fingerprints = [compute_fingerprint(content.text)[:_COMPARED_LENGTH] for content in (text, body)]
    if not all(fingerprints) or is_key_text(text.text):
        return False
    matcher = SequenceMatcher(None, fingerprints[0], fingerprints[1], autojunk=False)
    return fingerprints[0] == fingerprints[1] or (
        matcher.quick_ratio() >= _MIN_REPETITION_SIMILARITY and matcher.ratio() >= _MIN_REPETITION_SIMILARITY
    )


def _find_options(parsed: ParsedQuestion, body: RichText, answers: list[RichText]) -> OptionSplit:
    """Split `body`, unless its lettered lines belong to one part of an open question."""
    answer = answers[0].text.strip("()（） 　。") if answers else ""
    solution = "\n".join(text.text for text in [*answers, *parsed.explanations])
    has_letter_key = bool(
        re.match(rf"{patterns.LETTER_KEY}(?:\s|$)", answer) or answer_parser.find_concluding_keys(solution)
    )
    is_choice_type = parsed.declared_type in ("single", "multiple")
    is_open_type = parsed.declared_type in _OPEN_TYPES
    split = split_options(body, lenient=is_choice_type or (has_letter_key and not is_open_type))
    if split.options:
        parts = _PART_LABEL.findall(body.text)
        last_option_tail = split.options[-1].text.partition("\n")[2]
        parsed.is_composite = bool(
            (parts and len(_PART_WITH_OPTIONS.findall(body.text)) > 1)
            or (not is_choice_type and (_PART_LABEL.search(last_option_tail) or "__" in last_option_tail))
            or (
                (parts or "__" in body.text)
                and not is_choice_type
                and not has_letter_key
                and len(answer) > 20
            )
            or (parts and not is_choice_type and _PART_LABEL.match(answers[0].text if answers else ""))
        )
        has_stem_key = answer_parser.find_stem_keys(split.stem, has_options=True)
        lacks_key = not (answer or parts) and parsed.declared_type == "short"  # A cloze test has options.
        is_open_ended = is_open_type and not (has_letter_key or has_stem_key or lacks_key)
        return OptionSplit(body, []) if parsed.is_composite or is_open_ended else split
    # (1), (a) and ① usually number parts, so they are options only if the answer is one of them.
    is_digit_key = answer_parser.parse_digit_labels(answer) and (
        is_choice_type or bool(parsed.question.boxed_answer)
    )
    if (len(answer) == 1 or is_digit_key) and not is_open_type:
        for alphabet in (LOWERCASE_LABELS,) if answer.isalpha() else (DIGIT_LABELS, CIRCLED_LABELS):
            if len((split := split_options(body, alphabet)).options) > 2:
                return split
    bulleted = split_bulleted_options(body)
    if answer.partition("\n")[0].strip() in (option.text for option in bulleted.options):
        return bulleted
    if has_letter_key and not is_open_type and parsed.declared_type != "truefalse":
        return _find_shared_or_pictured_options(parsed, body)
    return OptionSplit(body, [])


def _find_shared_or_pictured_options(parsed: ParsedQuestion, body: RichText) -> OptionSplit:
    """Return the options that a group of questions shares, or those in a picture."""
    shared = split_options(join_document_lines(parsed.question.passage_lines))
    if len(shared.options) > 2:
        is_instruction = re.search("共用|[備备][選选]", shared.stem.text)
        parsed.question = replace(
            parsed.question, passage_lines=() if is_instruction else [DocumentLine(shared.stem)]
        )
        return replace(shared, stem=body)
    return _build_pictured_options(body) if _has_picture(body) else OptionSplit(body, [])


def _has_picture(content: RichText) -> bool:
    return OBJECT_CHARACTER in content.text and any("<img" in tags for tags in content.formats)


def _build_pictured_options(stem: RichText) -> OptionSplit:
    """Return options that refer to the labels inside a picture, so that they stay right when shuffled."""
    return OptionSplit(
        stem, [RichText.from_text(f"({label})") for label in UPPERCASE_LABELS[:TYPICAL_OPTION_COUNT]]
    )


def _parse_choice_question(
    parsed: ParsedQuestion, split: OptionSplit, answers: list[RichText], copies: list[RichText]
) -> None:
    parsed.draft_reasons += filter(None, [split.draft_reason])
    options = list(split.options)
    figures = [_FIGURE_LINES.search(option.text) for option in options]
    for index, figure in enumerate(figures):
        if figure and not all(figures):  # A figure below only some of the options belongs to the stem.
            parsed.stem = RichText.join([parsed.stem.strip(), options[index][figure.start() :]])
            options[index] = options[index][: figure.start()].strip()
    if (
        len(options) > 3
        and all(options[:-1])
        and not options[-1]
        and OBJECT_CHARACTER not in parsed.stem.text
    ):
        options.pop()  # A template's unused label.
    annotated_key, parsed.options = answer_parser.extract_annotated_key(options)
    split = replace(split, options=parsed.options)
    errors = []
    for answer in answers:
        try:
            key, remainder = answer_parser.split_option_key(answer, split)
            parsed.keys.append(key)
        except InvalidValueError as error:
            remainder = answer
            if len(answer.text) < 20 and is_key_text(answer.text):
                parsed.draft_reasons.append(error.message)
            errors.append(error.message)
        parsed.explanations.insert(0, remainder)
    solution = "\n".join(text.text for text in parsed.explanations)
    conclusions = answer_parser.find_concluding_keys(solution)
    parsed.keys += filter(None, [annotated_key, *(conclusions[-1:] if parsed.keys else conclusions)])
    for copy in map(split_options, copies):
        texts, copy_texts = (
            [compute_fingerprint(option.text) for option in group.options] for group in (split, copy)
        )
        if texts != copy_texts and sorted(texts) == sorted(copy_texts):
            parsed.draft_reasons.append(LocalizedText("paper.solution_for_other_question"))
        copy_keys = answer_parser.find_stem_keys(copy.stem, has_options=True)
        parsed.keys += [answer_parser.normalize_letters(key.key) for key in copy_keys if key.is_certain]
    _extract_key_from_text(parsed)
    if not parsed.keys:
        parsed.draft_reasons += errors


def _extract_key_from_text(parsed: ParsedQuestion) -> None:
    """Move a key out of the stem or the options' formatting, where it would be visible to candidates."""
    stem_keys = answer_parser.find_stem_keys(parsed.stem, has_options=True)
    stem_keys = stem_keys or answer_parser.find_quoted_key(parsed.stem, parsed.options)
    known_keys = {frozenset(key) for key in parsed.keys}
    if len(stem_keys) > 1 and not known_keys:
        parsed.draft_reasons.append(LocalizedText("paper.several_keys_in_stem"))
    for key, stem, is_certain, _ in stem_keys[-1:]:
        letters = answer_parser.normalize_letters(key)
        if is_certain or (len(stem_keys) == 1 and frozenset(letters) in known_keys):
            parsed.keys.append(letters)
            parsed.stem = stem
        elif not known_keys:
            parsed.implied_key = ImpliedKey(letters, stem, parsed.options)
    letters, options = answer_parser.extract_emphasized_key(parsed.options)
    if letters and parsed.implied_key:
        parsed.keys.append(letters)
    if letters and parsed.keys:
        parsed.options = options
        parsed.implied_key = parsed.implied_key and replace(parsed.implied_key, options=options)
    elif letters:
        parsed.implied_key = ImpliedKey(letters, parsed.stem, options)


def _is_truth_row(parsed: ParsedQuestion, answers: list[RichText]) -> bool:
    """Return whether a table's answer column has O or X. Elsewhere either may be a symbol in a blank."""
    is_untyped_row = parsed.question.lines[0].starts_question and not parsed.declared_type
    has_truth_mark = all(answer.text.strip("()（）") in ("O", "X") for answer in answers)
    return bool(is_untyped_row) and has_truth_mark and "__" not in parsed.stem.text


def _parse_open_question(parsed: ParsedQuestion, answers: list[RichText], copies: list[RichText]) -> None:
    """Parse a question without options: a statement to judge, a blank to fill, or an essay."""
    is_truth_type = parsed.declared_type == "truefalse" or _is_truth_row(parsed, answers)
    if parsed.declared_type not in _OPEN_TYPES and not _PART_LABEL.search(parsed.stem.text):
        for stem_key in answer_parser.find_stem_keys(parsed.stem, has_options=False)[-1:]:
            parsed.stem = stem_key.stem
            parsed.keys += filter(None, [parse_truth_value(stem_key.key)])
            parsed.explanations.insert(0, stem_key.explanation)
        for copy in copies:
            copy_keys = answer_parser.find_stem_keys(copy, has_options=False)
            parsed.keys += filter(None, (parse_truth_value(key.key) for key in copy_keys))
    for answer in answers:
        truth = answer_parser.split_truth_value(answer)
        if truth and (
            is_truth_type or (not truth[1] and answer.text[0] in f"{patterns.TRUTH_MARKS}對对錯错正")
        ):
            parsed.keys.append(truth[0])
            parsed.explanations.insert(0, truth[1])
        elif parsed.answer or parsed.keys:
            parsed.explanations.append(answer)
        else:
            parsed.answer = answer_parser.strip_blank_labels(answer)
    if parsed.answer or parsed.keys:
        return
    parsed.answer = answer_parser.find_concluding_answer(RichText.join(parsed.explanations, "\n"))
    if parsed.declared_type == "short" and not parsed.answer:
        parsed.stem, parsed.answer = answer_parser.extract_filled_blanks(parsed.stem)
        for copy in copies if not parsed.answer else ():
            parsed.answer = answer_parser.extract_filled_blanks(copy)[1]
