"""Maps the columns of a table to item fields, options and attributes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from wenda_bank.formats.tabular.layouts import is_mostly
from wenda_bank.item import OPTION_LETTERS
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.tabular import FormattedCell, HeadingAliases, Table, normalize_heading

_ALIASES_BY_FIELD = {
    "id": "題目ID 题目ID 試題ID 试题ID 題目編號 题目编号 試題編號 试题编号 編號 编号 question_id item_id",
    "text": "題幹 题干 題目 题目 試題 试题 問題 问题 題目內容 题目内容 試題內容 试题内容 題幹內容 题干内容"
    " 題目描述 题目描述 試題題幹 试题题干 題目名稱 题目名称 試題題目 试题题目 問題內容 问题内容 考題 考题"
    " 題面 题面 question question_text question_stem stem",
    "options": "選項 选项 備選項 备选项 備選答案 备选答案 選項內容 选项内容 題目選項 题目选项 試題選項"
    " 试题选项 可選項 可选项 choices",
    "answer": "答案 正確答案 正确答案 參考答案 参考答案 標準答案 标准答案 正解 解答 正確選項 正确选项"
    " 題目答案 题目答案 試題答案 试题答案 答案選項 答案选项 key answer_key ans correct correct_answer"
    " correct_option correct_choice right_answer",
    "explanation": "解析 答案解析 題目解析 题目解析 試題解析 试题解析 詳解 详解 feedback rationale",
    "type": "題型 题型 題目類型 题目类型 試題類型 试题类型 類型 类型 question_type",
    "points": "分值 配分 分數 分数 marks mark",
    "level": "難度等級 难度等级",
    "difficulty": "難度 难度 難易度 难易度 難易程度 难易程度 難度係數 难度系数 難度指數 难度指数",
    "p": "答對率 答对率 通過率 通过率 得分率 正確率 正确率",
    "discrimination": "鑑別度 鉴别度 鑒別度 區分度 区分度",
    "concepts": "知識點 知识点 考點 考点 概念 標籤 标签 concept tags topic category",
    "seconds": "秒數 秒数",
    "minutes": "分鐘 分钟",
    "passage": "題組 题组 題組編號 题组编号 題組代號 题组代号 passage_id",
    "passage_text": "材料 閱讀材料 阅读材料 題組文章 题组文章 題組題幹 题组题干 題組內容 题组内容 題組說明"
    " 题组说明 共用題幹 共用题干 公共題幹 公共题干 大題題幹 大题题干 文章 閱讀文章 阅读文章 短文 案例"
    " 背景材料 reading_passage stimulus",
    "exposure": "曝光次數 曝光次数 使用次數 使用次数",
}
_FIELDS_WITHOUT_ALIASES = (
    "model a b c steps markup pairs responses units case_sensitive"
    " feedback_right feedback_partial feedback_wrong"
)
HEADING_ALIASES: HeadingAliases = {
    **dict.fromkeys(_FIELDS_WITHOUT_ALIASES.split(), ()),
    **{name: aliases.split() for name, aliases in _ALIASES_BY_FIELD.items()},
}

IMAGE_FILE_NAME = re.compile(r"\.(?:png|jpe?g|gif|webp|bmp|svg)$", re.IGNORECASE)

# A column with one of these headings is also stored as an attribute, so that assembly rules can refer to it.
_ATTRIBUTE_HEADINGS = ("key", "difficulty", "concept", "tags", "topic", "category", "marks", "mark")
_PARENTHESIZED_SUFFIX = re.compile(r"[(（][^()（）]{2,}[)）]$")
_HEADING_PUNCTUATION = re.compile(r"[()\[\]【】.、?#]")
_TO_SIMPLIFIED = str.maketrans(
    "選項擇備個內確為與對錯誤擾誘圖檔題幹試組詳", "选项择备个内确为与对错误扰诱图档题干试组详"
)
# These patterns apply to normalized headings, which are lowercase and in Simplified Chinese.
_LABEL_SEQUENCES = (OPTION_LETTERS.lower(), "一二三四五六七八九十", "甲乙丙丁戊己庚辛")
_LABEL = rf"(?P<label>\d{{1,2}}|[{''.join(_LABEL_SEQUENCES)}])"
_OPTION_WORD = r"options?|opt|choices?|alternative|(?:备|候|可)?选(?:择?项|择|答案)?"
_OPTION_HEADINGS = (  # In order of precedence: beside 选项A, 答案1 is not an option.
    re.compile(rf"(?:{_OPTION_WORD}){_LABEL}(?:内容|文字|text)?"),
    re.compile(rf"第?{_LABEL}个?(?:{_OPTION_WORD}|项目?)(?:内容)?"),
    re.compile(rf"(?:answer(?:option|choice)?|ans|response|答案(?:选?项)?){_LABEL}"),
    re.compile(rf"{_LABEL}答案"),
)
_CORRECTNESS_HEADING = re.compile(
    r".*?(?:是否(?:为?正确(?:答案)?|为?答案)|正确与否|对错|正确|(?:is)?correct)"
)
_DISTRACTOR_HEADING = re.compile(
    rf"(?:错误(?:答案|选项)|干扰(?:选?项)|诱答(?:选?项)?|distract[oe]r|(?:wrong|incorrect)(?:answer|option)?){_LABEL}?"
)
_IMAGE_WORD = re.compile(r"[附配插]?图[片像档]?|images?|img|pictures?|figures?")
_IMAGE_OWNERS = {
    "": "text",
    "题": "text",
    "题干": "text",
    "题目": "text",
    "试题": "text",
    "question": "text",
} | {
    "题组": "passage_text",
    "材料": "passage_text",
    "passage": "passage_text",
    "解析": "explanation",
    "详解": "explanation",
}
_NUMERIC_CELL = re.compile(r"[-+−\d.,eE\s]*")
_MIN_PASSAGE_CHARACTERS = 60


@dataclass
class ItemColumns:
    """The column indexes of an item's fields, options and attributes."""

    fields: dict[str, int] = field(default_factory=dict)
    options: list[int] = field(default_factory=list)
    correctness: list[int] = field(default_factory=list)  # For each option, whether it is correct.
    distractors: list[int] = field(default_factory=list)  # Wrong options, beside the text of the right one.
    images: dict[int, str | int] = field(default_factory=dict)  # The field or option that each illustrates.
    attributes: dict[str, int] = field(default_factory=dict)


