"""The question types that Wenda models, and parsers for the names and answers that authors write."""

import re
from functools import lru_cache
from typing import Literal

QuestionType = Literal["single", "multiple", "truefalse", "short", "numeric", "matching", "essay"]

# The first match wins: 多項選擇題 is `multiple` although it contains 選擇, and "multiple choice" is `single`.
_TYPE_NAME_PATTERNS: tuple[tuple[QuestionType, str], ...] = (
    ("single", r"multiple.?choice|multichoice|^mcq?$"),
    ("multiple", r"multi|checkbox|多[選选項项重]|[複复][選选]|不定[項项]"),
    ("truefalse", r"true.?(or.)?false|^t/?f$|judge|判[斷断]|是非|[對对][錯错]"),
    ("single", r"single|choice|[單单][選选項项]|[選选][擇择]|[選选]一[選选]"),
    ("matching", r"match|配[對对合]|匹配|[連连][線线連连]"),
    ("numeric", r"numeric|[數数][值字]"),
    ("short", r"short|fill|blank|填[空充]|填一填"),
    ("essay", r"essay|open|[簡简問问解]答|[論论]述|申[論论]|作文|[寫写]作"),
    ("essay", r"[計计]算|[證证]明|[應应]用|解[釋释]|[實实][驗验]|[綜综]合|分析"),
)
_TRUE_PATTERN = re.compile(r"t(rue)?|y(es)?|right|[o○〇◯√✓✔v對对是]|正[確确]", re.IGNORECASE)
_FALSE_PATTERN = re.compile(
    r"f(alse)?|no?|wrong|[x×╳✗✘✕否非]|[錯错][誤误]?|不[對对]|不正[確确]", re.IGNORECASE
)
_NUMBER_PATTERN = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")


@lru_cache(maxsize=1024)
def parse_question_type(name: str) -> QuestionType | None:
    """Return the type that an English or Chinese type name denotes, or `None` if it is unknown."""
    name = name.replace("非選擇", "問答").replace("非选择", "問答")  # "Not multiple choice".
    return next(
        (kind for kind, pattern in _TYPE_NAME_PATTERNS if re.search(pattern, name, re.IGNORECASE)), None
    )


def parse_truth_value(word: str) -> Literal["true", "false"] | None:
    """Return the answer that a true/false word or symbol denotes, or `None` if it is neither."""
    word = word.strip("()（） .。")
    return "true" if _TRUE_PATTERN.fullmatch(word) else "false" if _FALSE_PATTERN.fullmatch(word) else None


def is_number(text: str) -> bool:
    return _NUMBER_PATTERN.fullmatch(text) is not None
