from email import message_from_bytes, policy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.smtp import SUPPORT_ADDRESS, build_mail
from wenda_mail.matching.result import MatchResult
from wenda_mail.parsing.parser import parse_message
from wenda_mail.triage.dry_run import TriageDryRun
from wenda_mail.triage.policy import TriagePolicy
from wenda_mail.triage.rules import RULES

QUESTION = "請問運費怎麼算？"
POLICY = TriagePolicy(SUPPORT_ADDRESS, ("help@example.com",), ("form@example.net",), "mx.example.com")
GROUP_HEADERS = {
    "list_id": "<help.example.com>",
    "precedence": "list",
    "list_unsubscribe": "<mailto:x@example.net>",
}
SMTP_ERROR = "550 5.1.1 <lin@example.org>: User unknown"
MACHINE_PHRASES = (
    *(
        "自動回覆：",
        "你們的自動回覆",
        "Automatic reply: ",
        "Out of office",
        "已讀：",
        "Read: ",
        "Undeliverable: ",
    ),
    *("退信", "無法投遞", "您的郵件已讀取", "mailbox full", SMTP_ERROR, "complaint about message from "),
    *("Your message could not be delivered to", "Final-Recipient: rfc822; wu@example.org", "來信已收到"),
)
THREAD_HEADERS = {"references": "<1@example.com>"}
TEAM_QUOTE = "-----原始郵件-----\n寄件者: 客服 <support@example.com>\n主旨: RE: 詢問\n\n退貨已經收到。"


def list_reasons(*mails):
    dry_run = TriageDryRun(POLICY, lambda question: MatchResult(("entry",), "matched"))
    return [dry_run.explain_mail("", mail).reason for mail in mails]


def build_question(body=QUESTION, **headers):
    return build_mail(body, **headers)


def build_forwarded_mail(**headers):
    message = message_from_bytes(build_question(**headers), policy=policy.SMTP)
    message.add_attachment(message_from_bytes(build_question(), policy=policy.SMTP))
    return bytes(message)


