"""Parses section headings, which give the type, the number and the points of the questions below them."""

import re
from dataclasses import dataclass

from wenda_bank.formats.paper import patterns
from wenda_bank.question_types import parse_question_type

_MAX_NAME_LENGTH = 24
_NUMERALS = "一二三四五六七八九十"
_ORDINAL_HEADING = re.compile(
    rf"[\s\ufffc]*(?:(?P<ordinal>[{_NUMERALS}壹貳贰參叁肆伍陸陆]{{1,3}})(?:\s*[、.．:：，,]|\s|(?=.{{2,4}}[題题]))"
    rf"|[(（](?P<subordinal>[{_NUMERALS}]{{1,2}})[)）]"
    rf"|(?P<part>第?\s*[{_NUMERALS}ⅠⅡⅢI]{{1,3}}\s*(?:部分|大[題题]|卷)|(?:Part|Section|PART|SECTION)\s+\w{{1,5}}\b)"
    rf"|(?P<chapter>第\s*[{_NUMERALS}\d]{{1,3}}\s*(?:[章節节講讲課课套篇]|[單单]元)|(?:Chapter|Unit)\s+\d+)"
    r"|(?P<roman>[IVX]{1,4}[.．、]|[Ⅰ-Ⅹ]))"
    r"[\s.．:：、]*(?P<name>[^(（:：,，。．;；]*)"
)
_TYPE_HEADING = re.compile(
    r"\W*(?P<name>(?P<medical_type>[ABX]\d?(?:/A\d)?\s*型[題题])|[\u4e00-\u9fff]{2,5}[題题]|[單单多][項项]?[選选][擇择]?|判[斷断]|填空)(?:部分)?\W*?"
    r"(?:[(（:：\s].*)?"
)
_QUESTION_COUNT = re.compile(
    r"(?:共有?|包括)\s*(\d{1,4})\s*[個个道]?小?[題题]|^\W*\w+[題题][(（](\d{1,4})[)）]"
)
_POINTS_RULE = re.compile(
    rf"(?:(?<!\d)(?P<first>\d{{1,4}})(?:{patterns.RANGE_DASH}(?P<last>\d{{1,4}}))?\s*小?[題题][,，]?\s*)?"
    r"(?:每小?(?:[題题]|(?P<blank>[格空]))\D{0,3}|(?<=[題题])各?)(?P<points>\d{1,3}(?:\.\d+)?)\s*分"
    r"|(?P<english_points>\d{1,3}(?:\.\d+)?) (?:marks?|points?) each"
)


@dataclass(frozen=True, slots=True)
class PointsRule:
    points: float
    numbers: range | None  # The questions that it applies to. `None` means all others.
    is_per_blank: bool


@dataclass(frozen=True, slots=True, eq=False)
class Section:
    """A heading. Two sections are equal only if they are the same object."""

    level: str = ""  # The kind of its ordinal: a group name of `_ORDINAL_HEADING`.
    ordinal: str = ""
    name: str = ""
    question_count: int | None = None
    points_rules: tuple[PointsRule, ...] = ()
    is_certain: bool = False  # If false, it may be an item of a list that is numbered 一、二、.

    @property
    def type_name(self) -> str:
        return self.name if self.level != "chapter" and parse_question_type(self.name) else ""

    @property
    def ordinal_number(self) -> int:
        """The value of a top-level ordinal from 一 to 十, or else 0."""
        return _NUMERALS.find(self.ordinal) + 1 if self.level == "ordinal" else 0

    def get_points(self, number: int | None, blank_count: int) -> float | None:
        """Return the points of question `number`, or `None` if the heading does not determine them."""
        rules = [rule for rule in self.points_rules if rule.numbers and number in rule.numbers]
        rules = rules or [rule for rule in self.points_rules if rule.numbers is None]
        if not rules:
            return None
        return rules[0].points * (blank_count if rules[0].is_per_blank else 1) or None


def parse_section_heading(text: str) -> Section | None:
    """Return the section that the line `text` would start, or `None` if it cannot be a heading."""
    if heading := _ORDINAL_HEADING.match(text):
        level = next(name for name, value in heading.groupdict().items() if value)
        ordinal = "".join(heading[level].split()).removeprefix("第")
    elif (heading := _TYPE_HEADING.fullmatch(text)) and (
        heading["medical_type"] or parse_question_type(heading["name"])
    ):
        level = ordinal = ""
    else:
        return None
    name = re.sub(r"(?:本大?[題题]|共\s*\d|每小?[題题]).*", "", heading["name"]).strip(" \t　.")
    name = "" if len(name) > _MAX_NAME_LENGTH else name
    count = _QUESTION_COUNT.search(text)
    points_rules = tuple(map(_parse_points_rule, _POINTS_RULE.finditer(text)))
    is_title = len(text.strip()) <= 2 * _MAX_NAME_LENGTH and not re.search("[，。？?]", text)
    is_certain = bool(
        count
        or points_rules
        or (level != "subordinal" and patterns.QUESTION_POINTS.search(text))
        or (level in ("", "part", "chapter") and (is_title or not level))
        or re.search(r"^.{2,6}[題题]$|^.{0,4}[閱阅][讀读].{0,4}$", name)
        or (parse_question_type(name) and (len(name) <= 4 or name.isascii()) and name[-2:] != "分析")
    )
    return Section(
        level, ordinal, name, int(count[1] or count[2]) if count else None, points_rules, is_certain
    )


def _parse_points_rule(rule: re.Match[str]) -> PointsRule:
    # In 共10小題，每題2分 the number is a count, whereas 第10題2分 and 1-5題每題2分 name questions.
    prefix = rule.string[: rule.start()].rstrip()
    has_numbers = rule["first"] and (rule["last"] or prefix.endswith(("第", "其中")))
    numbers = range(int(rule["first"]), int(rule["last"] or rule["first"]) + 1) if has_numbers else None
    return PointsRule(float(rule["points"] or rule["english_points"]), numbers, bool(rule["blank"]))
