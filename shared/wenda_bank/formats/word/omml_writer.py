"""Converts MathML to OMML, the format of Word's native, editable equations."""

from collections.abc import Sequence
from itertools import islice

from wenda_bank.formats.word.namespaces import M
from wenda_bank.formats.xml import Element, escape_text, format_tag

_NARY_OPERATORS = frozenset("∑∏∫∬∭∮⋃⋂")
_COMBINING_ACCENTS = {
    "^": "\u0302",
    "ˆ": "\u0302",
    "~": "\u0303",
    "˜": "\u0303",
    "˙": "\u0307",
    "¨": "\u0308",
    "ˇ": "\u030c",
    "→": "\u20d7",
}
_BAR_CHARACTERS = frozenset("―¯‾_")
_DELIMITERS = frozenset("([{|‖⟨⌊⌈)]}⟩⌋⌉")
# Word displays an empty base as a placeholder box, so a zero-width space is written instead.
_INVISIBLE_BASE = "<m:r><m:rPr><m:nor/></m:rPr><m:t>\u200b</m:t></m:r>"
_SCRIPT_NAMES_BY_TAG = {
    "msub": ("sub",),
    "munder": ("sub",),
    "msup": ("sup",),
    "mover": ("sup",),
    "msubsup": ("sub", "sup"),
    "munderover": ("sub", "sup"),
}


def convert_mathml_to_omml(math: Element) -> str:
    """Return the XML of an `m:oMath` element for the MathML element `math`, which has no namespace."""
    return f'<m:oMath xmlns:m="{M[1:-1]}">{_convert_row(list(math))}</m:oMath>'


def _convert_row(elements: Sequence[Element]) -> str:
    """Convert siblings. Unlike MathML, OMML nests operands inside delimiters, n-ary operators and `lim`."""
    left = _get_token_text(elements[0]) if elements and elements[0].get("form") == "prefix" else ""
    right = (
        _get_token_text(elements[-1]) if len(elements) > 1 and elements[-1].get("form") == "postfix" else ""
    )
    if left or right:
        content = _convert_row(elements[bool(left) : len(elements) - bool(right)])
        return _format_object("d", _format_properties("d", begChr=left, endChr=right), e=content)
    fragments = []
    remaining = iter(elements)
    for element in remaining:
        script_names = _SCRIPT_NAMES_BY_TAG.get(str(element.tag), ())
        base = _get_token_text(element[0]) if script_names and len(element) else ""
        if base in _NARY_OPERATORS and len(element) == len(script_names) + 1:
            limits = dict(zip(script_names, map(_convert_element, element[1:]), strict=True))
            fragments.append(_format_nary_operator(base, limits, _convert_row(list(islice(remaining, 1)))))
        elif base == "lim" and script_names == ("sub",):
            operand = _convert_row(list(islice(remaining, 1)))
            fragments.append(_format_object("func", fName=_convert_element(element), e=operand))
        else:
            fragments.append(_convert_element(element))
    return "".join(fragments)


def _convert_element(element: Element) -> str:
    if element.tag in ("mi", "mn", "mo", "ms", "mtext", "mspace"):
        return _convert_token(element)
    if element.tag == "mtable":
        return _convert_table(element)
    if element.tag in ("mfrac", "mroot", *_SCRIPT_NAMES_BY_TAG) and len(element) > 1:
        return _convert_fixed_arity_element(element)
    content = _convert_row(list(element))
    match element.tag:
        case "msqrt":
            return _format_object("rad", _format_properties("rad", degHide="1"), deg="", e=content)
        case "menclose":
            return _format_object("borderBox", e=content)
        case "mphantom":
            return _format_object("phant", _format_properties("phant", show="0"), e=content)
    return content


def _convert_table(table: Element) -> str:
    column_count = max(map(len, table), default=0)
    rows = ([_convert_row(list(cell)) for cell in row] + [""] * (column_count - len(row)) for row in table)
    return format_tag(
        "m:m", *(format_tag("m:mr", *(format_tag("m:e", cell) for cell in row)) for row in rows)
    )


def _convert_fixed_arity_element(element: Element) -> str:
    """Convert a fraction, a root, or a base with scripts, each of which has two or three children."""
    first, second, third = [*map(_convert_element, element), ""][:3]
    accent = _get_token_text(element[1])
    match element.tag:
        case "mfrac":
            fraction_type = "noBar" if element.get("linethickness") == "0" else "bar"
            return _format_object("f", _format_properties("f", type=fraction_type), num=first, den=second)
        case "mroot":
            return _format_object("rad", deg=second, e=first)
        case "mover" | "munder" if accent in _BAR_CHARACTERS:
            position = "top" if element.tag == "mover" else "bot"
            return _format_object("bar", _format_properties("bar", pos=position), e=first)
        case "mover" if accent in _COMBINING_ACCENTS:
            return _format_object("acc", _format_properties("acc", chr=_COMBINING_ACCENTS[accent]), e=first)
        case "mover":
            return _format_object("limUpp", e=first, lim=second)
        case "munderover":
            return _format_object("limUpp", e=_format_object("limLow", e=first, lim=second), lim=third)
        case "munder" | "msub" if element.tag == "munder" or _get_token_text(element[0]) == "lim":
            return _format_object("limLow", e=first, lim=second)
    scripts = dict(zip(_SCRIPT_NAMES_BY_TAG[str(element.tag)], (second, third), strict=False))
    return _format_object("s" + "".join(map(str.title, scripts)), e=first or _INVISIBLE_BASE, **scripts)


def _convert_token(token: Element) -> str:
    text = " " if token.tag == "mspace" else token.text or ""
    if not text:
        return ""
    if token.tag in ("mtext", "ms") or text in _DELIMITERS or _is_dangling_operator(token):
        style = format_tag("m:nor")
    elif token.tag == "mi" and len(text) == 1 and token.get("mathvariant") != "normal":
        style = ""  # The default style is italic, as for a variable.
    else:
        style = _format_property("sty", "p")
    text_element = format_tag("m:t", escape_text(text), **{"xml:space": "preserve"})
    return format_tag("m:r", format_tag("m:rPr", style), text_element)


def _is_dangling_operator(token: Element) -> bool:
    """Detect an operator without an operand, such as the + in Na⁺.

    LibreOffice rejects it, like an unpaired bracket, as invalid math. It and Word both display it as text.
    """
    parent = token.getparent()
    if token.tag != "mo" or parent is None or (token.text or "").isalpha():
        return False
    return (
        parent.tag in _SCRIPT_NAMES_BY_TAG
        or token is parent[-1]
        or (token is parent[0] and token.text not in ("+", "−", "-", "±"))
    )


def _get_token_text(element: Element) -> str:
    return (element.text or "").strip() if len(element) == 0 else ""


def _format_nary_operator(symbol: str, limits: dict[str, str], operand: str) -> str:
    hidden_limits = {f"{name}Hide": "1" for name in ("sub", "sup") if name not in limits}
    properties = _format_properties("nary", chr=symbol, **hidden_limits)
    return _format_object("nary", properties, sub=limits.get("sub", ""), sup=limits.get("sup", ""), e=operand)


def _format_object(name: str, properties: str = "", /, **arguments: str) -> str:
    children = (format_tag(f"m:{argument}", content) for argument, content in arguments.items())
    return format_tag(f"m:{name}", properties, *children)


def _format_properties(object_name: str, /, **properties: str) -> str:
    children = (_format_property(name, value) for name, value in properties.items())
    return format_tag(f"m:{object_name}Pr", *children)


def _format_property(name: str, value: str) -> str:
    return format_tag(f"m:{name}", **{"m:val": value})
