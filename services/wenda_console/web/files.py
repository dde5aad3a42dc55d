"""Reads uploaded files and builds download responses. The browser never renders a download."""

import asyncio
import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from fastapi import Response, UploadFile

from wenda_bank.formats.archives import build_zip
from wenda_bank.images import get_media_type
from wenda_console.web.middleware import CSP_HEADER, FILE_CSP
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.i18n import LocalizedText, MessageParameter

MAX_FILE_NAME_LENGTH = 80

_UNSAFE_CHARACTERS = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|\u202a-\u202e\u2066-\u2069]')
_UPLOAD_DIRECTORY_PREFIX = "wenda-upload-"
_UPLOAD_DIRECTORY_PATTERN = re.compile(rf"\S*{_UPLOAD_DIRECTORY_PREFIX}\w+[/\\]")


def sanitize_file_name(name: str) -> str:
    """Return a file name that is valid on any system. A long name loses its start and keeps its suffix."""
    return _UNSAFE_CHARACTERS.sub("_", name)[-MAX_FILE_NAME_LENGTH:].strip(". ") or "file"


async def read_upload[T](upload: UploadFile, read_file: Callable[[Path], T]) -> T:
    """Save `upload` to a temporary file, and return the result of `read_file` for it, run in a thread.

    The file is alone in its directory, so a relative path inside it cannot reach another upload.
    """

    def save_and_read() -> T:
        with TemporaryDirectory(prefix=_UPLOAD_DIRECTORY_PREFIX) as directory:
            path = Path(directory, sanitize_file_name(upload.filename or ""))
            with path.open("wb") as file:
                shutil.copyfileobj(upload.file, file)
            return read_file(path)

    if not upload.filename:
        raise InvalidInputError("console.file_missing")
    return await asyncio.to_thread(save_and_read)


def strip_upload_directory(message: LocalizedText) -> LocalizedText:
    """Return `message` with the paths of uploaded files reduced to the names that their sender gave them."""
    parameters = {name: _strip_directory(value) for name, value in message.parameters.items()}
    return LocalizedText(message.code, **parameters)


def _strip_directory(value: MessageParameter) -> MessageParameter:
    match value:
        case str() if _UPLOAD_DIRECTORY_PREFIX in value:
            return _UPLOAD_DIRECTORY_PATTERN.sub("", value)
        case LocalizedText():
            return strip_upload_directory(value)
        case list() | tuple():
            return [_strip_directory(element) for element in value]
    return value


def build_download(name: str, content: bytes) -> Response:
    """Return a response that the browser saves as the file `name`."""
    disposition = f"attachment; filename*=UTF-8''{quote(sanitize_file_name(name), safe='')}"
    headers = {"Content-Disposition": disposition, CSP_HEADER: FILE_CSP}
    return Response(content, headers=headers, media_type="application/octet-stream")


async def build_download_from_writer(name: str, write_file: Callable[[Path], object]) -> Response:
    """Run `write_file` on a temporary path in a thread, and return that file as a download."""

    def write_and_read() -> bytes:
        with TemporaryDirectory() as directory:
            path = Path(directory, sanitize_file_name(name))
            write_file(path)
            return path.read_bytes()

    return build_download(name, await asyncio.to_thread(write_and_read))


async def build_download_from_files(
    name: str, generate_files: Callable[[], Iterable[tuple[str, bytes]]]
) -> Response:
    """Run `generate_files` in a thread, and return its only file, or a zip archive named after `name`."""

    def package_files() -> tuple[str, bytes]:
        files = dict(generate_files())
        return files.popitem() if len(files) == 1 else (f"{Path(name).stem}.zip", build_zip(files))

    return build_download(*await asyncio.to_thread(package_files))


def build_image_response(name: str, content: bytes) -> Response:
    """Return an item's image, with a policy that stops scripts in an SVG.

    It can be cached, because `name` is derived from `content`.
    """
    if not get_media_type(name).startswith("image/"):  # That policy would also stop a player or a PDF viewer.
        return build_download(Path(name).name, content)
    headers = {CSP_HEADER: FILE_CSP, "Cache-Control": "private, max-age=86400"}
    return Response(content, headers=headers, media_type=get_media_type(name))
