"""Converts Word equations (OMML: ECMA-376 part 1, section 22.1) to TeX. Symbols remain Unicode characters."""

import re
from collections.abc import Callable

from wenda_bank.formats.word.namespaces import M, W
from wenda_bank.formats.word.tex_syntax import FUNCTION_NAME, TEX_ESCAPES, format_fences
from wenda_bank.formats.xml import Element

_ACCENT_COMMANDS = {
    "\u0302": "hat",
    "\u0303": "tilde",
    "\u0305": "overline",
    "\u0304": "bar",
    "\u0307": "dot",
    "\u0308": "ddot",
    "\u030c": "check",
    "\u20d7": "overrightarrow",
}
_NARY_COMMANDS = {
    "∑": "sum",
    "∏": "prod",
    "∫": "int",
    "∬": "iint",
    "∮": "oint",
    "⋃": "bigcup",
    "⋂": "bigcap",
}
_ALPHABET_COMMANDS = {"double-struck": "mathbb", "script": "mathcal", "fraktur": "mathfrak"}


class UnsupportedElementError(Exception):
    """An OMML element has no conversion to TeX. The argument is the element's name."""


def convert_omml_to_tex(element: Element | None) -> str:
    """Return the TeX for the children of `element`. Raises `UnsupportedElementError`."""
    if element is None:
        return ""
    fragments = []
    for child in element:
        name = str(child.tag).removeprefix(M)
        if name in _CONVERTERS:
            fragments.append(_CONVERTERS[name](child))
        elif child.tag in (f"{W}ins", f"{W}r"):
            fragments.append(convert_omml_to_tex(child) or child.findtext(f"{W}t", "").translate(TEX_ESCAPES))
        elif not name.endswith("Pr") and not name.startswith(W):
            raise UnsupportedElementError(name)
    return "".join(fragments)


def _convert_argument(element: Element, name: str) -> str:
    """Return the TeX for the child `name`, in braces."""
    return "{" + convert_omml_to_tex(element.find(M + name)) + "}"


def _get_property(element: Element, name: str, default: str = "") -> str:
    property_element = element.find(f"{element.tag!s}Pr/{M}{name}")
    return default if property_element is None else property_element.get(f"{M}val", "on")


def _convert_run(run: Element) -> str:
    text = "".join(element.text or "" for element in run.iter(f"{M}t", f"{W}t"))
    tex = text.translate(TEX_ESCAPES)
    is_normal_text = bool(_get_property(run, "nor"))
    is_upright = is_normal_text or _get_property(run, "sty") == "p"
    if next(run.iterancestors(f"{M}eqArr"), None) is not None:
        tex = tex.replace(r"\&", "")  # In an equation array, `&` is only an alignment point.
    if FUNCTION_NAME.fullmatch(text) and is_upright:
        return f"\\{text} "
    if command := _ALPHABET_COMMANDS.get(_get_property(run, "scr")):
        return f"\\{command}{{{tex}}}"
    if is_normal_text and re.search(r"[^\W\d]", text):
        return f"\\text{{{tex}}}"
    if is_upright:
        tex = re.sub(r"(?<![\\a-z])[A-Za-z]+", r"\\mathrm{\g<0>}", tex)
    return re.sub(r"[\u3400-\u9fff]+", r"\\text{\g<0>}", tex)


def _convert_fraction(fraction: Element) -> str:
    numerator, denominator = _convert_argument(fraction, "num"), _convert_argument(fraction, "den")
    match _get_property(fraction, "type"):
        case "lin":
            return f"{numerator}/{denominator}"
        case "noBar":
            return f"{{{numerator}\\atop {denominator}}}"
        case _:
            return f"\\frac{numerator}{denominator}"


def _convert_radical(radical: Element) -> str:
    degree = convert_omml_to_tex(radical.find(f"{M}deg"))
    return (f"\\sqrt[{degree}]" if degree else "\\sqrt") + _convert_argument(radical, "e")


def _convert_scripts(element: Element) -> str:
    scripts = (("_", _convert_argument(element, "sub")), ("^", _convert_argument(element, "sup")))
    return "".join(operator + script for operator, script in scripts if script != "{}")