def map_columns(table: Table) -> ItemColumns:
    """Classify each column of `table`. Raises `InvalidInputError` if two columns conflict."""
    columns = _map_question_columns(table) if "text" in table.header else ItemColumns()
    mapped_indexes = {*columns.options, *columns.correctness, *columns.distractors, *columns.images}
    for index, (name, heading) in enumerate(zip(table.header, table.raw_header, strict=True)):
        if index in mapped_indexes:
            continue
        is_field = _is_field_column(table, index) and columns.fields.setdefault(name, index) == index
        if name in columns.fields and columns.fields[name] != index and _is_exclusive_column(table, index):
            raise InvalidInputError(
                "question_file.duplicate_column",
                source=table.source,
                first=table.raw_header[columns.fields[name]],
                second=heading,
                field=name,
            )
        if not is_field or normalize_heading(heading) in _ATTRIBUTE_HEADINGS:
            is_unique = heading and heading not in columns.attributes
            columns.attributes[heading if is_unique else f"{heading or 'column'} {index + 1}"] = index
    passage_index = columns.fields.get("passage")
    if (
        passage_index is not None
        and "passage_text" not in columns.fields
        and any(len(row[passage_index]) > _MIN_PASSAGE_CHARACTERS for row in table.rows)
    ):
        columns.fields["passage_text"] = columns.fields.pop("passage")  # It has the text, and not a name.
    return columns


def _map_question_columns(table: Table) -> ItemColumns:
    headings = [
        _HEADING_PUNCTUATION.sub("", normalize_heading(_PARENTHESIZED_SUFFIX.sub("", heading))).translate(
            _TO_SIMPLIFIED
        )
        for heading in table.raw_header
    ]
    columns = ItemColumns(options=_find_option_columns(table, headings))
    correctness = [index for index, heading in enumerate(headings) if _CORRECTNESS_HEADING.fullmatch(heading)]
    if len(correctness) == len(columns.options) > 1:
        columns.correctness = correctness
    if not columns.options and "answer" in table.header:
        columns.distractors = [
            index for index, heading in enumerate(headings) if _DISTRACTOR_HEADING.fullmatch(heading)
        ]
    for index, heading in enumerate(headings):
        owner, word_count = _IMAGE_WORD.subn("", heading)
        if word_count != 1 or index in columns.options:
            continue
        if field_name := _IMAGE_OWNERS.get(owner.rstrip("0123456789")):
            # Under an English heading, text that names no image file is an attribute, as in exports.
            if not heading.isascii() or any(_is_image_cell(row[index]) for row in table.rows):
                columns.images[index] = field_name
        elif (option_index := _parse_option_index(owner)) is not None and option_index < len(columns.options):
            columns.images[index] = option_index
    return columns


