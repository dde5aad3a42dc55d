"""Quoted text and signatures are stripped, and the customer's text is kept. Samples imitate each client."""

import pytest

from tests.support.smtp import build_mail
from wenda_mail.parsing.parser import parse_message

REPLY_TEXT, QUOTE = "如何下載講義？", "請問怎麼退費？"
TEAM = "客服 <support@example.com>"

MARKED_QUOTES = {
    "gmail": f"On Mon, Mar 2, 2026 at 10:15 AM Support <support@example.com> wrote:\n\n> {QUOTE}",
    "gmail wrapped": f"On Mon, Mar 2, 2026 at 10:15 AM Support <\nsupport@example.com> wrote:\n\n> {QUOTE}",
    "gmail simplified": f"{TEAM} 于2026年3月2日周一 10:15写道：\n\n> {QUOTE}",
    "gmail traditional": f"{TEAM} 於 2026年3月2日 週一\n上午10:15寫道：\n> {QUOTE}",
    "gmail old": f"2026-03-02 10:15 GMT+08:00 {TEAM}:\n> {QUOTE}",
    "apple": f"> On 2 Mar 2026, at 10:15, {TEAM} wrote:\n>\n> {QUOTE}",
    "apple simplified": f"在 2026年3月2日，10:15，{TEAM} 写道：\n\n> {QUOTE}",
    "indented": f"客服 於 2026-03-02 10:15 寫到:\n > {QUOTE}\n > {QUOTE}",
    "marked outlook": f"-----Original Message-----\nFrom: {TEAM}\nSubject: x\n\n> {QUOTE}",
    "thunderbird": f"客服 於 2026/3/2 10:15 寫道:\n> {QUOTE}",
}
UNMARKED_QUOTES = {
    "outlook": f"________\nFrom: {TEAM}\nSent: March 2, 2026 10:15\nTo: Lin\nSubject: Re: x\n\n{QUOTE}",
    "outlook bold": f"*From:* Support\n*Sent:* March 2, 2026 10:15\n*To:* Lin\n*Subject:* x\n\n{QUOTE}",
    "outlook simplified": f"发件人: {TEAM}\n发送时间: 2026年3月2日 10:15\n收件人: 林\n主题: 咨询\n\n{QUOTE}",
    "outlook separator": f"-----Original Message-----\nFrom: {TEAM}\n\n{QUOTE}",
    "windows mail": "從 Windows 的郵件傳送\n\n寄件者: 客服\n"
    f"傳送時間: 2026年3月2日 10:15\n收件者: 林\n主旨: x\n\n{QUOTE}",
    "qq": f"------------------&nbsp;Original&nbsp;------------------\nFrom:&nbsp;{TEAM}\n\n{QUOTE}",
    "zoho": f"---- On Mon, 02 Mar 2026 10:15:00 +0800 {TEAM} wrote ---\n\n{QUOTE}",
    "samsung": f"-------- Original message --------From: {TEAM} Date: 3/2/26 {QUOTE}",
    "qq mobile": f"发自我的iPhone\n\n---原始邮件---\n发件人: {TEAM}\n\n{QUOTE}",
    "netease": f'At 2026-03-02 10:15:07, "Support" <support@example.com> wrote:\n{QUOTE}',
    "netease master": "| |\n林\n|\n|\nlin@example.org\n|\n"
    f"---- 回复的原邮件 ----\n| 发件人 | {TEAM} |\n{QUOTE}",
    "lark": f"From: {TEAM}\nDate: Mon, Mar 2, 10:15\n{QUOTE}",
    "foxmail": f"lin@example.org\n \nFrom: 客服\nDate: 2026-03-02 10:15\nTo: 林\nSubject: x\n{QUOTE}",
}
HTML_QUOTES = {
    "gmail": f'<div class="gmail_quote"><div>On Mar 2, 2026 at 10:15 AM Support wrote:<br>'
    f'</div><blockquote class="gmail_quote"><div>{QUOTE}</div></blockquote></div>',
    "apple": f'<blockquote type="cite"><div>客服 於 2026年3月2日 寫道：</div><div>{QUOTE}</div></blockquote>',
    "netease": f'<p>在 2026-03-02 10:15:07，客服 写道：</p><div id="isReplyContent">{QUOTE}</div>',
    "foxmail": f'<blockquote style="margin-Left: 0.5em"><div><b>发件人：</b>客服</div>{QUOTE}</blockquote>',
}


