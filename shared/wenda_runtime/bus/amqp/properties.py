"""Makes pamqp tolerate message properties that it cannot decode, such as an id in Big5.

A decoding error closes the whole connection, and the broker would then redeliver the message to every process
indefinitely. pamqp has no hook for this, so its decoders are patched and its version is capped.
"""

from contextlib import suppress

from pamqp import decode
from pamqp.commands import Basic

_original_unmarshal = Basic.Properties.unmarshal


def install_lenient_decoders() -> None:
    decode.METHODS["shortstr"] = _decode_short_string
    Basic.Properties.unmarshal = _unmarshal_properties  # type: ignore[method-assign, assignment]


def _decode_short_string(data: bytes) -> tuple[int, str]:
    """Return the number of bytes consumed, and the string with U+FFFD for invalid UTF-8."""
    end = 1 + data[0]
    return end, data[1:end].decode(errors="replace")


def _unmarshal_properties(self: Basic.Properties, flags: int, data: bytes) -> None:
    with suppress(Exception):  # The header table is malformed. The properties after it stay unset.
        _original_unmarshal(self, flags, data)
