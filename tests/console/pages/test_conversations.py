import re
from email import message_from_bytes, policy

import pytest
from playwright.async_api import expect
from sqlalchemy import update

from tests.console.harness import build_upload, download_file, get_button, get_link, post_form
from tests.support.markers import on_sqlite_only
from tests.support.services import wait_until
from tests.support.smtp import build_mail, get_body_text
from wenda_mail.api import approve_draft, normalize_for_search, request_match
from wenda_mail.schema import ConversationRow, MailRow, NoteRow, ReplyFileRow, ReplyRow, SearchTextRow
from wenda_runtime.errors import ConflictError

QUESTION = "下個月要出國三週，這段時間可以先暫停嗎？"
FAQ_QUESTION = "忘記密碼怎麼辦？"
SCRIPT = b"<script>alert(1)</script>"


def build_mail_with_attachment(body, **headers):
    message = message_from_bytes(build_mail(body, **headers), policy=policy.SMTP)
    message.add_attachment(SCRIPT, "text", "html", filename="行程.html")
    return bytes(message)


async def mark_replies_as_sent(console):
    async with console.database.write() as uow:
        await uow.execute_statement(update(ReplyRow).values(state="sent", sent_at=ReplyRow.created_at))


@pytest.fixture
async def conversation_url(console):
    """The page of a waiting conversation. Only the console is running."""
    await console.start()
    return f"/conversations/{await console.insert_unmatched_mail(QUESTION, subject='<b>暫停</b>')}"


@pytest.fixture
async def lead(console, conversation_url):
    """A lead who has added a note to the conversation, and answered it with an attachment."""
    client = await console.open_user_client("lin", "lead")
    await post_form(client, f"{conversation_url}/notes", note="學號 Ａ100%")
    files = {"files": ("a.txt", b"form")}
    await post_form(client, f"{conversation_url}/answer", files, revision=1, text="請填表")
    return client


@on_sqlite_only
async def test_suggestion_that_an_agent_sends_is_learned(console):
    await console.start("mail")
    assert (await console.send_mail(QUESTION, subject="")).action == "escalate"
    page = await console.open_page("lin", "agent")
    await page.goto("/")
    await page.keyboard.press("j")
    await page.keyboard.press("Enter")
    await expect(page.locator(".suggestions section")).to_have_count(3)
    await page.get_by_text("Passed to a person").click()
    await expect(page.get_by_text("an automatic reply needs")).to_be_visible()
    answer = await page.locator(".suggestions p").first.inner_text()
    await get_button(page, "Send").first.click()
    await expect(page.get_by_text("Nobody is waiting")).to_be_visible()
    assert answer in get_body_text((await console.relay.wait_for_messages(1))[0])

    async def is_learned():
        return (await request_match(console.database, QUESTION)).entries

    await wait_until(is_learned)
    assert (await console.send_mail(QUESTION, subject="", sender="wu@example.org")).action == "reply"
    assert answer in get_body_text((await console.relay.wait_for_messages(2))[1])


@on_sqlite_only
async def test_negative_rating_on_the_standalone_page_escalates_the_conversation(console):
    await console.start("mail")
    await console.send_mail(FAQ_QUESTION, subject="")
    reply_text = get_body_text((await console.relay.wait_for_messages(1))[0])
    rating_url = re.search(r"http://\S+/rate/[\w.]+", reply_text)[0]
    customer_page, requested_urls = await console.open_page(), []
    customer_page.on("request", lambda request: requested_urls.append(request.url))
    await customer_page.goto(rating_url)
    await get_button(customer_page, "沒有，我需要真人協助").click()
    await expect(customer_page.get_by_text("會有專人")).to_be_visible()
    assert set(requested_urls) == {rating_url}
    assert "wenda" not in (await customer_page.content()).lower()
    assert await customer_page.context.cookies() == []
    assert (await customer_page.goto(rating_url + "0")).status == 404

    await wait_until(console.is_idle)
    agent_page = await console.open_page("lin", "agent")
    await agent_page.goto("/inbox")
    await expect(agent_page.locator(".mail-row")).to_contain_text("The answer did not help")
    (conversation,) = await console.list_rows(ConversationRow, ConversationRow.reason == "did-not-help")
    with pytest.raises(ConflictError, match="no draft"):
        await console.run_in_transaction(approve_draft, conversation.id)


