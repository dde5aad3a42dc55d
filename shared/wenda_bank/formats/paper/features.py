"""Describes what each line of a paper looks like. The decoder decides what it is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from wenda_bank.formats.paper import key_entries, patterns
from wenda_bank.formats.paper.key_entries import NumberedAnswer, is_key_text
from wenda_bank.formats.paper.numbers import NumberLabel, parse_number_label
from wenda_bank.formats.paper.rich_text import DocumentLine
from wenda_bank.formats.paper.sections import Section, parse_section_heading

_OPTION_WINDOW_LINES = 6  # Option B starts within this many lines of option A.
_FINGERPRINT_LENGTH = 48
_MAX_TITLE_LENGTH = 60

_OPTION_LABEL_TEMPLATES = (
    r"[(（]\s*[{}]\s*[)）]",
    r"(?:^|(?<=[\s\ufffc)）。？?：:]))[{}]\s?[.．、)）:：]|(?<=[^\s(（])[{}][.．:：]"
    r"|(?:^ *|(?<=[\t　])|(?<=  ))[{}](?![!-~])",
)
_FIRST_TWO_OPTIONS = [
    re.compile(rf"(?:{first})(?:(?!{first}).)+?(?:{second})", re.DOTALL | re.MULTILINE)
    for template in _OPTION_LABEL_TEMPLATES
    for first, second in [(template.replace("{}", "AＡ"), template.replace("{}", "BＢ"))]
]
_OPTION_LINE = re.compile(
    r"[\s\ufffc]*(?:[(（]\s*[A-HＡ-Ｈ]\s*[)）]|[A-HＡ-Ｈ]\s?[.．、)）:：\ufffc\t]"
    r"|[A-HＡ-Ｈ]\s*(?!\d?\s*型[題题])[\u4e00-\u9fff]|[B-HＢ-Ｈ]\s+[^\sA-H]|[AＡ]\s\s+[^\sA-H])"
)
_QUESTION_CUE = re.compile(rf"[?？]|{patterns.BLANK.pattern}|{patterns.QUESTION_POINTS.pattern}")
_INSTRUCTION = re.compile(
    r"答[題题案][卡紙纸卷]|答[題题卷]前|[準准]考[證证]|本[試试]?卷|考[試试](?:結束|结束|時間|时间)"
    r"|2B ?[鉛铅][筆笔]"
    r"|answer sheet",
    re.IGNORECASE,
)
_KEY_HEADING = re.compile(
    r"(?!故)[^，。？?]*(?:答案(?![為为是])|解析[版卷]?|[詳详]解|解答|教[師师][版卷]|[評评]分[標标參参]"
    r"|\b(?:answers?|keys?|solutions)\b)"
    r"[^，。？?:：]{0,20}[:：]?",
    re.IGNORECASE,
)
_PASSAGE_LABEL = re.compile(r"\s*(?:[(（]?[A-E][)）]?|(?:Passage|Text) \w{1,5}|【?[題题][組组].{0,4})\s*")
_LIST_START = re.compile(r"(?:[:：】]|^)\s*1\s*[.．、](?!\d)")
_ENTRIES_AFTER_HEADING = re.compile(
    rf"(?<=[\s:：)）題题、.．])(?:\d+{patterns.RANGE_DASH}\d+\W*[{patterns.KEY_SYMBOLS}]{{2}}|\d+\s*[.．、](?!\d)"
    rf"|(?<![A-Z]、)[{patterns.KEY_SYMBOLS}][{patterns.KEY_SYMBOLS}\s]{{2,}}$)"
)
_KEY_TITLE_BEFORE_ENTRIES = re.compile(
    rf"\D{{1,30}}答案[^:：]{{0,12}}[:：]\s*(?=\d+(?:{patterns.RANGE_DASH}\d+)?\W{{1,4}}[{patterns.KEY_SYMBOLS}])"
)
_NUMBER_AND_DIGIT_KEY = re.compile(
    r"\s*(?P<number>\d{1,5})[.．、](?!\d)\s*(?:[(（](?P<key>[1-5]{1,5})[)）])?"
)
_EMBEDDED_NUMBER = re.compile(r"(?<=[\s。？)）])(?<![A-H][.．、)）]\s)(\d{1,4})[.．、](?!\d)(?=.{6})")


@dataclass(slots=True)
class LineFeatures:
    """The evidence about one line. It may support several readings."""

    line: DocumentLine
    label: NumberLabel | None = None
    section: Section | None = None
    marker_fields: frozenset[str] = frozenset()  # The names of its field markers, such as "answer".
    answers: list[NumberedAnswer] = field(default_factory=list)  # Its entries, if it is part of a key.
    unnumbered_key: str = ""  # Its answers, if it is a key such as `BADC`.
    has_key_prefix: bool = False  # A marker such as 【答案】 precedes `answers` or `unnumbered_key`.
    is_solution_label: bool = False  # It starts like 【3題詳解】.
    is_key_like: bool = False  # The text after its number is a key or a marker, and not a stem.
    has_bracketed_key: bool = False
    has_question_cue: bool = False  # A question mark, a blank, or points.
    has_blank: bool = False
    starts_options: bool = False
    leads_to_options: bool = False  # Options start in this line, or below it and before any other block.
    is_option_line: bool = False
    starts_list: bool = False  # It has the first item of a numbered list, after other text.
    follows_colon: bool = False
    is_boilerplate: bool = False
    is_instruction: bool = False  # It is addressed to candidates, about the exam itself.
    is_repeated: bool = False  # An earlier line has the same heading, or the same number and stem.
    may_be_key_heading: bool = False
    may_start_passage: bool = False
    passage_numbers: range | None = None
    may_start_unnumbered_question: bool = False

    @property
    def has_answer(self) -> bool:
        return "answer" in self.marker_fields or self.has_bracketed_key

    @property
    def has_solution_marker(self) -> bool:
        return not self.marker_fields.isdisjoint(("answer", "explanation", "solution", "concepts"))

    @property
    def is_numbered(self) -> bool:
        """Whether it starts with a number that is unlikely to be ordinary text or the label of a part."""
        return self.label is not None and not self.label.is_ambiguous and self.label.style != "parentheses"


def extract_features(lines: Sequence[DocumentLine]) -> list[LineFeatures]:
    """Return the features of `lines`, after splitting each line that holds the start of a further block."""
    lines = _move_digit_keys(lines)
    lines = list(_split_embedded_questions(list(_split_headings(key_entries.merge_text_tables(lines)))))
    features = list(map(_extract_line_features, lines))
    for index, current in enumerate(features):
        current.follows_colon = index > 0 and lines[index - 1].text.rstrip().endswith((":", "：", "】"))
        _mark_option_start(features, index)
        if current.may_start_passage and is_key_text(current.line.text):
            # A letter without a text below it labels no passage, and may continue a key.
            current.may_start_passage = any(
                not (following.is_numbered or is_key_text(following.line.text))
                for following in features[index + 1 : index + 2]
            )
    for current, following in zip(features[-2::-1], features[:0:-1], strict=True):
        is_continued = not (current.marker_fields or following.label or following.section)
        current.leads_to_options |= is_continued and following.leads_to_options
    _mark_preamble(features)
    _mark_repetitions(features)
    _mark_unnumbered_questions(features)
    return features


def compute_fingerprint(text: str) -> str:
    """Return the letters and digits of a stem, without the points and the key that a solved copy may add."""
    return re.sub(r"[\W_]+", "", patterns.KEY_IN_BRACKETS.sub("", patterns.QUESTION_POINTS.sub("", text)))


def _move_digit_keys(lines: Sequence[DocumentLine]) -> Sequence[DocumentLine]:
    """Rewrite `7. (3)` as the answer box `(3)7.`, if most questions start so and not all with a part (1)."""
    matches = [_NUMBER_AND_DIGIT_KEY.match(line.text) for line in lines]
    keys = [match["key"] for match in matches if match and match["key"]]
    if len(set(keys)) < 3 or 2 * len(keys) < sum(map(bool, matches)) or 2 * keys.count("1") > len(keys):
        return lines
    return [
        replace(
            line, content=line.content.replace_span(*match.span(), f"({match['key']}){match['number']}. ")
        )
        if match and match["key"]
        else line
        for line, match in zip(lines, matches, strict=True)
    ]


def _split_headings(lines: Iterator[DocumentLine]) -> Iterator[DocumentLine]:
    """Split a line such as `二、判斷題 1.√ 2.×` after its heading."""
    for line in lines:
        entries = parse_section_heading(line.text) and _ENTRIES_AFTER_HEADING.search(line.text)
        if entries and parse_section_heading(line.text[: entries.start()]):
            yield from line.split_at(entries.start())
        elif (title := _KEY_TITLE_BEFORE_ENTRIES.match(line.text)) and not patterns.FIELD_MARKER.search(
            line.text
        ):
            yield from line.split_at(title.end())
        else:
            yield line


def _split_embedded_questions(lines: Sequence[DocumentLine]) -> Iterator[DocumentLine]:
    """Split a line before the next question's number, if no line starts with that number."""
    labels = [parse_number_label(line.text) for line in lines]
    numbers = [label.number if label and label.style in ("stop", "bare") else None for label in labels]
    later_numbers = iter([number for number in numbers if number is not None])
    previous_number, next_number = None, next(later_numbers, None)
    for line, number in zip(lines, numbers, strict=True):
        if number is not None:
            previous_number, next_number = number, next(later_numbers, None)
        offsets = []
        if previous_number is not None and not line.cells and not _LIST_START.search(line.text, 1):
            for match in _EMBEDDED_NUMBER.finditer(line.text, len(line.text) - len(line.text.lstrip()) + 2):
                if int(match[1]) == previous_number + 1 != next_number:
                    offsets.append(match.start())
                    previous_number += 1
        answers = key_entries.parse_numbered_answers(line.content) if offsets else []
        is_key_line = answers and is_key_text(answers[0].content.text)
        yield from (line,) if is_key_line else line.split_at(*offsets)


