import base64
import csv
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.command import run_wenda_json
from tests.support.smtp import SAMPLES_DIRECTORY, SUPPORT_ADDRESS, build_mail
from wenda_mail.parsing.body import extract_attachments
from wenda_mail.parsing.errors import MAX_DEPTH, MAX_LINES, MAX_PARTS
from wenda_mail.parsing.headers import decode_words, parse_first_mailbox
from wenda_mail.parsing.mime import parse_mime
from wenda_mail.parsing.parser import parse_message
from wenda_mail.parsing.text import detect_language

QUESTION = "請問可以延長上課期限嗎？"
FROM_HEADER = b"From: lin@example.org\r\n"


def build_multipart(subtype, *parts):
    body = b"".join(b"--b\r\n" + part + b"\r\n" for part in parts)
    return (
        FROM_HEADER + f"Content-Type: multipart/{subtype}; boundary=b\r\n\r\n".encode() + body + b"--b--\r\n"
    )


def build_part(content_type, text):
    return f"Content-Type: {content_type}; charset=utf-8\r\n\r\n{text}".encode()


def build_nested_message(depth):
    part_headers = (f"Content-Type: multipart/mixed; boundary=b{n}\r\n\r\n--b{n}\r\n" for n in range(depth))
    return FROM_HEADER + "".join(part_headers).encode() + build_part("text/plain", QUESTION)


def test_the_sample_mails_are_parsed_and_triaged_as_expected(tmp_path):
    expected = list(csv.DictReader((SAMPLES_DIRECTORY / "expected.csv").read_text("utf-8").splitlines()))
    options = (
        "--faq",
        SAMPLES_DIRECTORY / "faq.csv",
        "--address",
        SUPPORT_ADDRESS,
        "--authserv-id",
        "mx.example.com",
    )
    explanations = run_wenda_json(
        tmp_path, "mail", "explain", *options, *(SAMPLES_DIRECTORY / row["file"] for row in expected)
    )
    for expected_row, explanation in zip(expected, explanations, strict=True):
        question = "".join(explanation["question"].split())
        assert (explanation["action"], explanation["entries"]) == (
            expected_row["action"],
            expected_row["faq_id"].split(),
        ), expected_row["file"]
        assert expected_row["must_contain"] in question
        assert not expected_row["must_not_contain"] or expected_row["must_not_contain"] not in question


@pytest.mark.parametrize("label", ["", "us-ascii", "no-such-charset", "true"])
@pytest.mark.parametrize(
    ("charset", "text"),
    [("utf-8", QUESTION), ("cp950", QUESTION), ("gbk", QUESTION), ("gb18030", "请问可以延长上课期限吗？")],
)
def test_8_bit_text_is_decoded_with_a_missing_or_invalid_charset_label(charset, text, label):
    parameter = f"; charset={charset if label == 'true' else label}" if label else ""
    content = FROM_HEADER + f"Subject: 期限\r\nContent-Type: text/plain{parameter}\r\n\r\n{text}".encode(
        charset
    )
    assert parse_message(content).question == f"期限\n{text}"


@given(st.sampled_from(["utf-8", "gbk", "big5"]), st.lists(st.integers(0, 24), max_size=4))
def test_encoded_words_split_at_any_byte_are_joined(charset, split_offsets):
    encoded, boundaries = QUESTION.encode(charset), [0, *sorted(split_offsets), None]
    encoded_words = (base64.b64encode(encoded[start:end]).decode() for start, end in pairwise(boundaries))
    assert decode_words(" ".join(f"=?{charset}?B?{piece}?=" for piece in encoded_words)) == QUESTION


@pytest.mark.parametrize(
    ("header", "mailbox"),
    [
        ("Lin, Hsiao <Lin@Example.org>", ("Lin, Hsiao", "lin@example.org")),
        ('"boss@example.com" <lin@example.org>', ("boss@example.com", "lin@example.org")),
        (
            "=?utf-8?Q?=3Cboss=40example=2Ecom=3E?= <lin@example.org>",
            ("<boss@example.com>", "lin@example.org"),
        ),
        ("lin@example.org (Lin)", ("Lin", "lin@example.org")),
        ("小禾@例子.台灣", ("", "小禾@例子.台灣")),
        ("undisclosed:;", ("", "")),
        ("<a b@example.org>", ("", "")),
    ],
)
def test_the_sender_is_the_address_and_never_the_name(header, mailbox):
    assert parse_first_mailbox(header) == mailbox


