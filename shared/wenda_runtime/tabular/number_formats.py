"""Shows a number as a spreadsheet does under a format code (ECMA-376, part 1, 18.8.30 and 18.8.31)."""

import calendar
import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

from wenda_runtime.tabular.grid import format_value

# The formats that a file refers to only by number. Those that depend on the locale have their Chinese form.
BUILTIN_FORMATS = {
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    48: "##0.0E+0",
    12: "# ?/?",
    13: "# ??/??",
    14: "yyyy/m/d",
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    20: "h:mm",
    21: "h:mm:ss",
    22: "yyyy/m/d h:mm",
    45: "mm:ss",
    46: "[h]:mm:ss",
    30: "m/d/yy",
    31: "yyyy年m月d日",
    32: "h时mm分",
    33: "h时mm分ss秒",
    **dict.fromkeys((37, 38), "#,##0;(#,##0)"),
    **dict.fromkeys((39, 40), "#,##0.00;(#,##0.00)"),
    **dict.fromkeys((27, 36, 50, 52, 57), "yyyy年m月"),
    **dict.fromkeys((28, 29, 51, 53, 54, 58), "m月d日"),
}
MAX_FORMAT_LENGTH = 255

_TOKEN = re.compile(
    r'(?P<literal>"[^"]*"|\\.|\[\$[^\]]*\])|(?P<elapsed>\[h+\])|(?P<ignored>\[[^\]]*\]|[_*].)'
    r"|(?P<general>General|G/通用格式|G/標準|@)|(?P<fraction>(?:[#0?]+\\? +)?[#0?]+/(?:[1-9]\d*|[#0?]+))"
    r"|(?P<number>\.?[#0?][#0?,]*(?:\.[#0?]*,*)?(?:E[+-]0+)?)|(?P<date>AM/PM|y+|m+|d+|h+|s+)|(?P<other>.)",
    re.IGNORECASE | re.DOTALL,
)
_EPOCHS = {False: datetime(1899, 12, 30), True: datetime(1904, 1, 1)}  # noqa: DTZ001
_ROUNDING_CONTEXT = Context(prec=700, rounding=ROUND_HALF_UP)

type Token = tuple[str, str]  # The name of a group of `_TOKEN`, and its text.


def format_number(value: float, format_code: str, is_1904: bool = False) -> str:
    """Return `value` under `format_code`, or in the General format if the code cannot show it.

    `is_1904` says that the workbook counts dates from 1904.
    """
    sections: list[list[Token]] = [[]]
    for match in _TOKEN.finditer(format_code[:MAX_FORMAT_LENGTH]):
        if match[0] == ";":
            sections.append([])
        else:
            sections[-1].append((match.lastgroup or "", match[0]))
    index = 1 if value < 0 and len(sections) > 1 else 2 if value == 0 and len(sections) > 2 else 0
    tokens = sections[index]
    kinds = [kind for kind, _ in tokens]
    try:
        if "date" in kinds:
            return _format_date(value, tokens, is_1904)
        if (
            sum(kind in ("number", "fraction", "general") for kind in kinds) != 1
            or "[>" in format_code
            or "[<" in format_code
        ):
            return format_value(value)
        magnitude = Decimal(f"{abs(value):.15g}") * 100 ** tokens.count(("other", "%"))
        text = "".join(_format_token(kind, token, magnitude) for kind, token in tokens).strip()
    except ArithmeticError, ValueError:
        return format_value(value)
    return f"-{text}" if value < 0 and index == 0 else text


def _format_token(kind: str, token: str, magnitude: Decimal) -> str:
    match kind:
        case "number":
            return _format_decimal(magnitude, token)
        case "fraction":
            return _format_fraction(magnitude, token)
        case "general":
            return format_value(float(magnitude))
    return _format_literal(kind, token)


def _format_literal(kind: str, token: str) -> str:
    if kind != "literal":
        return "" if kind == "ignored" else token
    return token[2:-1].partition("-")[0] if token[0] == "[" else token[1:].removesuffix('"')


def _format_decimal(magnitude: Decimal, pattern: str) -> str:
    mantissa_pattern, _, exponent_pattern = pattern.upper().partition("E")
    digit_pattern = mantissa_pattern.rstrip(",")  # Each trailing comma divides by 1,000.
    magnitude = magnitude.scaleb(-3 * (len(mantissa_pattern) - len(digit_pattern)))
    integer_pattern, _, decimal_pattern = digit_pattern.partition(".")
    exponent = ""
    if exponent_pattern:
        rounded = Context(prec=len(decimal_pattern) + 1, rounding=ROUND_HALF_UP).plus(magnitude)
        power = rounded.adjusted() if rounded else 0
        magnitude, exponent = rounded.scaleb(-power), f"E{power:+0{len(exponent_pattern)}}"
    magnitude = magnitude.quantize(Decimal(1).scaleb(-len(decimal_pattern)), context=_ROUNDING_CONTEXT)
    integer, _, decimals = format(magnitude, ",f" if "," in integer_pattern else "f").partition(".")
    integer = integer.lstrip("0").zfill(integer_pattern.count("0"))
    decimals = decimals.rstrip("0").ljust(decimal_pattern.count("0"), "0")
    return (f"{integer}.{decimals}" if decimals else integer or "0") + exponent


def _format_fraction(magnitude: Decimal, pattern: str) -> str:
    denominator_pattern = pattern.partition("/")[2]
    if denominator_pattern[0] in "#0?":
        fraction = Fraction(magnitude).limit_denominator(10 ** len(denominator_pattern) - 1)
        numerator, denominator = fraction.as_integer_ratio()
    else:
        denominator = int(denominator_pattern)
        numerator = int((magnitude * denominator).to_integral_value(ROUND_HALF_UP))
    whole, remainder = divmod(numerator, denominator)
    if " " not in pattern:
        return f"{numerator}/{denominator}"
    return f"{whole or ''} {remainder}/{denominator}".lstrip() if remainder else str(whole)


def _format_date(serial: float, tokens: list[Token], is_1904: bool) -> str:
    time = _EPOCHS[is_1904] + timedelta(seconds=round(serial * 86_400))
    fields = [token.lower() for kind, token in tokens if kind in ("date", "elapsed")]
    hour = (time.hour % 12 or 12) if "am/pm" in fields else time.hour
    texts = []
    for before, field, after in zip(["", *fields], fields, [*fields[1:], ""], strict=False):
        is_minute = "h" in before or "s" in after  # Elsewhere `m` is the month.
        numbers = {"d": time.day, "h": hour, "s": time.second, "m": time.minute if is_minute else time.month}
        if field == "am/pm":
            texts.append("AM" if time.hour < 12 else "PM")
        elif field[0] == "[":
            texts.append(str(round(serial * 86_400) // 3600))
        elif field[0] == "y":
            texts.append(str(time.year)[-2 if len(field) <= 2 else 0 :])
        elif len(field) > 2 and field[0] in "md":
            name = calendar.month_name[time.month] if field[0] == "m" else calendar.day_name[time.weekday()]
            texts.append(name[:3] if len(field) == 3 else name)
        else:
            texts.append(f"{numbers[field[0]]:0{len(field)}}")
    field_texts = iter(texts)
    return "".join(
        next(field_texts) if kind in ("date", "elapsed") else _format_literal(kind, token)
        for kind, token in tokens
    ).strip()