@on_sqlite_only
async def test_of_two_agents_only_the_first_reply_is_sent(console):
    await console.start("mail", drafts_only=True)
    mail = await console.send_raw_mail(build_mail_with_attachment(f"{QUESTION}<img src=x>"))
    first_page, second_page = await console.open_page("lin", "agent"), await console.open_page("wu", "agent")
    await first_page.goto(f"/conversations/{mail.id}")
    assert await download_file(first_page, first_page.locator(".file")) == SCRIPT
    await second_page.goto(first_page.url)
    await expect(second_page.get_by_text("lin has this conversation open.")).to_be_visible()
    await second_page.get_by_label("Your reply").fill("My own words")

    await get_button(first_page, "Edit").first.click()
    await expect(first_page.get_by_label("Your reply")).not_to_be_empty()
    await first_page.get_by_label("Entry that answers it").select_option("")
    await first_page.get_by_label("Your reply").fill("可以暫停，最長一個月。")
    await first_page.get_by_label("Attachments").set_input_files(build_upload("申請表.pdf", b"%PDF\xff"))
    await get_button(first_page, "Send reply").click()
    (attachment,) = (await console.relay.wait_for_messages(1))[0].iter_attachments()
    assert (attachment.get_filename(), attachment.get_content()) == ("申請表.pdf", b"%PDF\xff")

    await get_button(second_page, "Send reply").click()
    await expect(second_page.get_by_role("alert")).to_contain_text("Nothing was sent")
    await expect(second_page.locator(".outgoing")).to_contain_text("最長一個月")
    await expect(second_page.locator(".outgoing .file")).to_have_text("申請表.pdf")
    await expect(second_page.get_by_label("Your reply")).to_have_value("My own words")
    await get_button(second_page, "Close").click()  # The conflict has refreshed the form's revision.
    await second_page.wait_for_url("**/inbox")
    await wait_until(console.is_idle)
    assert len(console.relay.messages) == 1


@on_sqlite_only
async def test_draft_is_sent_only_while_the_reply_box_is_empty(console):
    await console.start("mail", drafts_only=True)
    mail = await console.send_mail(FAQ_QUESTION, subject="", sender="wu@example.org")
    page = await console.open_page("lin", "agent")
    await page.goto(f"/conversations/{mail.id}")
    await page.get_by_label("Your reply").fill("My own words")
    for button_name in ("Approve and send", "Send"):
        await get_button(page, button_name).first.click()
        await expect(page.get_by_role("alert")).to_contain_text("you have written a reply")
        await page.keyboard.press("Escape")
    await page.get_by_label("Your reply").clear()
    await page.get_by_label("Attachments").set_input_files(build_upload("步驟.pdf", b"%PDF"))
    await get_button(page, "Approve and send").click()
    (reply,) = await console.relay.wait_for_messages(1)
    assert reply["To"] == "wu@example.org"
    assert "重設連結" in get_body_text(reply)
    assert [attachment.get_filename() for attachment in reply.iter_attachments()] == ["步驟.pdf"]


@on_sqlite_only
async def test_agent_assigns_a_conversation_and_adds_a_note(console, conversation_url):
    await console.insert_unmatched_mail("另一個問題", sender="wu@example.org")
    page = await console.open_page("lin", "agent")
    await page.goto(conversation_url)
    await expect(page.get_by_role("heading", level=1)).to_have_text("<b>暫停</b>")
    await page.get_by_label("Assignee").select_option("lin")
    await expect(page.get_by_role("status")).to_have_text("Saved.")
    await page.get_by_label("Note for the team").fill("問過教務組")
    await get_button(page, "Add note").click()
    await expect(page.locator(".note")).to_contain_text("問過教務組")
    await page.goto("/inbox")
    await expect(page.locator(".mail-row")).to_have_count(2)
    await page.get_by_label("Assignee").select_option(label="Mine")
    await expect(page.locator(".mail-row strong")).to_have_text(["<b>暫停</b>"])


@on_sqlite_only
async def test_one_off_answer_becomes_an_entry(console, conversation_url):
    page = await console.open_page("lin", "agent")
    await page.goto(conversation_url)
    await page.get_by_label("Your reply").fill("可以暫停，最長一個月。")
    await get_button(page, "Send, and make it an entry").click()
    await page.get_by_label(re.compile("^Id")).fill("pause")
    await get_button(page, "Save").click()
    await expect(page.locator("option[value=pause]")).to_have_attribute(
        "data-answer", "可以暫停，最長一個月。"
    )