@pytest.mark.parametrize(
    "plain", ["", " \r\n", "This message is in HTML format.", "请使用支持HTML的邮件客户端查看"]
)
def test_html_replaces_an_empty_or_placeholder_plain_part(plain):
    content = build_multipart(
        "alternative", build_part("text/plain", plain), build_part("text/html", f"<p>{QUESTION}</p>")
    )
    assert parse_message(content).question == QUESTION


@pytest.mark.parametrize(
    ("parameters", "body", "question"),
    [
        ("format=flowed", "請問可以延 \r\n長期限嗎？", "請問可以延長期限嗎？"),
        ("format=flowed", "Can I extend \r\nmy course?", "Can I extend my course?"),
        ("format=Flowed; delsp=Yes", "Can I ext \r\nend it?\r\n-- \r\nLin", "Can I extend it?"),
    ],
)
def test_flowed_lines_are_joined(parameters, body, question):
    assert parse_message(FROM_HEADER + build_part(f"text/plain; {parameters}", body)).question == question


def test_attachments_and_enclosed_mail_are_excluded_from_the_question():
    notes = "Content-Disposition: attachment; filename*=utf-8''%E7%AD%86%E8%A8%98.txt\r\n\r\nnotes"
    enclosed = b"Content-Type: message/rfc822\r\n\r\n" + build_mail("somebody else's words")
    content = build_multipart("mixed", build_part("text/plain", QUESTION), notes.encode(), enclosed)
    assert parse_message(content).question == QUESTION
    first, second = extract_attachments(parse_mime(content))
    assert (first.name, first.content) == ("筆記.txt", b"notes")
    assert b"somebody else's words" in second.content


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        (build_nested_message(MAX_DEPTH + 1), "nested"),
        (build_multipart("mixed", *[build_part("text/plain", "a")] * (MAX_PARTS + 1)), "parts"),
        (FROM_HEADER + b"Content-Type: text/plain" + b';"' * 9000 + b"\r\n\r\n", "headers"),
        (FROM_HEADER + b"\r\n" * (MAX_LINES + 1), "lines"),
        (FROM_HEADER + build_part("text/html", "<b>" * 200_001), "tags"),
        (
            FROM_HEADER + build_part("text/html", "<b " + " ".join(f'a{n}=">"' for n in range(9000))),
            "attributes",
        ),
        (
            FROM_HEADER + b"Content-Type: text/plain; charset=latin1\r\n\r\n" + QUESTION.encode("gbk"),
            "charset",
        ),
        (FROM_HEADER + build_part("text/plain", "問" * 10_001), "new text"),
        (FROM_HEADER + build_part("text/plain", "問") + b"\xb0\xa1", "charset"),
        (build_multipart("encrypted", build_part("application/pgp-encrypted", "Version: 1")), "encrypted"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unparsable_message_has_a_parse_error_and_keeps_its_sender(content, expected_error):
    message = parse_message(content)
    assert expected_error in message.parse_error
    assert message.sender == "lin@example.org"


def test_a_mail_at_the_depth_limit_is_parsed():
    assert parse_message(build_nested_message(MAX_DEPTH)).question == QUESTION


@pytest.mark.parametrize(
    ("text", "language"),
    [
        (QUESTION, "zh-Hant"),
        ("请问 iPad app 可以下载吗", "zh-Hans"),
        ("Can I extend my course? 小禾", "en"),
        ("如何上台", None),
    ],
)
def test_the_language_and_script_are_detected(text, language):
    assert detect_language(text) == language


@settings(max_examples=50)
@given(
    st.text(st.sampled_from("課程退費如何嗎？，。 \nab1"), max_size=80), st.sampled_from(["plain", "html"])
)
def test_text_without_a_quote_or_signature_is_preserved(text, subtype):
    body = text.replace("\n", "<br>") if subtype == "html" else text
    assert "".join(
        parse_message(build_mail(body, subject=None, subtype=subtype)).question.split()
    ) == "".join(text.split())
