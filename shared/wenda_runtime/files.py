"""Reads users' files as bytes, text or zip archives, within size limits, and writes files."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from pathlib import Path
from string import ascii_letters
from zipfile import BadZipFile, ZipFile

from wenda_runtime.errors import InvalidInputError, NotFoundError

MAX_FILE_BYTES = 256 * 2**20
MAX_UNCOMPRESSED_BYTES = 2**30
MAX_ARCHIVE_MEMBERS = 250_000
ZIP_SIGNATURE = b"PK\x03\x04"
_ZIP_ENCRYPTED_FLAG = 1
# What Windows writes under these names.
_SUPERSETS = {"big5": "cp950", "gb2312": "gb18030", "gbk": "gb18030"}
# The codec for each of chardet's candidates. Its Big5 is the HKSCS variant, and Windows writes CP950.
_CODECS_BY_CANDIDATE = {
    "utf-8": "utf-8",
    "utf-8-sig": "utf-8",
    "big5hkscs": "big5",
    "gb18030": "gb18030",
    "cp1252": "cp1252",
}
_MIN_ENCODING_CONFIDENCE = 0.003  # GB18030 and Windows-1252 decode nearly any bytes, with less confidence.
# A later byte of a character may be in ASCII. The next word is context for a lone symbol such as ×.
_NON_ASCII_RUN = re.compile(rb"[\x80-\xff][\x30-\xff]*(?: [a-z]+)?")
_MAX_SAMPLED_RUNS = 1000
_MAX_WORD_BYTES = 20
_assumed_encoding = ContextVar[str | None]("assumed_encoding", default=None)


def read_file(path: Path) -> bytes:
    """Return the content of `path`, decompressed if its suffix is `.gz`."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidInputError("runtime.file_damaged", source=str(path), detail=str(error)) from error
    except OSError as error:
        raise _convert_os_error(path, error) from error
    if len(content) > MAX_FILE_BYTES:
        raise InvalidInputError("runtime.file_too_large", source=str(path), max_mib=MAX_FILE_BYTES // 2**20)
    return content


def write_file(path: Path, content: bytes) -> None:
    """Write `content` to `path`, creating its parent directories."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise _convert_os_error(path, error) from error


def decode_text(content: bytes, source: str) -> str:
    """Decode `content` with the encoding of `assume_encoding`, or else with the most likely one.

    `source` names the file in errors.
    """
    encoding = _assumed_encoding.get() or _detect_encoding(content, source)
    try:
        text = content.decode(_SUPERSETS.get(codecs.lookup(encoding).name, encoding))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InvalidInputError(
            "table.wrong_encoding", source=source, line=line, encoding=encoding
        ) from error
    if "\0" in text:
        raise InvalidInputError("runtime.unknown_encoding", source=source)
    return text.removeprefix("\ufeff")


@contextmanager
def assume_encoding(encoding: str | None) -> Iterator[None]:
    """Make `decode_text` use `encoding` within the block, also in threads that `asyncio.to_thread` starts."""
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError) as error:
        raise InvalidInputError("table.unknown_encoding_name", name=str(encoding)[:40]) from error
    with _assumed_encoding.set(encoding):
        yield


def _detect_encoding(content: bytes, source: str) -> str:
    import chardet

    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    result = chardet.detect(
        _sample_non_ascii_words(content),
        include_encodings=_CODECS_BY_CANDIDATE,
        no_match_encoding=None,
        compat_names=False,
    )
    if not result["encoding"] or result["confidence"] < _MIN_ENCODING_CONFIDENCE:
        raise InvalidInputError("table.uncertain_encoding", source=source)
    return _CODECS_BY_CANDIDATE[result["encoding"]]


def _sample_non_ascii_words(content: bytes) -> bytes:
    """Return the distinct non-ASCII words, which the rest would outweigh in a mostly English file."""
    words = []
    for run in islice(_NON_ASCII_RUN.finditer(content), _MAX_SAMPLED_RUNS):
        prefix = content[max(0, run.start() - _MAX_WORD_BYTES) : run.start()]
        word_start = len(prefix.removesuffix(b" ").rstrip(ascii_letters.encode()))
        words.append(prefix[word_start:] + run[0])
    # chardet rules out Chinese for a long text that has few distinct characters.
    return b" ".join(dict.fromkeys(words))


@contextmanager
def open_archive(content: bytes, source: str) -> Iterator[ZipFile]:
    """Open a zip archive in memory, after checking its member count and uncompressed size.

    The declared sizes are reliable limits, because `zipfile` reads no member past its own.
    """
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()
            if len(members) > MAX_ARCHIVE_MEMBERS:
                raise InvalidInputError("runtime.too_many_members", source=source, limit=MAX_ARCHIVE_MEMBERS)
            if sum(member.file_size for member in members) > MAX_UNCOMPRESSED_BYTES:
                max_mib = MAX_UNCOMPRESSED_BYTES // 2**20
                raise InvalidInputError("runtime.archive_too_large", source=source, max_mib=max_mib)
            if any(member.flag_bits & _ZIP_ENCRYPTED_FLAG for member in members):
                raise InvalidInputError("runtime.archive_encrypted", source=source)
            yield archive
    except (BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InvalidInputError("runtime.file_damaged", source=source, detail=str(error)) from error


def _convert_os_error(path: Path, error: OSError) -> InvalidInputError:
    match error:
        case FileNotFoundError():
            return NotFoundError("runtime.file_not_found", path=str(path))
        case IsADirectoryError():
            return InvalidInputError("runtime.is_a_directory", path=str(path))
        case PermissionError():
            return InvalidInputError("runtime.permission_denied", path=str(path))
    return InvalidInputError("runtime.file_inaccessible", path=str(path), detail=error.strerror or str(error))
