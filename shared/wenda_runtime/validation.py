"""Maps pydantic's built-in error types to messages in the catalog."""

from typing import TYPE_CHECKING

from wenda_runtime.i18n import LocalizedText

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

_MESSAGES_BY_ERROR_TYPES = {
    ("missing", "missing_argument"): LocalizedText("validation.missing"),
    ("extra_forbidden", "unexpected_keyword_argument"): LocalizedText("validation.unknown_field"),
    ("string_type", "string_unicode"): LocalizedText("validation.not_string"),
    ("int_type", "int_parsing", "int_parsing_size", "int_from_float"): LocalizedText(
        "validation.not_integer"
    ),
    ("float_type", "float_parsing"): LocalizedText("validation.not_number"),
    ("finite_number",): LocalizedText("validation.not_finite"),
    ("bool_type", "bool_parsing"): LocalizedText("validation.not_boolean"),
    ("none_required",): LocalizedText("validation.not_null"),
    ("list_type", "tuple_type", "set_type", "frozen_set_type", "sequence_str"): LocalizedText(
        "validation.not_list"
    ),
    ("dict_type", "model_type", "model_attributes_type", "dataclass_type"): LocalizedText(
        "validation.not_object"
    ),
    ("date_type", "date_parsing", "date_from_datetime_parsing", "date_from_datetime_inexact"): LocalizedText(
        "validation.not_date"
    ),
    ("datetime_type", "datetime_parsing", "datetime_from_date_parsing"): LocalizedText(
        "validation.not_datetime"
    ),
    ("timezone_aware",): LocalizedText("validation.no_timezone"),
    ("url_type", "url_parsing", "url_syntax_violation"): LocalizedText("validation.not_url"),
    ("path_not_file",): LocalizedText("validation.not_file"),
}
_MESSAGES = {
    error_type: message
    for error_types, message in _MESSAGES_BY_ERROR_TYPES.items()
    for error_type in error_types
}


def translate_constraint_error(details: ErrorDetails) -> LocalizedText:  # noqa: C901 (one case per error type)
    """Return the message for a failed type or constraint check. An unknown type gets a generic message."""
    match details["type"], details.get("ctx", {}):
        case "greater_than", {"gt": limit}:
            return LocalizedText("validation.greater_than", limit=_format_limit(limit))
        case "greater_than_equal", {"ge": limit}:
            return LocalizedText("validation.at_least", limit=_format_limit(limit))
        case "less_than", {"lt": limit}:
            return LocalizedText("validation.less_than", limit=_format_limit(limit))
        case "less_than_equal", {"le": limit}:
            return LocalizedText("validation.at_most", limit=_format_limit(limit))
        case "string_too_short", {"min_length": limit}:
            return LocalizedText("validation.string_too_short", limit=limit)
        case "string_too_long" | "url_too_long", {"max_length": limit}:
            return LocalizedText("validation.string_too_long", limit=limit)
        case "too_short", {"min_length": limit}:
            return LocalizedText("validation.too_few_elements", limit=limit)
        case "too_long", {"max_length": limit}:
            return LocalizedText("validation.too_many_elements", limit=limit)
        case "string_pattern_mismatch", {"pattern": pattern}:
            return LocalizedText("validation.pattern_mismatch", pattern=pattern)
        case ("literal_error" | "enum", {"expected": choices}) | (_, {"expected_tags": choices}):
            return LocalizedText("validation.not_a_choice", choices=choices.rsplit(" or ", 1))
        case "url_scheme", {"expected_schemes": schemes}:
            return LocalizedText("validation.url_scheme", schemes=schemes.rsplit(" or ", 1))
        case "json_invalid", {"error": detail}:
            return LocalizedText("validation.invalid_json", detail=detail)
    return _MESSAGES.get(details["type"], LocalizedText("validation.invalid"))


def _format_limit(limit: object) -> str:
    return str(limit).removesuffix(".0")
