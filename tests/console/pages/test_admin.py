import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.console.harness import get_button, get_link
from tests.support.services import wait_until
from wenda_console.auth.users import create_setup_secret
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.leases import list_running_services
from wenda_runtime.db.schema import OutboxRow, ParkedEventRow

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def console(module_console):
    await module_console.start()
    return module_console


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def page(console):
    """The page of the first user, who has registered through the setup link."""
    first_page = await console.open_page()
    await first_page.goto(f"/setup/{await console.run_in_transaction(create_setup_secret)}")
    await first_page.get_by_label("Name").fill("admin")
    await first_page.get_by_label("Password").fill("a long password")
    await first_page.keyboard.press("Enter")
    await first_page.wait_for_url("**/inbox")
    return first_page


async def test_health_page_shows_which_services_are_running(console, page):
    await wait_until(lambda: console.run_in_transaction(list_running_services))
    await get_link(page, "Health").click()
    await expect(page.locator(".services .badge")).to_have_text(["Stopped"] * 3 + ["Running"])


async def test_parked_event_is_replayed_and_its_data_is_not_shown(console, page):
    event = ParkedEventRow(
        type="exam.requested",
        event_id="1",
        correlation_id="1",
        body=b'{"title": "private"}',
        queue="assembly.requests",
        error="MemoryError: no room",
        parked_at=get_current_time(),
    )
    async with console.database.write() as uow:
        uow.add(event)
    await get_link(page, "Health").click()
    await expect(page.get_by_text("MemoryError: no room")).to_be_visible()
    assert "private" not in await page.content()
    await get_button(page, "Replay").click()
    await expect(page.get_by_text("Nothing is parked")).to_be_visible()
    await expect(page.locator("dt:text('assembly.requests') + dd")).to_have_text("1")
    assert [row.queue for row in await console.list_rows(OutboxRow)] == ["assembly.requests"]


async def test_token_works_until_it_is_revoked(console, page):
    await get_link(page, "API tokens").click()
    await page.get_by_label("Name").fill("moodle")
    await page.get_by_label("maths").check()
    await get_button(page, "Create").click()
    token = await page.locator(".secret").inner_text()
    lms = await console.open_client(headers={"Authorization": f"Bearer {token}"})
    assert [bank["name"] for bank in (await lms.get("/api/banks")).json()] == ["maths"]
    await get_link(page, "Done").click()
    await page.locator("summary").click()
    await get_button(page, "Revoke").click()
    await expect(page.get_by_text("No tokens yet")).to_be_visible()
    assert (await lms.get("/api/banks")).status_code == 401


async def test_new_teacher_logs_in_on_a_phone_and_changes_the_language(console, page):
    await get_link(page, "Users").click()
    await page.get_by_label("Name").fill("林老師")
    await page.locator("#new").get_by_label("Teacher").check()
    await get_button(page, "Create").click()
    password = await page.locator(".secret").inner_text()
    phone = await console.open_page(locale="zh-CN", viewport={"width": 390, "height": 800})
    await phone.goto("/banks")
    await phone.get_by_label("名称").fill("林老師")
    await phone.get_by_label("密码").fill(password)
    await get_button(phone, "登录").click()
    await get_button(phone, "菜单").click()
    await expect(phone.locator("#navigation a")).to_have_text(["题库", "导入试题", "我的账号"])
    await get_link(phone, "我的账号").click()
    await get_button(phone, "繁體中文").click()
    await expect(get_button(phone, "登出")).to_be_visible()


async def test_health_page_claims_nothing_while_wenda_does_not_respond(console, page):
    await page.clock.install()
    await page.goto("/operations")
    await page.route("**/operations*", lambda route: route.abort("connectionrefused"))
    await page.clock.run_for("00:16")
    await expect(page.locator("#health")).to_contain_text("Wenda is not responding")
    await expect(page.get_by_text("Running")).to_have_count(0)
    await page.unroute_all()
    await page.clock.run_for("00:16")
    await expect(page.get_by_text("Running")).to_have_count(1)