def _extract_line_features(line: DocumentLine) -> LineFeatures:
    if line.cells:
        return _extract_table_features(line)
    text = line.text
    label = parse_number_label(text)
    body = text[label.end :] if label else text
    markers = list(patterns.FIELD_MARKER.finditer(body))
    stem = body[: markers[0].start()] if markers else body
    features = LineFeatures(
        line, label, marker_fields=frozenset(marker.lastgroup or "" for marker in markers)
    )
    features.is_option_line = not label and _OPTION_LINE.match(text) is not None
    features.starts_list = _LIST_START.search(body) is not None
    if not features.is_option_line:
        features.has_question_cue = _QUESTION_CUE.search(stem) is not None
        features.has_blank = features.has_question_cue and patterns.BLANK.search(stem) is not None
        key = patterns.KEY_IN_BRACKETS.search(stem)
        is_trailing_key = key is not None and not stem[key.end() :].strip(" \t　。.")
        features.has_bracketed_key = is_trailing_key or bool(label and label.boxed_answer)
        _extract_key_features(features, markers)
    if label:
        features.is_instruction = not features.has_question_cue and _INSTRUCTION.search(text) is not None
        has_only_solution = (
            features.has_solution_marker and not patterns.QUESTION_POINTS.sub("", stem).strip()
        )
        features.is_key_like |= has_only_solution or is_key_text(stem)
    if not features.is_numbered and not features.is_option_line and not features.is_key_like:
        _extract_heading_features(features)
    return features