CASES = [
    (
        "complaint-report",
        build_forwarded_mail(subject="complaint about message from 192.0.2.1", sender="staff@hotmail.com"),
    ),
    ("maybe-automatic", build_forwarded_mail(subject="complaint about message from your teacher")),
    *(
        ("maybe-automatic", build_question(body, subject=subject, **THREAD_HEADERS))
        for subject, body in (
            ("自動回覆：沒用", "書收到了，封面破掉。"),
            ("自动回复：答非所问", "请尽快处理。"),
            ("自動回覆：請假", "孩子下週請假，要補課。"),
            ("自動回覆：詢問", "來信收到，但金額不對。"),
            ("Automatic reply: useless", "Thanks for nothing. Take the books back."),
            ("已讀：不回", "光碟無法讀取。"),
            ("Read: this", "Why was deleted the course that I paid for?"),
        )
    ),
    ("maybe-automatic", build_question(subject="complaint about message from 192.0.2.1")),
    (
        "read-receipt",
        build_question("您的郵件已於 10:15 讀取。", subject="已讀取: Re: 詢問", **THREAD_HEADERS),
    ),
    ("maybe-automatic", build_question("您的郵件已於 10:15 讀取。", subject="已讀取: Re: 詢問")),
    ("matched", build_question(subject="Read: chapter 3")),
    ("bounce", build_question(sender="MAILER-DAEMON@example.org")),
    ("bounce", build_question("无法投递", sender="PostMaster@example.org", subject="来自example.org的退信")),
    *(
        ("bounce", f"From: =?utf-8?B?57O757uf6YCA5L+h?={address}\r\n\r\n{QUESTION}".encode())  # 系统退信
        for address in (" <it@example.org>", "")
    ),
    ("bounce", build_question(x_failed_recipients="lin@example.org")),
    ("bounce", build_question(SMTP_ERROR, sender="no-reply@example.org", subject="Undeliverable: Re: 詢問")),
    (
        "bounce",
        build_question(f"收件人的信箱已滿。\n以下是原信：\n{QUESTION}", sender="郵件系統 <it@example.org>"),
    ),
    (
        "maybe-automatic",
        build_question(SMTP_ERROR, sender="robot@example.org", subject="Undeliverable: Re: 詢問"),
    ),
    (
        "maybe-automatic",
        build_question("Your message could not be delivered to\nlin@example.org", subject="RE: 詢問"),
    ),
    (
        "maybe-automatic",
        build_question(f"您寄給 lin@example.org 的信件未能送達。{QUESTION}", subject="系統通知"),
    ),
    ("maybe-automatic", build_question("請協助開立本校的發票。", sender="postmaster@example.org")),
    ("matched", build_question("My parcel never came.", subject="Delivery failed")),
    ("matched", build_question(f"請問為什麼會這樣？\n{SMTP_ERROR}", subject="寄給老師的信被退信")),
    (
        "maybe-automatic",
        build_question(f"下列地址不存在：wu@example.org\n原信如下\n{QUESTION}", subject="退信通知"),
    ),
    ("maybe-automatic", build_question(subject="已讀：Re: 運費")),
    ("own-mail", build_question(sender=SUPPORT_ADDRESS)),
    ("own-mail", build_question(x_loop=SUPPORT_ADDRESS)),
    ("own-mail", build_question(message_id=f"<wenda.{'a' * 16}.{'b' * 16}@example.com>", **GROUP_HEADERS)),
    ("auto-reply", build_question(auto_submitted="auto-replied")),
    ("auto-reply", build_question(x_autoreply="yes")),
    ("auto-reply", build_question(subject="Automatic reply: 詢問", x_auto_response_suppress="All")),
    ("auto-reply", build_question("来信已收到。", subject="【自动回复】咨询", **THREAD_HEADERS)),
    ("auto-reply", build_question("休假中。", subject="[EXTERNAL] 林同學的自動回覆：詢問", **THREAD_HEADERS)),
    (
        "auto-reply",
        build_question("Thank you for your mail.", auto_submitted="auto-replied", return_path="<>"),
    ),
    ("maybe-automatic", build_question(subject="Automatic reply: 詢問")),
    (
        "maybe-automatic",
        build_question("收到的書少一本，你們快處理。", subject="自動回覆：沒用", **THREAD_HEADERS),
    ),
    (
        "auto-generated",
        build_question("少寄一箱。", subject="你們的自動回覆", auto_submitted="auto-generated"),
    ),
    ("auto-reply", build_question("下週回來。", subject="不在辦公室: 詢問", references="<1@example.com>")),
    ("maybe-automatic", build_question(subject="Re: 詢問 (Out of office)")),
    ("maybe-automatic", build_question(subject="不在辦公室：教材可以改寄家裡嗎")),
    ("maybe-automatic", build_question(subject="Recall: 詢問")),
    ("matched", build_question("报名回执见附件，请问怎么缴费？", subject="回执：培训报名")),
    ("matched", build_question("Ordered: 3\nReceived: 1\nat 550 Main Street", subject="Delivery problem")),
    ("matched", build_question(sender="postmaster@example.org")),
    ("web-form", build_question(f"姓名：林\n留言：{QUESTION}", sender=SUPPORT_ADDRESS)),
    ("web-form", build_question(sender="noreply@example.net", reply_to="lin@example.org", precedence="bulk")),
    (
        "mailing-list",
        build_question(sender="noreply@example.net", reply_to="info@example.net", precedence="bulk"),
    ),
    ("spam", build_question(x_forefront_antispam_report="SCL:9;SFV:SPM;")),
    *(
        ("wants-a-person", build_question(request))
        for request in ("我要找客服人員", "请客服联系我", "請回電", "No bots please")
    ),
    ("auto-reply", build_question(auto_submitted="auto-replied", **GROUP_HEADERS)),
    ("matched", build_question(subject="自動回覆怎麼設定")),
    ("matched", build_question(subject="Auto-renewal: how?")),
    ("null-sender", build_question(return_path="<>")),
    ("mailing-list", build_question(list_id="<news.example.net>")),
    ("mailing-list", build_question(precedence="bulk")),
    ("mailing-list", build_question(list_id="<self-help.example.com>")),
    ("matched", build_question(**GROUP_HEADERS)),
    ("matched", build_question(sender="help@example.com", reply_to="lin@example.org", **GROUP_HEADERS)),
    ("matched", build_question(to="help@example.com", x_auto_response_suppress="DR, OOF, AutoReply")),
    ("list-to-alias", build_question(to="help@example.com", list_id="<news.example.net>")),
    ("machine-notice", build_question(sender="noreply@example.net", auto_submitted="auto-generated")),
    ("no-sender", build_question(**{"from": None})),
    (
        "unverified-sender",
        build_question(authentication_results="mx.example.com; spf=pass; dmarc=fail (p=none)"),
    ),
    (
        "unverified-sender",
        build_question(authentication_results="MX.example.com 1; spf=softfail (a; dkim=pass)"),
    ),
    ("matched", build_question(authentication_results="mx.example.com; spf=fail; dkim=pass")),
    ("matched", build_question(authentication_results="mx.example.com.example.net; dmarc=fail")),
    ("spam", build_question(x_spam_flag="YES")),
    ("matched", build_question(x_spam_status="No, score=0.1 tests=BAYES_00")),
    ("web-form", build_question(sender="do-not-reply@example.net", reply_to="lin@example.org")),
    ("web-form", build_question(sender=SUPPORT_ADDRESS, reply_to="lin@example.org")),
    ("web-form", build_question(sender="form@example.net")),
    (
        "matched",
        build_question(
            sender="form@example.net", reply_to="lin@example.org", auto_submitted="auto-generated"
        ),
    ),
    ("replies-suppressed", build_question(x_auto_response_suppress="All")),
    ("matched", build_question(x_auto_response_suppress="DR, RN")),
    ("auto-generated", build_question(auto_submitted="auto-generated")),
    ("follow-up", build_question(in_reply_to=f"<wenda.{'a' * 16}.{'b' * 16}@example.com>")),
    ("follow-up", build_question(f"{QUESTION}\n> 編號：W-{'a' * 16}")),
    ("unreadable", build_question("問" * 20_000)),
    ("wants-a-person", build_question(f"{QUESTION}请转人工")),
    ("wants-a-person", build_question("Can I speak to a real person?")),
    ("matched", build_question("客服人員您好，請問真人直播課和人工智慧課要怎麼選？我想找真人老師。")),
    *(
        ("sensitive", build_question(f"{QUESTION}{report}"))
        for report in (
            "我的账号好像被人盗了",
            "信用卡遭盜刷",
            "再不處理就去找消保官",
            "My account was hacked.",
        )
    ),
    ("matched", build_question("請問律師考試班和資安防駭課程怎麼報名？帳號被鎖住了。")),
    (
        "text-in-quote",
        build_question(f"{QUESTION}\n{TEAM_QUOTE}\n\n客服\n\n錢到現在還沒退。", subject="Re: 詢問"),
    ),
    ("text-in-quote", build_question(f"{QUESTION}其他寫在下面。\n{TEAM_QUOTE}", subject="Re: 詢問")),
    ("matched", build_question(f"{QUESTION}\n{TEAM_QUOTE}\n我們會盡快處理。", subject="Re: 詢問")),
    ("attachment-only", build_question('<div>如圖</div><img src="cid:1">', subtype="html", subject=QUESTION)),
    ("matched", build_question(f'<div>{QUESTION}</div><img src="cid:1">', subtype="html")),
    ("matched", build_question("", subject=QUESTION)),
    ("empty", build_question("", subject="Re: 詢問")),
]


