import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.mail.matching.synthetic_cases import train_matcher
from wenda_mail.matching.cases import Case
from wenda_mail.matching.matcher import MAX_CHARACTERS, MAX_QUESTIONS

MAIL_TEMPLATES = [
    "{}",
    "詢問\n{}",
    "{}\n如題",
    "{0}\n您好，{0}",
    "夥伴們午安：\n\n前陣子搬家忙翻了，現在才想起來要問。{}\n\n有勞各位，順心\n何宛蓉",
    "嗨～同學大力推薦你們家，{} 感恩的心",
    "{}\n\n蘇子恆\n發票與退款組 組長\n02-2345-6789",
    "{}\n謝謝\n保固維修中心 門市部",
    "小編晚安，孩子睡了才有空打字，{} 還請不吝解惑，先謝過了",
    "您好，想請教一件事。{} 麻煩有空時再給個回音，祝闔家平安。",
    "客服好，{} 麻煩儘速幫忙看看。若有任何不清楚之處，請來電告知。",
]


@pytest.mark.parametrize("template", MAIL_TEMPLATES)
@pytest.mark.parametrize(
    ("question", "entry_id"), [("運費怎麼算？", "shipping_fee"), ("忘记密码怎么办", "password")]
)
def test_a_question_is_answered_whatever_surrounds_it(matcher, template, question, entry_id):
    assert matcher.match(template.format(question)).entries == (entry_id,)


@pytest.mark.parametrize("template", MAIL_TEMPLATES)
def test_small_talk_does_not_make_an_out_of_scope_question_match(matcher, template):
    assert matcher.match(template.format("可以帶寵物一起去嗎？")).entries == ()


TWO_QUESTION_TEMPLATES = [
    "1. {}？\n2. {}？",
    "（一）{} （二）{}",
    "{}？{}？",
    "您好，{}，另外，{}，謝謝",
    "{}？\n\n{}？",
    "- {}\n- {}",
]


@pytest.mark.parametrize("mail", TWO_QUESTION_TEMPLATES)
def test_each_question_is_answered_in_the_order_asked(matcher, mail):
    result = matcher.match(mail.format("如何取消訂單", "商品保固期多久"))
    assert result.entries == ("cancel", "warranty")
    assert [match.faq_id for match in result.matches[:2]] == ["cancel", "warranty"]


@pytest.mark.parametrize("mail", TWO_QUESTION_TEMPLATES)
@pytest.mark.parametrize("order", [1, -1])
def test_one_out_of_scope_question_escalates_the_whole_mail(matcher, mail, order):
    result = matcher.match(mail.format(*["如何取消訂單", "有沒有停車場"][::order]))
    assert (result.entries, result.reason) == ((), "partly-unsure")


SECOND_REQUESTS = [
    "另外我要退費",
    "順便幫我改地址",
    "我要請假",
    "可以幫我請假嗎？",
    "有停車場嗎",
    "麻煩把發票改成公司抬頭",
    "訂單麻煩取消",
    "地址改成台中市",
    "希望能補寄贈品",
    "杯子破了",
    "上週的貨還沒收到",
    "還有我的點數不見了",
    "退費的事請協助",
    "另外還有點數的問題",
    "Please close my account",
    "please advise on my refund",
]


@pytest.mark.parametrize(
    "mail", ["運費怎麼算？{}", "運費怎麼算，{}，謝謝", "您好：\n運費怎麼算？\n\n謝謝\n{}", "{}，運費怎麼算？"]
)
def test_a_second_request_is_never_dropped_although_it_is_not_interrogative(matcher, mail):
    assert matcher.match(mail.format("")).entries == ("shipping_fee",)
    assert not [
        request
        for request in SECOND_REQUESTS
        if matcher.match(mail.format(request)).entries == ("shipping_fee",)
    ]


@pytest.mark.parametrize("mail", ["請問運費怎麼算另外我要退費", "請問運費怎麼算？忘記密碼。"])
def test_a_second_subject_needs_neither_punctuation_nor_a_request(matcher, mail):
    assert len(matcher.match(mail).parts) == 2


def test_a_follow_up_is_merged_into_its_question(matcher):
    result = matcher.match("訂單下錯了可以取消嗎？要怎麼取消？可以幫幫我嗎？")
    assert (result.entries, len(result.parts)) == (("cancel",), 1)


def test_a_complaint_beside_a_known_question_is_not_dropped(matcher):
    assert matcher.match("送來的杯子破損了，裡面的零件也壞掉，我要求賠償。運費怎麼算？").entries == ()


def test_an_entry_for_thanks_is_never_ranked_above_the_question():
    phrasings = {
        "thanks": ["thank you", "thanks a lot", "thank you so much for your help"],
        "hello": ["hello", "hi there", "good morning"],
        "certificate": ["how do I download my certificate", "where is my course certificate"],
        "invoice": ["can I get an invoice", "how do I change my invoice address"],
    }
    matcher = train_matcher([Case(text, entry_id) for entry_id, texts in phrasings.items() for text in texts])
    template = "Hi there,\n\n{}\n\nThank you so much for your help!"
    assert matcher.match(template.format("How do I download my certificate?")).entries == ("certificate",)
    assert matcher.match(template.format("Do you teach Korean?")).entries == ()
    assert matcher.match("Thanks a lot").entries == ("thanks",)


def test_a_result_has_the_question_its_top_tokens_and_its_nearest_case(matcher):
    result = matcher.match("您好，請問運費要怎麼算？謝謝")
    (part,) = result.parts
    assert part.text == "請問運費要怎麼算?"
    assert part.words[0] == "运费"
    assert part.nearest[0].phrasing == "請問運費怎麼算？"
    assert part.confidence >= result.threshold


@pytest.mark.parametrize(
    "mail",
    [
        "運費怎麼算？" + " " * MAX_CHARACTERS + "我要投訴",
        "".join(f"第{number}筆運費怎麼算？" for number in range(MAX_QUESTIONS + 1)),
    ],
    ids=["characters", "questions"],
)
def test_a_mail_over_a_limit_is_escalated(matcher, mail):
    result = matcher.match(mail)
    assert (result.entries, result.reason) == ((), "too-long")


TEXT_FRAGMENTS = [
    "運費",
    "退貨嗎",
    "？",
    "，",
    "\n",
    "\n\n",
    "1. ",
    "謝謝",
    "另外",
    " ",
    "how",
    "\0",
    "\ud800",
    "🙂",
]


@given(st.text() | st.lists(st.sampled_from(TEXT_FRAGMENTS)).map("".join))
def test_any_text_gets_a_consistent_result(matcher, text):
    result = matcher.match(text)
    assert len({match.faq_id for match in result.matches}) == len(result.matches) <= 3
    assert all(0 <= match.score <= 1 for match in result.matches)
    assert bool(result.entries) == (result.reason == "matched")
    assert not result.entries or all(part.confidence >= result.threshold for part in result.parts)
