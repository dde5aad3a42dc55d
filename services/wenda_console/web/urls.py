"""Builds and validates the console's URLs. The name of a bank, item or entry may contain a slash."""

from typing import override
from urllib.parse import quote, unquote, urlencode

from starlette.convertors import Convertor


class NameConvertor(Convertor[str]):
    """Decodes one percent-encoded path segment, for routes such as `/banks/{bank:name}`."""

    regex = "[^/]+"

    @override
    def convert(self, value: str) -> str:
        return unquote(value)

    @override
    def to_string(self, value: str) -> str:
        return quote(value, safe="")


def build_url(*segments: object, **query: object) -> str:
    """Return a root-relative URL. Segments are percent-encoded, and empty query values are omitted."""
    path = "/" + "/".join(quote(str(segment), safe="") for segment in segments)
    query_string = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{path}?{query_string}" if query_string else path


def sanitize_redirect_url(url: str) -> str:
    """Return `url` if it is a path on this site, and otherwise `/`. This prevents open redirects."""
    is_local = url.startswith("/") and url[1:2] not in ("/", "\\")
    return url if is_local and url.isascii() and url.isprintable() else "/"
