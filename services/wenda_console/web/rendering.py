"""The Jinja environment of each language, with its filters."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cache, partial

from babel.dates import format_timedelta
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from wenda_bank.item import OPTION_LETTERS, Item
from wenda_bank.markup import to_plain_text
from wenda_bank.markup.renderer import render_html
from wenda_console.web.i18n import LANGUAGE_NAMES, translate_message
from wenda_console.web.labels import LABELS_BY_KIND
from wenda_console.web.urls import build_url
from wenda_mail.api import localize_stored_error
from wenda_runtime.clock import get_current_time
from wenda_runtime.i18n import Language, LocalizedText

MISSING_VALUE = "–"
MAX_EXCERPT_LENGTH = 20


@cache
def get_environment(language: Language) -> Environment:
    """Return the environment that renders pages in `language`. An undefined name raises an error."""

    def render_localized_text(value: object) -> object:
        return value.render(language, "console") if isinstance(value, LocalizedText) else value

    environment = Environment(
        loader=PackageLoader("wenda_console"),
        autoescape=True,
        undefined=StrictUndefined,
        # Applied to every output expression, so that no template can print a message in English by omission.
        finalize=render_localized_text,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {
        "_": partial(translate_message, language),
        "build_url": build_url,
        "language": language,
        "languages": LANGUAGE_NAMES,
        "letters": OPTION_LETTERS,
    }
    environment.filters |= {
        f"{kind}_label": partial(_translate_label, language, labels)
        for kind, labels in LABELS_BY_KIND.items()
    }
    environment.filters |= {
        "format_age": partial(_format_age, language),
        "format_datetime": _format_datetime,
        "format_decimal": _format_decimal,
        "format_duration": partial(_format_duration, language),
        "format_excerpt": _format_excerpt,
        "format_input_value": _format_input_value,
        "format_number": _format_number,
        "format_percent": _format_percent,
        "localize_stored_error": localize_stored_error,
        "render_markup": render_item_markup,
    }
    return environment


def render_item_markup(text: str, item: Item, bank: str, url_prefix: str = "") -> Markup:
    """Return one of `item`'s texts as sanitized HTML, with image URLs that point into `bank`."""
    images_url = url_prefix + build_url("banks", bank, "pictures")
    return Markup(render_html(text, item.markup).replace('<img src="pictures/', f'<img src="{images_url}/'))


def _translate_label(language: Language, labels: Mapping[str, str], code: str) -> str:
    return translate_message(language, labels[code]) if code in labels else code


@pass_context
def _format_datetime(context: Context, time: datetime, pattern: str = "%Y-%m-%d %H:%M") -> str:
    return time.astimezone(context["time_zone"]).strftime(pattern)


def _format_duration(language: Language, seconds: float | None) -> str:
    if seconds is None:
        return MISSING_VALUE
    locale = language.replace("-", "_")
    return format_timedelta(timedelta(seconds=seconds), threshold=1.5, format="short", locale=locale)


def _format_age(language: Language, time: datetime) -> str:
    return _format_duration(language, (get_current_time() - time).total_seconds())


def _format_number(value: float | None) -> str:
    """Format `value` with thousands separators and up to two decimals."""
    return MISSING_VALUE if value is None else f"{value:z,.2f}".rstrip("0").rstrip(".")


def _format_decimal(value: float | None) -> str:
    """Format `value` with exactly two decimals and a typographic minus sign."""
    return MISSING_VALUE if value is None else f"{value:z.2f}".replace("-", "−")


def _format_percent(fraction: float | None) -> str:
    return MISSING_VALUE if fraction is None else f"{fraction:.0%}"


def _format_excerpt(item: Item) -> str:
    """Return the start of the item's stem as plain text, without the delimiters of formulas."""
    text = " ".join(to_plain_text(item.text, item.markup).replace("\\(", "").replace("\\)", "").split())
    return text if len(text) <= MAX_EXCERPT_LENGTH else f"{text[:MAX_EXCERPT_LENGTH]}…"


def _format_input_value(value: float | None) -> str:
    return "" if value is None else f"{value:.12g}"
