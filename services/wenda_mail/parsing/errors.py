"""The limits on one message, and the errors that are stored with a message whose text cannot be parsed."""

from wenda_runtime.i18n import LocalizedText

MAX_PARTS = 1000
MAX_DEPTH = 30
MAX_LINES = 2_000_000  # A Base64 message at the size limit has fewer than half as many.
MAX_HEADER_BYTES = 2**20  # Total over all parts.
MAX_CONTENT_HEADER_BYTES = 8192  # The standard library parses Content-* parameters in quadratic time.
MAX_HTML_TAGS = 200_000
MAX_HTML_ATTRIBUTES = 500  # Per tag. libxml2 parses a tag's attributes in quadratic time.
MAX_TEXT_CHARACTERS = 2_000_000
MAX_QUESTION_CHARACTERS = 10_000

# The English text of these errors is stored in `mail.detail` and translated by lookup, so it must not change.
PARSE_ERRORS = (
    TOO_MANY_PARTS := LocalizedText("mail.too_many_parts", limit=MAX_PARTS),
    NESTED_TOO_DEEPLY := LocalizedText("mail.nested_too_deeply", limit=MAX_DEPTH),
    TOO_MANY_LINES := LocalizedText("mail.too_many_lines", limit=MAX_LINES),
    HEADERS_TOO_LONG := LocalizedText("mail.headers_too_long"),
    TOO_MANY_HTML_TAGS := LocalizedText("mail.too_many_html_tags", limit=MAX_HTML_TAGS),
    TOO_MANY_HTML_ATTRIBUTES := LocalizedText("mail.too_many_html_attributes", limit=MAX_HTML_ATTRIBUTES),
    TEXT_TOO_LONG := LocalizedText("mail.text_too_long", limit=MAX_TEXT_CHARACTERS),
    QUESTION_TOO_LONG := LocalizedText("mail.question_too_long", limit=MAX_QUESTION_CHARACTERS),
    TRUNCATED := LocalizedText("mail.truncated"),
    NOT_FETCHED := LocalizedText("mail.not_fetched"),
    NOT_PROCESSED := LocalizedText("mail.not_processed"),
    MALFORMED := LocalizedText("mail.malformed"),
    ENCRYPTED := LocalizedText("mail.encrypted"),
    TNEF_ONLY := LocalizedText("mail.tnef_only"),
    WRONG_CHARSET := LocalizedText("mail.wrong_charset"),
)


class MessageLimitError(Exception):
    """The message exceeds one of the limits above. The argument is the corresponding parse error."""
