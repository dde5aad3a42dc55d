"""Access to the files that accompany a question file, confined to its zip archive or its directory."""

import posixpath
from collections.abc import Iterable, Mapping
from io import BytesIO
from pathlib import Path
from typing import Protocol
from zipfile import ZIP_DEFLATED, ZipFile

from wenda_bank.formats.parse_context import FileResolver
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.files import MAX_FILE_BYTES, read_file

# The URL prefixes with which Moodle and Canvas refer to a file in the same export, and where they store it.
_FILE_BASE_PREFIXES = ("@@PLUGINFILE@@/", "$IMS-CC-FILEBASE$/", "$IMS_CC_FILEBASE$/")
_RESOURCE_DIRECTORIES = ("", "web_resources")


class Package(Protocol):
    """A set of files, named by relative POSIX paths."""

    def list_names(self) -> Iterable[str]: ...

    def read_member(self, name: str) -> bytes | None:
        """Return the content of the file `name`, or `None` if the package has no such file."""


class DirectoryPackage:
    """The files below a directory. A name that resolves to a path outside it is treated as missing."""

    def __init__(self, directory: Path) -> None:
        self._root = directory.resolve()

    def list_names(self) -> Iterable[str]:
        return sorted(path.relative_to(self._root).as_posix() for path in self._root.rglob("*"))

    def read_member(self, name: str) -> bytes | None:
        try:
            path = (self._root / name).resolve()
            return read_file(path) if path.is_relative_to(self._root) and path.is_file() else None
        except OSError, ValueError:  # `name` is not a valid path.
            return None


class ZipPackage:
    """The members of an open zip archive. `source` names the archive in errors."""

    def __init__(self, archive: ZipFile, source: str) -> None:
        self._archive = archive
        self._source = source
        self._members = {member.filename.replace("\\", "/"): member for member in archive.infolist()}

    def list_names(self) -> Iterable[str]:
        return sorted(name for name in self._members if not name.startswith("__MACOSX/"))

    def read_member(self, name: str) -> bytes | None:
        member = self._members.get(name)
        if member and member.file_size > MAX_FILE_BYTES:
            raise InvalidInputError(
                "question_file.member_too_large",
                source=self._source,
                name=name,
                limit_mib=MAX_FILE_BYTES // 2**20,
            )
        return self._archive.read(member) if member else None


def build_file_resolver(package: Package, document_name: str = "") -> FileResolver:
    """Return a function that resolves the file references in the member `document_name` of `package`."""
    directory = posixpath.dirname(document_name)

    def resolve_file(reference: str) -> bytes | None:
        paths = [posixpath.join(directory, reference)]
        for prefix in filter(reference.startswith, _FILE_BASE_PREFIXES):
            paths = [
                posixpath.join(base_directory, resource_directory, reference.removeprefix(prefix))
                for base_directory in (directory, posixpath.dirname(directory))
                for resource_directory in _RESOURCE_DIRECTORIES
            ]
        return next(filter(None, (package.read_member(posixpath.normpath(path)) for path in paths)), None)

    return resolve_file


def build_zip(files: Mapping[str, bytes]) -> bytes:
    """Return a zip archive of `files`, which maps member names to their content."""
    buffer = BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
