"""Content-addressed images, which are stored separately from the items that refer to them.

Audio, video and PDF files are stored in the same way, and an item links to them.
"""

import re
from collections.abc import Iterable, Mapping
from hashlib import sha256
from html import escape

from wenda_bank.item import Item

type Images = Mapping[str, bytes]

IMAGE_NAME_PATTERN = re.compile(r"pictures/[0-9a-f]{32}\.[a-z0-9]{3,4}")
IMAGE_PLACEHOLDER = re.compile(r"\[picture: [^\]]*\]")  # See `format_image_placeholder`.
IMAGE_OR_PLACEHOLDER = re.compile(rf"<img [^>]*>|{IMAGE_PLACEHOLDER.pattern}")
MAX_IMAGE_BYTES = 7 * 2**20  # In base64 this still fits in one XML text node.

# Each format's file suffix, media type and signature.
_IMAGE_FORMATS = (
    ("png", "image/png", rb"\x89PNG"),
    ("jpg", "image/jpeg", rb"\xff\xd8\xff"),
    ("gif", "image/gif", rb"GIF8"),
    ("webp", "image/webp", rb"RIFF.{4}WEBP"),
    ("bmp", "image/bmp", rb"BM.{4}\0{4}"),
    ("tiff", "image/tiff", rb"II\*\0|MM\0\*"),
    ("emf", "image/x-emf", rb"\x01\0\0\0.{36} EMF"),
    ("wmf", "image/x-wmf", rb"\xd7\xcd\xc6\x9a|\x01\0\x09\0"),
    ("svg", "image/svg+xml", rb"(\xef\xbb\xbf)?\s*(<[?!].*)?<svg"),
)
_LINKED_FILE_FORMATS = (
    ("mp3", "audio/mpeg", rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]"),
    ("wav", "audio/wav", rb"RIFF.{4}WAVE"),
    ("ogg", "audio/ogg", rb"OggS"),
    ("flac", "audio/flac", rb"fLaC"),
    ("m4a", "audio/mp4", rb".{4}ftypM4A"),
    ("mp4", "video/mp4", rb".{4}ftyp(?:iso|mp4|avc|M4V)"),
    ("webm", "video/webm", rb"\x1a\x45\xdf\xa3"),
    ("pdf", "application/pdf", rb"%PDF-"),
    *_IMAGE_FORMATS,
)


def compute_image_name(content: bytes) -> str | None:
    """Return the name under which `content` is stored, or `None` if it has no known image signature."""
    return _compute_name(content, _IMAGE_FORMATS)


def compute_linked_file_name(content: bytes) -> str | None:
    """Return the name under which the target of a link is stored, or `None` if its format is unknown."""
    return _compute_name(content, _LINKED_FILE_FORMATS)


def _compute_name(content: bytes, formats: Iterable[tuple[str, str, bytes]]) -> str | None:
    for suffix, _, signature in formats:
        if re.match(signature, content[:2048], re.DOTALL):
            return f"pictures/{sha256(content).hexdigest()[:32]}.{suffix}"
    return None


def get_media_type(image_name: str) -> str:
    return next(media_type for suffix, media_type, _ in _LINKED_FILE_FORMATS if image_name.endswith(suffix))


def find_image_names(items: Iterable[Item]) -> set[str]:
    """Return the names of the stored images that `items` refer to."""
    texts = (text for item in items if item.markup == "html" for text in item.iter_markup_texts())
    return {name for text in texts for name in IMAGE_NAME_PATTERN.findall(text)}


def format_image_tag(attributes: Mapping[str, str]) -> str:
    """Return an `<img>` tag with only the allowed `attributes`."""
    allowed = ((name, attributes.get(name)) for name in ("src", "alt", "width", "height"))
    return "<img" + "".join(f' {name}="{escape(value)}"' for name, value in allowed if value) + ">"


def format_image_placeholder(source: str) -> str:
    """Return the text that replaces an image which cannot be displayed."""
    return f"[picture: {source.partition('?')[0].rpartition('/')[2][:60]}]"
