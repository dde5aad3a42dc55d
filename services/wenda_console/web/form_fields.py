"""Types of the form fields and URL parameters that several routes take."""

from typing import Annotated

from fastapi import Form, Path, Query
from pydantic import AfterValidator


def _normalize_input(text: str) -> str:
    return text.replace("\r\n", "\n").strip()


TrimmedText = Annotated[str, AfterValidator(_normalize_input)]
TextField = Annotated[TrimmedText, Form()]
PasswordField = Annotated[str, Form()]
CheckboxField = Annotated[bool, Form()]
MultiValueField = Annotated[list[str], Form(default_factory=list)]
IntegerId = Annotated[int, Path(ge=0, lt=2**63)]
SearchQuery = Annotated[str, Query(max_length=200)]


def parse_unique_lines(text: str) -> tuple[str, ...]:
    """Return the distinct, non-blank lines of `text`, stripped and in order."""
    return tuple(dict.fromkeys(filter(None, map(str.strip, text.splitlines()))))