def _is_image_cell(cell: str) -> bool:
    return bool(isinstance(cell, FormattedCell) and cell.images) or IMAGE_FILE_NAME.search(cell) is not None


def _is_field_column(table: Table, index: int) -> bool:
    name, heading = table.header[index], table.raw_header[index]
    if name == "units":  # Only exports have JSON in it. A teacher's column of textbook units is an attribute.
        return is_mostly(lambda cell: cell.startswith("{"), [row[index] for row in table.rows])
    if name not in HEADING_ALIASES or normalize_heading(heading) == normalize_heading(name):
        return name in HEADING_ALIASES
    if normalize_heading(name) in map(normalize_heading, table.raw_header):
        return False  # The canonical heading takes precedence over an alias.
    if heading.isascii():  # In a table that has only statistics, `key` or `category` is an attribute.
        return "text" in table.header
    # Values that start at 1 are row numbers, not ids: the sheet of every chapter repeats them.
    return name != "id" or table.rows[0][index] != "1"


def _is_exclusive_column(table: Table, index: int) -> bool:
    """Return whether it is an error for another column to map to the same field."""
    name = table.header[index]
    has_canonical_heading = normalize_heading(table.raw_header[index]) == normalize_heading(name)
    return (name in ("id", "text", "answer") or has_canonical_heading) and _is_field_column(table, index)


def _find_option_columns(table: Table, headings: Sequence[str]) -> list[int]:
    """Return the indexes of the option columns, in option order.

    They are headed like `option A`, or else like `A`, or else they share the one heading `options`.
    """
    for patterns in (_OPTION_HEADINGS[:2], _OPTION_HEADINGS[2:]):
        matches = (
            (index, pattern.fullmatch(heading))
            for index, heading in enumerate(headings)
            for pattern in patterns
        )
        labeled_indexes = {index: _parse_label(match["label"]) for index, match in matches if match}
        if len(labeled_indexes) > 1:
            return sorted(labeled_indexes, key=labeled_indexes.__getitem__)
    for labels in (*_LABEL_SEQUENCES, "123456789"):
        indexes_by_label: dict[str, int] = {}
        for index, heading in enumerate(headings):
            if heading not in indexes_by_label or table.raw_header[index].isupper():
                indexes_by_label[heading] = index
        indexes = [indexes_by_label[label] for label in takewhile(indexes_by_label.__contains__, labels)]
        if len(indexes) > 1 and not (labels[0] == "a" and _has_irt_parameters(table, indexes)):
            return indexes
    if "options" not in table.header:
        return []
    following_indexes = range(table.header.index("options"), len(headings))
    indexes = list(takewhile(lambda index: table.header[index] in ("options", ""), following_indexes))
    return indexes if len(indexes) > 1 else []


def _parse_label(label: str) -> int:
    """Return the index of the option that a label such as `b`, `2` or `乙` denotes."""
    if label.isdecimal():
        return int(label) - 1
    return next(labels.index(label) for labels in _LABEL_SEQUENCES if label in labels)


def _parse_option_index(heading: str) -> int | None:
    matches = (pattern.fullmatch(heading) for pattern in (*_OPTION_HEADINGS, re.compile(_LABEL)))
    return next((_parse_label(match["label"]) for match in matches if match), None)


def _has_irt_parameters(table: Table, indexes: Sequence[int]) -> bool:
    """Return whether the columns `indexes`, headed a, b, c and so on, are IRT parameters and not options."""
    is_numeric = all(_NUMERIC_CELL.fullmatch(row[index]) for row in table.rows for index in indexes[:3])
    if not is_numeric or table.header.count("a") > 1:
        return False
    if {"model", "steps", "options"} & set(table.header) or "answer" not in table.header:
        return True
    return len(indexes) < 4 and table.raw_header[indexes[0]].islower()