def extract_question(body, subject="Re: 詢問", **options):
    return parse_message(build_mail(body, subject=subject, **options)).question


@pytest.mark.parametrize(
    "quote", (MARKED_QUOTES | UNMARKED_QUOTES).values(), ids=MARKED_QUOTES | UNMARKED_QUOTES
)
def test_a_quote_below_the_reply_text_is_removed(quote):
    assert extract_question(f"{REPLY_TEXT}\n\n{quote}") == REPLY_TEXT


@pytest.mark.parametrize("quote", MARKED_QUOTES.values(), ids=MARKED_QUOTES)
def test_a_marked_quote_above_or_inside_the_reply_text_is_removed(quote):
    assert extract_question(f"{quote}\n\n{REPLY_TEXT}") == REPLY_TEXT
    assert (
        extract_question(f"{quote}\n{REPLY_TEXT}\n> {QUOTE}\n{REPLY_TEXT}") == f"{REPLY_TEXT}\n{REPLY_TEXT}"
    )


@pytest.mark.parametrize("quote", HTML_QUOTES.values(), ids=HTML_QUOTES)
def test_an_html_quote_is_removed_on_either_side(quote):
    assert extract_question(f"<div>{REPLY_TEXT}</div>{quote}", subtype="html") == REPLY_TEXT
    assert extract_question(f"{quote}<div>{REPLY_TEXT}</div>", subtype="html") == REPLY_TEXT


def test_outlooks_html_header_block_ends_the_reply_text():
    block = "<b>寄件者:</b> 客服<br><b>寄件日期:</b> 2026/3/2 10:15<br><b>主旨:</b> x"
    assert (
        extract_question(
            f'<p>{REPLY_TEXT}</p><hr><div id="divRplyFwdMsg">{block}</div><div>{QUOTE}</div>',
            subtype="html",
        )
        == REPLY_TEXT
    )


@pytest.mark.parametrize(
    "signature",
    [
        "-- \n林｜退費組\n有問題嗎？歡迎來電",
        "--\n林 退費組",
        "謝謝\n林同學",
        "此致\n敬礼\n林\n手机：130-0000-0000",
        "Best regards,\nLin\nRefunds Office, Example Ltd",
        "林同學\n範例高中 教務處\n電話：02-0000-0000",
        "==========\n林同學 | 教務處",
        "Sent from my Galaxy",
        "| |\n林同学\n退费组\n|\n|\n邮箱：lin@example.org\n|\n\n签名由 网易邮箱大师 定制",
        f"{'_' * 47}\nHelp mailing list\nhelp@example.com\nhttps://example.com/listinfo/help",
        "此電子郵件含營業秘密，非指定之收受者請即銷毀。",
        "取得 iOS 版 Outlook",
        "发自网易邮箱大师",
        "本電子郵件及附件可能含有機密資訊，若您並非收件人，\n請立即刪除。",
        "This e-mail is confidential. If you are not the addressee, please delete it.",
    ],
)
def test_signatures_and_disclaimers_are_removed(signature):
    assert extract_question(f"{REPLY_TEXT}\n\n{signature}") == REPLY_TEXT


@pytest.mark.parametrize(
    "banner",
    [
        "CAUTION: This email originated from outside of the organization. Do not click links or open\n"
        "attachments unless you recognize the sender.",
        "[EXTERNAL]",
        "注意：此邮件来自公司外部。\n请勿点击不明链接或打开附件。",
        "[You don't often get email from lin@example.org. Learn why this is important at aka.ms/Learn ]",
    ],
)
def test_a_gateways_warning_is_removed(banner):
    assert extract_question(f"{banner}\n\n{REPLY_TEXT}", "[外部郵件] 講義") == f"講義\n{REPLY_TEXT}"