def _extract_table_features(line: DocumentLine) -> LineFeatures:
    answers = key_entries.parse_table_answers(line.cells)
    is_grid = key_entries.is_answer_grid(line)
    key_count = sum(is_key_text(answer.content.text) for answer in answers)
    is_key_like = bool(answers) and (is_grid or 2 * key_count > len(answers))
    return LineFeatures(
        line, answers=answers, is_key_like=is_key_like, is_boilerplate=is_grid and not answers
    )


def _extract_key_features(features: LineFeatures, markers: list[re.Match[str]]) -> None:
    content = features.line.content
    if solution := key_entries.parse_solution_label(content):
        features.answers, features.is_solution_label = [solution], True
        features.marker_fields = frozenset(() if "答案】" in content.text[:12] else ["explanation"])
        return
    if not features.label and markers and markers[0]["answer"] and not content[: markers[0].start()]:
        content, features.has_key_prefix = content[markers[0].end() :], True
    features.answers = key_entries.parse_numbered_answers(content)
    if features.answers:
        is_range = len(features.answers) > 1 and features.answers[0].content == features.answers[1].content
        features.is_key_like = is_range or is_key_text(features.answers[0].content.text)
    elif key_entries.is_unnumbered_key(content.text):
        features.unnumbered_key = content.text


def _extract_heading_features(features: LineFeatures) -> None:
    text = features.line.text
    features.is_boilerplate = len(text) < 200 and patterns.PAGE_BOILERPLATE.fullmatch(text) is not None
    features.section = parse_section_heading(text)
    title = re.sub(r"(?<=[\u4e00-\u9fff])\s+", "", text.strip())  # Letter-spaced: 參 考 答 案.
    marker = patterns.FIELD_MARKER.search(text)
    is_sentence = len(title) > 10 and title.endswith(("。", "．"))
    if len(title) <= _MAX_TITLE_LENGTH and not is_sentence and not (marker and text[marker.end() :].strip()):
        features.may_be_key_heading = _KEY_HEADING.fullmatch(title) is not None
    if features.may_be_key_heading and not features.section:  # As in 單選題參考答案.
        features.section = parse_section_heading(re.sub("(?:[參参]考)?答案.*", "", title))
    if marker or features.label:
        return
    if numbers := patterns.PASSAGE_RANGE.search(text):
        features.passage_numbers = range(int(numbers["first"]), int(numbers["last"]) + 1)
    features.may_start_passage = bool(
        numbers or patterns.PASSAGE_INSTRUCTION.match(text) or _PASSAGE_LABEL.fullmatch(text)
    )


