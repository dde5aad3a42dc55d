"""Two weeks of mail from simulated customers. The real matcher and triage handle it, and nothing is sent."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from email.message import EmailMessage
from random import Random

from wenda.demo.sample_data import SUPPORT_ADDRESS
from wenda_mail import api as mail
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.database import Database

PAST_MAIL_COUNT = 140
HISTORY_DAYS = 14
IN_SCOPE_PROBABILITY = 0.8
RATING_PROBABILITY = 0.4
OUT_OF_SCOPE_QUESTIONS = ("想請問有沒有實體的自習教室？", "你們有在徵助教嗎？", "請問有企業團體的方案嗎？")
OUT_OF_SCOPE_ANSWER = "謝謝您的詢問，我們會請負責的同事與您聯絡。"
# The subject and body of each mail that no agent has handled yet.
RECENT_MAILS = (
    ("重複扣款", "您好：\n\n我昨天刷卡報名，結果帳單上出現兩筆一樣的金額，多的那一筆可以退給我嗎？\n\n謝謝"),
    ("場地", "我們社團想借你們的攝影棚拍畢業影片，該找誰談？"),
    ("证书上的名字", "你好，我下载的结业证书上名字写错了一个字，可以重新发一张吗？"),
    (
        "Receipt for my employer",
        "Hello,\n\nCould you send a receipt in English, made out to my company?\n\nThanks",
    ),
    ("出國期間的課程", "下個月我要出國三週，這段時間的課可以先暫停，回來再繼續嗎？"),
    ("請真人回覆", "上次的說明我看不懂，影片還是一直轉圈圈，請真人回覆。"),
    ("自動回覆：不在辦公室", "我目前休假中，下週一回覆您的來信。"),
)


async def simulate_mail(database: Database) -> None:
    """Store the simulated history for the FAQ that is in the database."""
    async with database.write() as uow:
        entries = await mail.load_entries(uow)
        await mail.store_simulated_mail(uow, [*_generate_past_mail(entries), *_generate_recent_mail()])


def build_message(customer_number: int, subject: str, body: str) -> EmailMessage:
    """Return a mail from a sample customer to the support address."""
    message = EmailMessage()
    message["From"] = f"student{customer_number}@example.org"
    message["To"] = SUPPORT_ADDRESS
    message["Subject"] = subject
    message.set_content(body)
    return message


def _generate_past_mail(entries: Sequence[mail.FaqEntry]) -> Iterator[mail.SimulatedMail]:
    rng = Random(0)
    labeled_questions = [(phrasing, entry.id) for entry in entries for phrasing in entry.phrasings]
    ages_in_days = sorted((rng.uniform(0.2, HISTORY_DAYS) for _ in range(PAST_MAIL_COUNT)), reverse=True)
    for number, age_in_days in enumerate(ages_in_days, 1):
        is_in_scope = rng.random() < IN_SCOPE_PROBABILITY
        question, entry_id = (
            rng.choice(labeled_questions) if is_in_scope else (rng.choice(OUT_OF_SCOPE_QUESTIONS), None)
        )
        follow_up = mail.SimulatedFollowUp(
            entry_id=entry_id,
            agent_text="" if entry_id else OUT_OF_SCOPE_ANSWER,
            agent_delay=timedelta(minutes=rng.uniform(5, 120)),
            is_rated=rng.random() < RATING_PROBABILITY,
        )
        received_at = get_current_time() - timedelta(days=age_in_days)
        yield mail.SimulatedMail(build_message(number, question, ""), received_at, follow_up)


def _generate_recent_mail() -> Iterator[mail.SimulatedMail]:
    for number, (subject, body) in enumerate(RECENT_MAILS, 1):
        received_at = get_current_time() - timedelta(minutes=190 / number)
        yield mail.SimulatedMail(build_message(PAST_MAIL_COUNT + number, subject, body), received_at)
