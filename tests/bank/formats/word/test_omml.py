"""Conversion between TeX and Word's equations."""

import lxml.html
import pytest
from lxml import etree

from wenda_bank.formats.word.omml_reader import convert_omml_to_tex
from wenda_bank.formats.word.omml_writer import convert_mathml_to_omml
from wenda_bank.markup.renderer import render_html


@pytest.mark.parametrize(
    "tex",
    [
        r"\frac{-b±\sqrt{b^{2}-4ac}}{2a}".replace("-", "−"),
        r"\sqrt[3]{x_{1}^{2}}",
        r"\sum_{i=1}^{n}{i}",
        r"\left(0,1\right]",
        r"\left\{\begin{matrix}x&1\\ y&2\end{matrix}\right.",
        r"\overrightarrow{AB}+\overline{z}+\hat{y}",
        r"\lim_{x→0}{\frac{\sin x}{x}}",
    ],
)
def test_round_trip_through_omml_preserves_tex(tex):
    math = lxml.html.fragment_fromstring(render_html(f"\\({tex}\\)", "plain"))
    assert convert_omml_to_tex(etree.fromstring(convert_mathml_to_omml(math))) == tex