def _mark_option_start(features: Sequence[LineFeatures], index: int) -> None:
    current = features[index]
    text = _get_stem_text(current)
    if ("A" in text or "Ａ" in text) and not current.is_key_like:
        window = "\n".join([text, *_list_continuation_texts(features, index)])
        matches = (pattern.search(window) for pattern in _FIRST_TWO_OPTIONS)
        current.starts_options = any(match and match.start() < len(text) for match in matches)
        current.leads_to_options = current.starts_options


def _get_stem_text(features: LineFeatures) -> str:
    """Return the text of a line between its number and its first marker."""
    text = features.line.text[features.label.end if features.label else 0 :]
    marker = patterns.FIELD_MARKER.search(text) if features.marker_fields else None
    return text[: marker.start()] if marker else text


def _list_continuation_texts(features: Sequence[LineFeatures], index: int) -> list[str]:
    """Return the texts of the next few lines, up to a number, a heading or a marker."""
    if features[index].marker_fields:
        return []
    next_lines = takewhile(
        lambda later: (
            not (later.is_numbered or later.section or later.marker_fields or later.may_be_key_heading)
        ),
        features[index + 1 : index + _OPTION_WINDOW_LINES],
    )
    return [later.line.text for later in next_lines]


def _mark_preamble(features: Sequence[LineFeatures]) -> None:
    """Mark the numbered lines above a first heading as instructions, unless a question precedes it."""
    for index, current in enumerate(features):
        if current.starts_options or current.has_answer or current.has_solution_marker:
            return
        if current.section and current.section.is_certain:
            if current.section.ordinal_number <= 1:
                for earlier in features[:index]:
                    earlier.is_instruction = not earlier.has_question_cue
            if current.section.level not in ("part", "chapter") or any(
                line.label for line in features[:index]
            ):
                return


def _mark_repetitions(features: Sequence[LineFeatures]) -> None:
    """Mark the headings and stems that a key or a solved copy repeats."""
    ordinals: set[tuple[str, str]] = set()
    stems: dict[tuple[int, str], bool] = {}  # Whether the first occurrence has an answer, by number and stem.
    for index, current in enumerate(features):
        if section := current.section:
            identity = (section.level, section.ordinal or section.name)
            current.is_repeated = identity in ordinals
            ordinals.add(identity)
        elif current.label and current.is_numbered and not (current.is_key_like or current.is_instruction):
            text = "".join([_get_stem_text(current), *_list_continuation_texts(features, index)])
            if len(fingerprint := compute_fingerprint(text)[:_FINGERPRINT_LENGTH]) < 4:
                continue
            later_indexes = range(index + 1, len(features))
            block = [index, *takewhile(lambda later: not features[later].is_numbered, later_indexes)]
            is_solved = any(features[member].has_answer for member in block)
            stem = (current.label.number, fingerprint)
            current.is_repeated = stem in stems and not (is_solved and stems[stem])
            stems.setdefault(stem, is_solved)


def _mark_unnumbered_questions(features: Sequence[LineFeatures]) -> None:
    """Mark the line at which each set of options, or each answer, would have its stem if it had no number."""
    first_index = 0  # Of the ordinary lines since the last number, heading, option or marker.
    is_after_continuable_text = True  # Those lines may also continue a title or an explanation.
    for index, current in enumerate(features):
        has_stem = not current.is_option_line and bool(_get_stem_text(current).strip())
        if (current.starts_options or current.has_answer) and not current.is_numbered:
            last_index = index if has_stem and (current.has_answer or first_index == index) else index - 1
            while last_index > first_index and not features[last_index].line.text.strip("\ufffc \t　"):
                last_index -= 1
            start_index = last_index if is_after_continuable_text else first_index
            while start_index < last_index and not re.search(r"\w", features[start_index].line.text):
                start_index += 1
            if first_index <= last_index and not (start_index and features[start_index - 1].is_numbered):
                features[start_index].may_start_unnumbered_question = True
            if has_stem and first_index == index:
                current.may_start_unnumbered_question = True
        is_structure = current.starts_options or current.has_answer or current.is_option_line
        if is_structure or current.marker_fields or current.is_numbered or current.section:
            first_index = index + 1
            is_after_continuable_text = current.is_numbered or not current.marker_fields.isdisjoint(
                ("explanation", "solution")
            )
