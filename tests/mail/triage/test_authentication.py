"""Which Authentication-Results count, and when a mail joins a conversation without a warning."""

import pytest

from tests.support.smtp import SUPPORT_ADDRESS, build_mail
from wenda_mail.matching.result import MatchResult
from wenda_mail.parsing.identifiers import format_message_id, format_reference_code
from wenda_mail.parsing.parser import parse_message
from wenda_mail.triage.authentication import has_failed_authentication, has_passed_authentication
from wenda_mail.triage.decision import triage_mail
from wenda_mail.triage.policy import TriagePolicy
from wenda_mail.triage.state import TriageState

OUR_SERVER = "mx.example.com"
CONVERSATION_ID = "a" * 16
MATCH = MatchResult(("entry",), "matched")
DMARC_PASS = f"{OUR_SERVER}; dmarc=pass header.from=example.org"


def parse_with_results(*results, body="請退款到我的新帳戶。", **headers):
    header_lines = "".join(f"Authentication-Results: {result}\r\n" for result in results)
    return parse_message(header_lines.encode() + build_mail(body, **headers))


@pytest.mark.parametrize(
    ("authserv_id", "results", "expected"),
    [
        (None, ["mx.example.net; dmarc=fail"], True),
        (None, ["mx.example.net; spf=pass", "mx.example.org; dmarc=fail"], True),
        (None, ["mx.example.net; spf=fail; dkim=pass"], False),
        (None, [], False),
        ("microsoft365", ["spf=fail (sender IP is 192.0.2.1); dkim=none"], True),
        ("microsoft365", ["mx.microsoft.com 1; spf=pass; dmarc=fail action=none"], True),
        ("microsoft365", ["spf=pass smtp.mailfrom=example.net;dmarc=none;compauth=fail reason=001"], True),
        ("mx.microsoft.com", ["spf=fail (sender IP is 192.0.2.1); dkim=none"], True),
        (OUR_SERVER, ["spf=fail (sender IP is 192.0.2.1); dkim=none"], False),
    ],
)
def test_a_failure_counts_from_any_server_unless_one_is_named(authserv_id, results, expected):
    assert has_failed_authentication(parse_with_results(*results), authserv_id) is expected


@pytest.mark.parametrize(
    ("authserv_id", "results", "expected"),
    [
        (OUR_SERVER, [DMARC_PASS], True),
        (OUR_SERVER, [f"{OUR_SERVER}; dkim=pass (a (nested) comment) header.i=@example.org"], True),
        (OUR_SERVER, [f'{OUR_SERVER}; spf=pass smtp.mailfrom="lin@example.org"'], True),
        ("microsoft365", ["mx.microsoft.com 1; dmarc=pass action=none header.from=example.org"], True),
        (None, [DMARC_PASS], False),
        ("mx.example.net", [DMARC_PASS], False),
        (OUR_SERVER, [f"{OUR_SERVER}; spf=none", DMARC_PASS], False),
        (
            OUR_SERVER,
            [f"{OUR_SERVER}; spf=pass smtp.mailfrom=example.net; dkim=pass header.d=example.net"],
            False,
        ),
        (OUR_SERVER, [f"{OUR_SERVER}; dmarc=pass header.from=example.net"], False),
        (OUR_SERVER, [f"{OUR_SERVER}; spf=none (a (b); dmarc=pass)"], False),
        (OUR_SERVER, [f'{OUR_SERVER}; spf=none smtp.mailfrom="a; dmarc=pass "@example.net'], False),
        (OUR_SERVER, [f'{OUR_SERVER}; spf=none smtp.mailfrom="(a); dmarc=pass "@example.net'], False),
        (OUR_SERVER, [f'{OUR_SERVER}; spf=none (of "a); dmarc=pass ("@example.net)'], False),
        (OUR_SERVER, [f'{OUR_SERVER}; spf=pass smtp.mailfrom="a@example.org "@example.net'], False),
    ],
)
def test_a_pass_counts_only_from_our_server_and_for_the_senders_domain(authserv_id, results, expected):
    assert has_passed_authentication(parse_with_results(*results), authserv_id) is expected


@pytest.mark.parametrize(
    ("results", "options", "has_joined", "is_unverified"),
    [
        ([], {"subject": "Re: 詢問"}, True, True),
        ([], {"references": "<1@example.org>"}, True, True),
        ([], {"subject": "Re: 詢問", "auto_submitted": "auto-generated"}, True, True),
        ([], {"subject": "Re: 詢問", "body": format_reference_code("b" * 16)}, True, True),
        ([DMARC_PASS], {"subject": "Re: 詢問"}, True, False),
        ([], {"references": format_message_id(CONVERSATION_ID, "b" * 16, "example.com")}, True, False),
        ([], {"body": format_reference_code(CONVERSATION_ID)}, True, False),
        ([f"{OUR_SERVER}; dmarc=fail"], {"subject": "Re: 詢問"}, False, True),
    ],
)
def test_a_follow_up_is_marked_without_a_pass_or_an_unguessable_reference(
    results, options, has_joined, is_unverified
):
    state = TriageState(TriagePolicy(SUPPORT_ADDRESS, authserv_id=OUR_SERVER))
    first = parse_with_results(message_id="<1@example.org>")
    state.record_decision(first, triage_mail(state, CONVERSATION_ID, first, MATCH))
    decision = triage_mail(state, "second", parse_with_results(*results, **options), MATCH)
    assert decision.action == "escalate"
    assert (decision.conversation_id == CONVERSATION_ID) is has_joined
    assert decision.is_sender_unverified is is_unverified
