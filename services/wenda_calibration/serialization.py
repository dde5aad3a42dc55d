"""Field types for results that are shown to people and also printed as JSON."""

from typing import Annotated

from pydantic import PlainSerializer

from wenda_runtime.i18n import LocalizedText

# Front ends render it in the reader's language; in JSON it is an English string.
type EnglishJsonText = Annotated[LocalizedText, PlainSerializer(str, return_type=str)]