def _convert_postscripts(element: Element) -> str:
    base = convert_omml_to_tex(element.find(f"{M}e"))
    return (base if len(base) == 1 else f"{{{base}}}") + _convert_scripts(element)


def _convert_prescripts(element: Element) -> str:
    return "{}" + _convert_scripts(element) + _convert_argument(element, "e")


def _convert_nary_operator(element: Element) -> str:
    symbol = _get_property(element, "chr", "∫")
    operator = f"\\{_NARY_COMMANDS[symbol]}" if symbol in _NARY_COMMANDS else symbol
    return operator + _convert_scripts(element) + _convert_argument(element, "e")


def _convert_delimiters(element: Element) -> str:
    left, right = _get_property(element, "begChr", "("), _get_property(element, "endChr", ")")
    content = _get_property(element, "sepChr", "|").join(_convert_operands(element))
    return format_fences(left, content, right)


def _convert_function(element: Element) -> str:
    return convert_omml_to_tex(element.find(f"{M}fName")) + _convert_argument(element, "e")


def _convert_accent(element: Element) -> str:
    accent, base = _get_property(element, "chr", "\u0302"), _convert_argument(element, "e")
    if accent in _ACCENT_COMMANDS:
        return f"\\{_ACCENT_COMMANDS[accent]}{base}"
    return f"\\overset{{{accent}}}{base}"


def _convert_bar(element: Element) -> str:
    command = r"\overline" if _get_property(element, "pos") == "top" else r"\underline"
    return command + _convert_argument(element, "e")


def _convert_group_character(element: Element) -> str:
    symbol, base = _get_property(element, "chr", "⏟"), _convert_argument(element, "e")
    if brace_command := {"⏟": r"\underbrace", "⏞": r"\overbrace"}.get(symbol):
        return brace_command + base
    command = r"\overset" if _get_property(element, "pos") == "top" else r"\underset"
    return f"{command}{{{symbol}}}{base}"


def _convert_lower_limit(element: Element) -> str:
    base, limit = _convert_argument(element, "e"), _convert_argument(element, "lim")
    name = base.strip("{\\ }")
    return f"\\{name}_{limit}" if FUNCTION_NAME.fullmatch(name) else f"\\underset{limit}{base}"


def _convert_upper_limit(element: Element) -> str:
    return r"\overset" + _convert_argument(element, "lim") + _convert_argument(element, "e")


def _convert_matrix(matrix: Element) -> str:
    rows = ("&".join(_convert_operands(row)) for row in matrix.iterchildren(f"{M}mr"))
    return r"\begin{matrix}" + r"\\ ".join(rows) + r"\end{matrix}"


def _convert_equation_array(element: Element) -> str:
    return r"\begin{array}{l}" + r"\\ ".join(_convert_operands(element)) + r"\end{array}"


def _convert_phantom(element: Element) -> str:
    is_hidden = _get_property(element, "show") in ("0", "off")
    return (r"\phantom" if is_hidden else "") + _convert_argument(element, "e")


def _convert_operands(element: Element) -> list[str]:
    return [convert_omml_to_tex(operand) for operand in element.iterchildren(f"{M}e")]


_CONVERTERS: dict[str, Callable[[Element], str]] = {
    "r": _convert_run,
    "f": _convert_fraction,
    "rad": _convert_radical,
    "sSub": _convert_postscripts,
    "sSup": _convert_postscripts,
    "sSubSup": _convert_postscripts,
    "sPre": _convert_prescripts,
    "nary": _convert_nary_operator,
    "d": _convert_delimiters,
    "func": _convert_function,
    "acc": _convert_accent,
    "bar": _convert_bar,
    "groupChr": _convert_group_character,
    "limLow": _convert_lower_limit,
    "limUpp": _convert_upper_limit,
    "m": _convert_matrix,
    "eqArr": _convert_equation_array,
    "box": lambda element: _convert_argument(element, "e"),
    "borderBox": lambda element: r"\boxed" + _convert_argument(element, "e"),
    "phant": _convert_phantom,
}
