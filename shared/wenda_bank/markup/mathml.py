"""Converts TeX to MathML, which browsers render without JavaScript."""

import re
from html import escape, unescape
from unicodedata import category
from xml.etree.ElementTree import Element

from lxml import etree

from wenda_bank.markup.conversion import TEX_FORMULA

MAX_TEX_CHARACTERS = 10_000


def convert_tex_to_mathml(html: str) -> str:
    """Replace each TeX formula in `html` with MathML. A formula that cannot be parsed is left unchanged."""
    return TEX_FORMULA.sub(lambda formula: _convert_formula(formula[0]) or formula[0], html)


def expand_fenced_elements(root: etree._Element) -> None:
    """Replace each `mfenced` element, which browsers no longer support, with an equivalent `mrow`."""
    for fenced in list(root.iter("mfenced")):
        separators = "".join(fenced.get("separators", ",").split())
        for index, child in enumerate(fenced[:-1] if separators else []):
            child.addnext(_build_operator(separators[min(index, len(separators) - 1)]))
        fenced.insert(0, _build_operator(fenced.get("open", "(")))
        fenced.append(_build_operator(fenced.get("close", ")")))
        fenced.tag = "mrow"


def _build_operator(text: str) -> etree._Element:
    operator = etree.Element("mo")
    operator.text = text
    return operator


def _convert_formula(formula: str) -> str | None:
    from latex2mathml.converter import convert_to_element

    tex = formula[2:-2].replace("<br>", " ")
    if "<" in tex or len(tex) > MAX_TEX_CHARACTERS:
        return None
    tex = unescape(tex).replace("\xa0", " ")
    for environment in ("aligned", "gathered"):  # latex2mathml supports these layouts only as `align*`.
        tex = tex.replace(f"{{{environment}}}", "{align*}")
    # latex2mathml ignores `\mathrm` on a single letter, such as a unit.
    tex = re.sub(r"\\mathrm\{([A-Za-z])\}", r"\\text{\1}", tex)
    try:
        return _serialize_element(convert_to_element(tex, display="inline" if formula[1] == "(" else "block"))
    except Exception:  # latex2mathml's exception classes have no common base class.
        return None


def _serialize_element(element: Element) -> str:
    """Serialize `element` with escaping. latex2mathml's serializer does not escape `<` and `&`."""
    text = element.text or ""
    if element.tag == "mi" and len(text) == 1 and category(text) == "Sm" and text not in "∞∅∂∇":
        element.tag = "mo"  # latex2mathml takes an operator in Unicode, such as `≥`, for a variable.
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in element.items())
    content = escape(unescape(text)) + "".join(map(_serialize_element, element))
    return f"<{element.tag}{attributes}>{content}</{element.tag}>"
