"""Translates the text of pages. Message ids are English, and `locales/` has the Chinese translations.

Errors, and text that comes from a service, are rendered from the catalog of `wenda_runtime.i18n` instead.
"""

from functools import cache
from importlib.resources import files

from babel.messages.pofile import read_po

from wenda_runtime.i18n import Language, parse_language_tag

LANGUAGE_NAMES: dict[Language, str] = {"zh-Hant": "繁體中文", "zh-Hans": "简体中文", "en": "English"}


def _(message_id: str) -> str:
    """Mark a message id for translation at the time when it is rendered."""
    return message_id


@cache
def load_translations(language: Language) -> dict[str, str]:
    """Return the translations for `language`, by message id."""
    if language == "en":
        return {}
    translations: dict[str, str] = {}
    for path in (files("wenda_console") / "locales" / language).iterdir():  # One file for each feature.
        with path.open("rb") as file:
            translations |= {str(message.id): str(message.string) for message in read_po(file) if message.id}
    return translations


def translate_message(language: Language, message_id: str, /, **values: object) -> str:
    """Return the translation of `message_id`, formatted with `values`."""
    translation = load_translations(language).get(message_id, message_id)
    return translation.format(**values) if values else translation


def negotiate_language(accept_language: str) -> Language:
    """Return the first supported language of an `Accept-Language` header, or English.

    Quality values are ignored, because browsers list languages in order of preference.
    """
    return next(filter(None, map(parse_language_tag, accept_language.split(","))), "en")
