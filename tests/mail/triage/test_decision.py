from copy import deepcopy

import pytest

from tests.support.mail_harness import KNOWN_QUESTION
from tests.support.smtp import SUPPORT_ADDRESS, build_mail
from wenda_mail.matching.result import MatchResult
from wenda_mail.parsing.parser import parse_message
from wenda_mail.triage.decision import triage_mail
from wenda_mail.triage.policy import TriagePolicy
from wenda_mail.triage.state import TriageState

MATCH = MatchResult(("entry",), "matched")


def test_only_recording_a_decision_changes_the_state():
    state, message = TriageState(TriagePolicy(SUPPORT_ADDRESS)), parse_message(build_mail(KNOWN_QUESTION))
    initial_state = deepcopy(state)
    decision = triage_mail(state, "first", message, MATCH)
    assert (decision.action, decision.entry_ids, state) == ("reply", ("entry",), initial_state)
    state.record_decision(message, decision)
    assert triage_mail(state, "second", message, MATCH).reason == "repeat"


@pytest.mark.parametrize(
    ("policy_options", "headers", "expected"),
    [
        ({}, {}, ("wants-a-person", True, True)),
        ({"drafts_only": True}, {}, ("wants-a-person", False, True)),
        ({"notification_address": "lin@example.org"}, {}, ("wants-a-person", True, False)),
        ({}, {"auto_submitted": "auto-generated"}, ("auto-generated", False, True)),
        ({}, {"x_spam_flag": "YES"}, ("spam", False, False)),
    ],
)
def test_acknowledgement_and_notification_depend_on_the_rule_and_policy(policy_options, headers, expected):
    state = TriageState(TriagePolicy(SUPPORT_ADDRESS, sends_acknowledgements=True, **policy_options))
    decision = triage_mail(state, "id", parse_message(build_mail("請回電", **headers)), MATCH)
    assert (decision.reason, decision.should_acknowledge, decision.should_notify) == expected
