import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.console.harness import (
    build_upload,
    download_file,
    fetch_hidden_field,
    get_button,
    get_link,
    post_form,
)
from tests.support.smtp import get_body_text
from wenda_mail.api import load_entries

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def console(module_console):
    await module_console.start("mail")
    return module_console


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def lead_page(console):
    return await console.open_page("lin", "lead")


@pytest_asyncio.fixture(loop_scope="module")
async def page(lead_page):
    await lead_page.goto("/faq")
    return lead_page


async def test_imported_entry_is_edited(page):
    await get_link(page, "Import").click()
    table = "id,question,answer\nparking,有停車位嗎？,地下室有停車場。\n"
    await page.locator("[type=file]").set_input_files(build_upload("faq.csv", table.encode("gbk")))
    await get_button(page, "Import the file").click()
    await expect(page.get_by_role("status")).to_contain_text("1 new")
    await page.get_by_role("link", name="有停車位嗎").click()
    await page.get_by_label("Phrasings").fill("有停車位嗎？\n機車可以停哪裡？")
    await get_button(page, "Save").click()
    await expect(page.get_by_role("link", name="有停車位嗎")).to_contain_text("Phrasings: 2")


async def preview_file(page, name, text):
    await page.goto("/faq/import")
    await page.locator("[type=file]").set_input_files(build_upload(name, text.encode()))
    await expect(page.locator("#preview")).to_contain_text("Nothing is stored yet.")


async def test_imported_last_day_is_shown_as_entered(page):
    await preview_file(
        page, "sale.csv", "問題,答案,僅供客服使用,最後有效日\n週年慶優惠？,八折。,是,2030/10/31\n"
    )
    await get_button(page, "Import the file").click()
    row = page.get_by_role("link", name="週年慶優惠")
    await expect(row).to_contain_text("Until 2030-10-31")
    await expect(row).to_contain_text("For agents only")
    await row.click()
    await expect(page.get_by_label("Last day")).to_have_value("2030-10-31")


async def test_reused_id_needs_a_choice_and_the_import_can_be_undone(page):
    await preview_file(page, "first.csv", "id,question,answer\n7,門市幾點開門？,上午十點。\n")
    await get_button(page, "Import the file").click()
    await expect(page.get_by_role("status")).to_contain_text("1 new")
    await preview_file(page, "second.csv", "id,question,answer\n7,寵物能進場？,導盲犬可以。\n")
    await expect(page.get_by_role("group")).to_contain_text("門市幾點開門？")
    await page.get_by_label("Keep both").check()
    await get_button(page, "Import the file").click()
    await expect(page.get_by_role("link", name="寵物能進場")).to_be_visible()

    await get_link(page, "Import").click()
    await page.get_by_role("listitem").filter(has_text="second.csv").get_by_role("button").click()
    await expect(page.get_by_role("status")).to_contain_text("1 removed")
    await page.goto("/faq")
    await expect(page.get_by_role("link", name="門市幾點開門")).to_be_visible()
    await expect(page.get_by_role("link", name="寵物能進場")).to_have_count(0)


async def test_faq_is_exported_as_a_workbook(page):
    assert (await download_file(page, get_link(page, "Export"))).startswith(b"PK")


async def test_synonyms_are_split_at_a_full_width_comma(page):
    await get_link(page, "Lexicon").click()
    await page.get_by_label("Synonyms").fill("機車，摩托車")
    await get_button(page, "Save").click()
    await expect(page.get_by_label("Synonyms")).to_have_value("機車, 摩托車")


async def test_template_with_an_unknown_variable_is_rejected(page):
    await get_link(page, "Templates").click()
    await page.locator("textarea").fill("{{ anser }}")
    await get_button(page, "Save").click()
    await expect(page.get_by_role("alert")).to_contain_text("anser")


async def test_saved_template_is_used_for_the_next_reply(console, page):
    await get_link(page, "Templates").click()
    await page.locator("textarea").fill("同學好：{{ answer }}")
    await get_button(page, "Save").click()
    await expect(get_button(page, "Restore the original")).to_be_visible()
    await console.send_mail("忘記密碼怎麼辦？", subject="")
    assert get_body_text((await console.relay.wait_for_messages(1))[0]).startswith("同學好：")


async def test_question_is_matched_by_the_mail_service(page):
    await get_link(page, "Try a question").click()
    await page.get_by_label("Write as a customer would").fill("如何申請退費？")
    await expect(page.get_by_text("Wenda would answer")).to_be_visible()


async def test_suggested_entry_learns_its_questions_until_they_are_undone(console, page):
    for sender in ("a@example.org", "b@example.org"):
        await console.send_mail("你們有在徵助教嗎？", subject="", sender=sender)
    await get_link(page, "Suggested").click()
    await expect(page.get_by_text("Mails: 2")).to_be_visible()
    await page.get_by_text("Write a new entry").click()
    await page.locator("[name=answer]").fill("請寄履歷給我們。")
    await get_button(page, "Approve the entry").click()
    await expect(page.get_by_text("Nothing here yet")).to_be_visible()
    await get_link(page, "Learnt").click()
    await expect(get_button(page, "Undo")).to_have_count(2)
    await get_button(page, "Undo").first.click()
    await expect(get_button(page, "Undo")).to_have_count(1)


async def test_stale_form_neither_overwrites_nor_restores_an_entry(console):
    lead, url = await console.open_user_client("wu", "lead"), "/faq/entries/library"
    await post_form(lead, "/faq/new", id="library", phrasings="有圖書館嗎", answer="original")
    form = {"fingerprint": await fetch_hidden_field(lead, url, "fingerprint"), "phrasings": "有圖書館嗎"}
    assert (await post_form(lead, url, **form, answer="first")).status_code == 303
    assert "Someone else" in (await post_form(lead, url, **form, answer="second")).text
    entries = await console.run_in_transaction(load_entries)
    assert [entry.answer for entry in entries if entry.id == "library"] == ["first"]
    await post_form(lead, f"{url}/delete")
    response = await post_form(lead, url, **form, answer="third")
    assert response.status_code == 404
    assert "FAQ entry &#39;library&#39;: not found" in response.text


async def test_import_button_keeps_its_background_on_hover(page):
    await preview_file(page, "hours.csv", "問題,答案\n幾點開？,九點。\n")
    button = get_button(page, "Import the file")
    await page.mouse.move(0, 0)
    expected_color = await button.evaluate("element => getComputedStyle(element).backgroundColor")
    await button.hover()
    await expect(button).to_have_css("background-color", expected_color)
