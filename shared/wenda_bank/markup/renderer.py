"""Renders item text for a web page."""

from html import escape

from wenda_bank.images import IMAGE_NAME_PATTERN, format_image_placeholder, format_image_tag
from wenda_bank.markup.conversion import Markup, to_html
from wenda_bank.markup.mathml import convert_tex_to_mathml
from wenda_bank.markup.sanitizer import replace_images, sanitize_html


def render_html(text: str, markup: Markup) -> str:
    """Return safe HTML that needs no script or network access. Image URLs are relative: `pictures/NAME`."""
    html = sanitize_html(convert_tex_to_mathml(to_html(text, markup)))
    return sanitize_html(replace_images(html, _render_image))


def _render_image(attributes: dict[str, str]) -> str:
    """Return the tag of a stored image, or a placeholder for any other URL."""
    url = attributes.get("src", "")
    is_stored = IMAGE_NAME_PATTERN.fullmatch(url)
    return format_image_tag(attributes) if is_stored else escape(format_image_placeholder(url))