@pytest.mark.parametrize(("reason", "content"), CASES, ids=[reason for reason, _ in CASES])
def test_the_first_matching_rule_is_the_reason(reason, content):
    assert list_reasons(content) == [reason]


@settings(max_examples=200, derandomize=True)
@given(
    st.lists(st.sampled_from(MACHINE_PHRASES), max_size=2).map("".join),
    st.lists(st.sampled_from(MACHINE_PHRASES), max_size=4).map("\n".join),
)
def test_no_wording_makes_a_new_mail_from_a_person_ignored(subject, body):
    ignoring_rules = {rule.name for rule in RULES if rule.action == "ignore"}
    assert ignoring_rules.isdisjoint(list_reasons(build_question(body, subject=subject)))


def test_a_bounce_in_prose_names_its_recipient():
    content = build_question("收信人 wu@example.org 的信箱空間已滿。", sender="postmaster@example.org")
    assert parse_message(content).dsn.recipient == "wu@example.org"


def test_rules_that_ignore_come_first():
    actions = [rule.action for rule in RULES]
    assert actions == sorted(actions, reverse=True)


def test_a_forged_pass_below_the_trusted_header_is_ignored():
    trusted_header, forged_header = (
        f"Authentication-Results: mx.example.com; {text}\r\n" for text in ("spf=fail", "dmarc=pass")
    )
    assert list_reasons((trusted_header + forged_header).encode() + build_question()) == ["unverified-sender"]


