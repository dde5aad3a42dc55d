"""Rendered item text is safe, needs no network access, and preserves the author's text."""

import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wenda_bank.markup import to_plain_text
from wenda_bank.markup.renderer import render_html


@given(st.text("ab<>&;/\"'=題", min_size=1))
def test_plain_text_is_escaped(text):
    root = lxml.html.fragment_fromstring(render_html(text, "plain"), create_parent="div")
    assert (root.text, len(root)) == (text, 0)


@pytest.mark.parametrize(
    "html",
    [
        "<script>run()</script><p onclick='run()' style='color: red'>x</p>",
        "<a href='javascript:run()'>x</a><a href='data:text/html,run()'>y</a>",
        r"\(\href{javascript:run()}{x}\)",
        "<svg onload='run()'></svg><math><mi onclick='run()'>x</mi></math>",
    ],
)
def test_scripts_are_removed(html):
    assert "run()" not in render_html(html, "html")


def test_remote_image_is_replaced_by_placeholder():
    assert render_html('<img src="https://example.org/a.png">', "html") == "[picture: a.png]"


def test_tex_is_converted_to_mathml():
    assert "<mi>a</mi><mo>&lt;</mo><msup><mi>b</mi><mn>2</mn></msup>" in render_html(r"\(a<b^2\)", "plain")


def test_invalid_tex_and_dollar_signs_are_unchanged():
    assert render_html(r"\(x^\) costs $5 or $6", "plain") == r"\(x^\) costs $5 or $6"


def test_html_is_converted_to_plain_text():
    html = "<p>x<sup>2</sup> &lt; <b>4</b></p><p>so<br>then</p>"
    assert to_plain_text(html, "html") == "x^2 < 4\nso\nthen"