def test_entities_in_plain_text_are_decoded_only_for_a_client_that_leaves_them():
    text = "订单-&gt;详情 https://example.org/?a=1&copy=2"
    assert extract_question(text, x_mailer="QQMail 2.x") == "订单->详情 https://example.org/?a=1&copy=2"
    assert extract_question(text) == text


def test_a_signature_that_html_marks_is_removed():
    assert (
        extract_question(
            f'<div>{REPLY_TEXT}</div><div class="gmail_signature">林 退費組</div>', subtype="html"
        )
        == REPLY_TEXT
    )


@pytest.mark.parametrize("subject", [None, "Re: 詢問"])
@pytest.mark.parametrize(
    "text",
    [
        "可以改嗎？\n\n寄件人：學堂\n收件人：林\n寄件日期：2026/3/2 10:15\n電話：0900-000-000",
        "From: Taipei\nTo: Kaohsiung\nDate: 2 March\nCan I move my class?",
        "老師在 2026年3月2日 的公告寫道：\n期末考延期。請問延到哪一天？",
        "謝謝\n我還想申請退費",
        "如何下載講義？\n謝謝\n教材收到時已經破損",
        "如何下載講義？\n\n教材破損 麻煩退款\n電話：0900-000-000",
        "我要改地址\n\n範例路 100 號\n林同學\n電話：0900-000-000",
        "How do I pay?\n\nThe mobile app crashes at login.",
        "你好\n从昨天开始手机验证码就无法发送",
        "如何下載講義？\n此郵件僅供補充：我的卡被盜刷，請勿扣款",
        "在2026年12月3日 10:30，客服在電話中提到：\n會全額退款",
        "資料如下\n寄件人：林 lin@example.org\n收件人：吳\n寄件時間：12/3 14:30\n可以改嗎？",
        "如何下載講義？\n謝謝\n另外可以開發票嗎",
        "如何下載講義？\n-----\n我也想知道怎麼退費",
        "您好\n\n密碼錯誤\n電話：0900-000-000",
        "請改成下面的資料：\n\n林同學\n電話：0900-000-000",
        "来自手机的登录一直失败，怎么办",
        "外部郵件都收不到，請問怎麼設定？",
        "作業裡的 <div>標題</div> 為什麼不顯示？",
        "這封信是想請問，保密協議要怎麼簽？",
    ],
)
def test_the_customers_own_lines_are_kept(text, subject):
    assert extract_question(text, subject) == text


def test_a_postscript_under_the_signature_is_kept():
    assert extract_question(f"{REPLY_TEXT}\n-- \n林\nP.S. {QUOTE}") == f"{REPLY_TEXT}\nP.S. {QUOTE}"


@pytest.mark.parametrize("delimiter", ["--", "-- "])
def test_text_typed_under_the_delimiter_is_kept(delimiter):
    assert (
        extract_question(f"{REPLY_TEXT}\n{delimiter}\n我的卡被重複扣款") == f"{REPLY_TEXT}\n我的卡被重複扣款"
    )


@pytest.mark.parametrize(
    "text",
    [
        "有兩點：\n> 教材破損\n> 重複扣款",
        f"我收到這封信：\n寄件者: {TEAM}\n日期: 2026/12/3 10:00\n主旨: 扣款通知\n\n可是我沒有下單",
    ],
)
def test_a_first_mail_keeps_a_list_or_pasted_message_after_a_colon(text):
    assert extract_question(text, None) == text


def test_a_first_mail_keeps_its_subject_a_comparison_and_indented_html():
    assert extract_question("> 1000 元可以分期嗎？", "分期") == "分期\n> 1000 元可以分期嗎？"
    assert extract_question(f"<blockquote>{REPLY_TEXT}</blockquote>", None, subtype="html") == REPLY_TEXT