@pytest.mark.parametrize(
    ("headers", "customer"),
    [
        ({"reply_to": "victim@example.net"}, "lin@example.org"),
        ({"sender": "form@example.net", "reply_to": "wu@example.org"}, "wu@example.org"),
        (
            {"sender": "help@example.com", "x_original_from": "Wu <wu@example.org>", **GROUP_HEADERS},
            "wu@example.org",
        ),
    ],
)
def test_reply_to_is_used_only_for_a_form_or_group(headers, customer):
    assert POLICY.get_customer_address(parse_message(build_question(**headers))) == customer


def test_only_a_redelivery_is_a_duplicate():
    first, undated = (
        build_question(message_id="<1@example.org>"),
        build_question(sender="wu@example.org", message_id=None),
    )
    redelivered, reused = (
        b"Received: again\r\n" + first,
        build_question("如何退貨？", message_id="<1@example.org>"),
    )
    assert list_reasons(first, redelivered, reused, undated, undated) == [
        "matched",
        "repeat",
        *["matched"] * 3,
    ]


def test_a_follow_up_is_detected_by_references_or_subject_and_only_from_the_same_sender():
    first = build_question(message_id="<1@example.org>")
    assert list_reasons(first, build_question(references="<1@example.org>"))[1] == "unverified-follow-up"
    assert list_reasons(first, build_question(subject="回覆: 詢問"))[1] == "unverified-follow-up"
    assert (
        list_reasons(first, build_question(sender="wu@example.org", references="<1@example.org>"))[1]
        == "matched"
    )


def test_rate_limits_hold_when_an_autoresponder_changes_its_address():
    tagged = [build_question(sender=f"robot+{n}@example.org", subject=f"no. {n}") for n in range(4)]
    renamed = [build_question(sender=f"robot{n}@example.org", subject="Re: Re: 詢問") for n in range(3)]
    assert list_reasons(*tagged) == [*["matched"] * 3, "sender-cap"]
    assert list_reasons(*renamed) == ["matched", "matched", "conversation-cap"]


@pytest.mark.parametrize(
    ("text", "expected_reason"),
    [
        (SMTP_ERROR, "undeliverable"),
        ("550 5.2.1 The email account that you tried to reach is disabled", "undeliverable"),
        (
            "550 5.2.1 The user you are trying to contact is receiving mail at a rate that prevents delivery",
            "matched",
        ),
        ("550 5.1.0 Sender address rejected: user unknown", "matched"),
        ("552 5.2.2 mailbox full", "matched"),
        ("550 5.7.1 spam", "matched"),
    ],
)
def test_only_a_hard_bounce_suppresses_the_address(text, expected_reason):
    bounce = build_question(text, sender="mailer-daemon@example.org", x_failed_recipients="lin@example.org")
    assert list_reasons(build_question(), bounce, build_question()) == ["matched", "bounce", expected_reason]
    assert list_reasons(bounce, build_question()) == ["bounce", "matched"]