@on_sqlite_only
async def test_closed_conversation_is_reopened(console, conversation_url):
    page = await console.open_page("lin", "agent")
    await page.goto(conversation_url)
    await get_button(page, "Close").click()
    await get_link(page, "Closed").click()
    await page.locator(".mail-row").click()
    await get_button(page, "Reopen").click()
    await expect(page.locator(".heading .badge")).to_have_text("Waiting")


@on_sqlite_only
async def test_ignored_mail_is_restored_to_the_inbox(console, conversation_url):
    await console.insert_unmatched_mail(
        "休假中", subject="Out of office", sender="away@example.org", auto_submitted="auto-replied"
    )
    page = await console.open_page("lin", "agent")
    await page.goto("/ignored")
    await page.locator(".mail-row").click()
    await get_button(page, "Restore to the inbox").click()
    await page.wait_for_url("**/conversations/*")
    await page.goto("/inbox")
    await expect(page.locator(".mail-row")).to_have_count(2)
    await page.get_by_role("searchbox").fill("OFFICE")
    await expect(page.locator(".mail-row strong")).to_have_text(["Out of office"])


async def test_search_covers_mail_notes_replies_addresses_and_reference_codes(lead, conversation_url):
    async def is_match(query):
        return conversation_url in (await lead.get("/inbox", params={"q": query})).text

    reference_code = conversation_url.replace("/conversations/", "W-")
    for query in ("出国 暂停", "学号 a100%", "填表", "LIN@example", reference_code):
        assert await is_match(query), query
    for query in ("出國 退費", "1_0", "%%"):
        assert not await is_match(query), query


def test_search_ignores_script_width_and_case():
    assert normalize_for_search("發票ＰＤＦ") == normalize_for_search("发票pdf")


async def test_reports_count_an_agents_answer_once_it_is_sent(console, lead):
    assert "The median of 0 answers" in (await lead.get("/reports")).text
    await mark_replies_as_sent(console)
    html = (await lead.get("/reports")).text
    assert "0 of 1 customer mails" in html
    assert "The median of 1 answers" in html


@on_sqlite_only
async def test_reports_show_the_fraction_that_was_answered_automatically(console, conversation_url):
    await console.insert_unmatched_mail("另一個問題", sender="wu@example.org")
    await console.triage_batch(build_mail(FAQ_QUESTION, sender="chen@example.org"), entry_ids=("password",))
    await mark_replies_as_sent(console)
    page = await console.open_page("lin", "lead")
    await page.goto("/")
    await get_link(page, "Reports").click()
    await expect(page.locator(".chart-value").first).to_have_text("33%")


async def test_customer_export_and_erasure_cover_notes_and_attachments(console, lead):
    export = (await lead.get("/customers/lin@example.org/export")).json()
    assert (export["notes"][0]["text"], export["attachments"][0]["content"]) == ("學號 Ａ100%", "Zm9ybQ==")
    await post_form(lead, "/customers/lin@example.org/erase")
    assert [await console.list_rows(table) for table in (NoteRow, ReplyFileRow, SearchTextRow)] == [
        [],
        [],
        [],
    ]


@on_sqlite_only
async def test_a_follow_up_without_proof_of_its_sender_has_a_warning(console, conversation_url, lead):
    assert "Sender may be forged" not in (await lead.get(conversation_url)).text
    await console.insert_unmatched_mail("請退款到我的新帳戶", subject="Re: <b>暫停</b>")
    assert "Sender may be forged" in (await lead.get(conversation_url)).text


@on_sqlite_only
async def test_a_sender_with_only_ignored_mail_can_be_erased(console, lead):
    await console.insert_unmatched_mail("休假中", sender="wu@example.org", auto_submitted="auto-replied")
    customer_url = re.search(r'href="(/customers/wu[^"]+)"', (await lead.get("/ignored")).text)[1]
    assert f"{customer_url}/erase" in (await lead.get(customer_url)).text
    await post_form(lead, f"{customer_url}/erase")
    assert await console.list_rows(MailRow, MailRow.customer == "wu@example.org") == []


async def test_reply_to_a_no_reply_address_is_rejected(console):
    await console.start()
    agent = await console.open_user_client("lin", "agent")
    mail_id = await console.insert_unmatched_mail(QUESTION, sender="no-reply@example.org")
    response = await post_form(agent, f"/conversations/{mail_id}/answer", revision=1, text="您好")
    assert "nobody reads" in response.text
