"""Reduces audio, video, embedded objects and links to files to plain links, which every format can hold.

Moodle and Canvas show a player for a link to an audio or video file.
"""

import re
from collections.abc import Callable
from urllib.parse import unquote

import lxml.html

type LinkResolver = Callable[
    [str], str | None
]  # Returns the URL to store, or `None` if the file is unusable.

_MEDIA_TAGS = ("audio", "video", "object", "embed", "iframe")
_MEDIA_OR_FILE_LINK = re.compile(
    rf"""<(?:{"|".join(_MEDIA_TAGS)})\b|\bhref\s*=\s*+["']?+(?!https?:|mailto:|#)""", re.IGNORECASE
)
_NON_FILE_URL = re.compile(r"#|$|(?!data:)[a-z][a-z0-9+.-]*:", re.IGNORECASE)


def replace_media_with_links(html: str, resolve_link: LinkResolver) -> str:
    """Return untrusted `html` in which each file is a link, or a placeholder if `resolve_link` rejects it."""
    if not _MEDIA_OR_FILE_LINK.search(html):
        return html
    root = lxml.html.fragment_fromstring(f"<div>{_strip_control_characters(html)}</div>", create_parent="div")
    for element in list(root.iter(*_MEDIA_TAGS)):
        urls = (part.get("src") or part.get("data") for part in element.iter(*_MEDIA_TAGS, "source"))
        if url := next(filter(None, urls), None):
            if element.tag == "embed":  # It is void in HTML, but libxml2 nests what follows inside it.
                link = lxml.html.Element("a")
                element.addprevious(link)
            else:
                link = element
                link.clear(keep_tail=True)  # Its content is a fallback.
            link.tag, link.text = "a", get_file_name(url)
            link.set("href", f"https:{url}" if url.startswith("//") else url)
    for link in root.iter("a"):
        if _NON_FILE_URL.match(url := link.get("href", "").strip()):
            continue
        if stored_url := resolve_link(url):
            link.set("href", stored_url)
        else:
            name = get_file_name(url)
            link.tag = "span"
            link.text = f"[file: {name}]" + ("" if link.text == name else f" {link.text or ''}")
    return lxml.html.tostring(root[0] if len(root) == 1 else root, encoding="unicode")


def get_file_name(url: str) -> str:
    """Return the last segment of `url`, for messages and placeholders."""
    if url.startswith("data:"):
        return url[5:60].partition(";")[0].partition(",")[0]
    return _strip_control_characters(unquote(url.partition("?")[0].rstrip("/").rpartition("/")[2]))[:60]


def _strip_control_characters(text: str) -> str:
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "", text)
