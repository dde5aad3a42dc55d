"""Item text: plain text or a sanitized subset of HTML, with TeX in `\\( \\)`, `\\[ \\]` or `$$`."""

from wenda_bank.markup.conversion import Html, Markup, to_html, to_plain_text

__all__ = ["Html", "Markup", "to_html", "to_plain_text"]
