"""Behavior that all readers share: input limits, generated ids, and localized messages."""

import pytest

from tests.bank.samples import parse_sample_file, parse_sample_items
from wenda_bank.formats.archives import build_zip
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.i18n import LANGUAGES


@pytest.mark.parametrize("root_tag", ["quiz", "questestinterop"])
@pytest.mark.parametrize(
    ("document", "expected_message"),
    [
        (
            '<!DOCTYPE x [<!ENTITY e "text">]><{0}><question type="essay">&e;</question></{0}>',
            "declares XML entities",
        ),
        ("<{0}>" + "<a>" * 300 + "</a>" * 300 + "</{0}>", "depth"),
        ("<{0}><question></{0}>", "line 1"),
    ],
    ids=["entities", "nesting", "malformed"],
)
def test_unsafe_or_malformed_xml_is_rejected(tmp_path, root_tag, document, expected_message):
    with pytest.raises(InvalidInputError, match=expected_message):
        parse_sample_file(tmp_path, "bank.xml", document.format(root_tag))


@pytest.mark.parametrize("root_tag", ["quiz", "questestinterop"])
def test_error_in_a_package_names_the_member(tmp_path, root_tag):
    context = parse_sample_file(tmp_path, "bank.zip", build_zip({"a/b.xml": f"<{root_tag}><x>".encode()}))
    [error] = context.errors
    assert str(error).startswith(f"{tmp_path / 'bank.zip'}: a/b.xml: invalid XML")


def test_archive_over_the_uncompressed_size_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr("wenda_runtime.files.MAX_UNCOMPRESSED_BYTES", 2**20)
    with pytest.raises(InvalidInputError, match="unpacks to more than 1 MiB"):
        parse_sample_file(tmp_path, "bank.zip", build_zip({"a.xml": bytes(2**21)}))


def test_generated_ids_are_stable(tmp_path):
    """Stored banks contain these ids. The second row has the same content hash as the first."""
    items = parse_sample_items(tmp_path, "bank.csv", "text,A,B,answer,points\n為何,x,y,A,1\n為何,x,y,A,2\n")
    assert [item.id for item in items] == ["qd66adcafaa", "q0f350d2a5a"]


def test_error_and_location_are_rendered_in_the_requested_language(tmp_path):
    path = tmp_path / "exam.txt"
    context = parse_sample_file(tmp_path, path.name, "一、單選題\n1. 問 A.甲 B.乙\n【答案】D")
    [(item_id, draft)] = context.drafts.items()
    assert context.locations[item_id].render("zh-Hant") == f"{path}，單選題，第 1 題"
    assert draft.reason.render("zh-Hant") == "答案「D」不在選項 A 到 B 之中"


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("interface", ["cli", "console", None])
def test_ambiguous_difficulty_names_the_option_only_in_the_cli(tmp_path, language, interface):
    with pytest.raises(InvalidInputError) as error_info:
        parse_sample_file(tmp_path, "bank.csv", "題幹,難度\nWhy,0.8\n")
    message = error_info.value.message.render(language, interface)
    assert "0.8" in message
    assert ("--high-means" in message) == (interface == "cli")
