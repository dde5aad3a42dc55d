"""Reads LMS exports: a single XML document or a package of them. The root element selects the format."""

import posixpath
import re
from collections.abc import Sequence
from urllib.parse import unquote

from wenda_bank.formats.archives import Package, build_file_resolver
from wenda_bank.formats.moodle.xml_reader import read_moodle_xml
from wenda_bank.formats.parse_context import FileResolver, ParseContext
from wenda_bank.formats.qti.canvas_reader import read_canvas_qti
from wenda_bank.formats.qti.qti2_reader import read_qti2_item
from wenda_bank.formats.xml import parse_xml, strip_namespaces
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.i18n import LocalizedText

# Matches `<quiz>` in UTF-8 and UTF-16. Canvas also has a `quiz` element, but with a namespace.
_MOODLE_ROOT_TAG = re.compile(rb"<\0?q\0?u\0?i\0?z\0?[\s>]\0?(?!xmlns)")


def read_package(package: Package, context: ParseContext) -> None:
    """Read the XML documents of `package` in manifest order.

    A Canvas course's `non_cc_assessments` come first, because their Common Cartridge copies have less detail.
    """
    names = [name for name in package.list_names() if name.lower().endswith((".xml", ".qti"))]
    keywords_by_name: dict[str, list[str]] = {}
    for manifest_name in filter(_is_manifest, names):
        keywords_by_name |= _parse_manifest(package, manifest_name, context.source)
    manifest_order = {name: index for index, name in enumerate(keywords_by_name)}
    names.sort(
        key=lambda name: ("non_cc_assessments/" not in name, manifest_order.get(name, len(manifest_order)))
    )
    context.expected_count = len(names)
    for name in names:
        if _is_manifest(name):
            continue
        try:
            read_xml_document(
                package.read_member(name) or b"",
                f"{context.source}/{name}",
                context,
                build_file_resolver(package, name),
                keywords_by_name.get(name, ()),
            )
        except InvalidInputError as error:
            context.errors.add(context.source, error)


def read_xml_document(
    content: bytes,
    source: str,
    context: ParseContext,
    resolve_file: FileResolver,
    keywords: Sequence[str] = (),
) -> None:
    """Read Moodle XML, QTI 1.2 or a QTI 2 item. Inside a package, other documents are ignored."""
    if _MOODLE_ROOT_TAG.search(content[:4096]):
        read_moodle_xml(content, source, context, resolve_file)
        return
    root = strip_namespaces(parse_xml(content, context.get_relative_name(source)))
    if root.tag == "questestinterop":
        read_canvas_qti(root, source, context, resolve_file)
    elif root.tag == "assessmentItem":
        read_qti2_item(root, source, context, resolve_file, keywords)
    elif root.tag == "qti-assessment-item":
        context.errors.add(source, LocalizedText("question_file.qti3_unsupported"))
    elif source == context.source:
        raise InvalidInputError("question_file.unknown_xml_root", source=source, tag=str(root.tag))


def _is_manifest(name: str) -> bool:
    return posixpath.basename(name) == "imsmanifest.xml"


def _parse_manifest(package: Package, manifest_name: str, source: str) -> dict[str, list[str]]:
    """Return the keywords of each resource by its file name, in manifest order."""
    root = strip_namespaces(parse_xml(package.read_member(manifest_name) or b"", f"{source}/{manifest_name}"))
    directory = posixpath.dirname(manifest_name)
    return {
        posixpath.normpath(posixpath.join(directory, unquote(resource.get("href", "")))): [
            keyword
            for element in resource.iter("keyword")
            if (keyword := "".join(map(str, element.itertext())).strip())
        ]
        for resource in root.iter("resource")
    }
