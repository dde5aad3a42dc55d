import pytest
import pytest_asyncio

from tests.console.harness import extract_error_message, post_form
from wenda_bank.item import Item
from wenda_bank.repository import store_items
from wenda_console.auth.bank_access import claim_bank_name, find_bank_owner

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def console(module_console):
    await module_console.start(samples=False)
    return module_console


async def create_bank(console, bank):
    await console.run_in_transaction(store_items, bank, [Item(id="q1")])


async def test_owner_keeps_access_until_they_transfer_the_bank(console):
    owner = await console.open_user_client("lin", "teacher")
    colleague = await console.open_user_client("wu", "teacher")
    operator = await console.open_user_client("admin", "operator")
    await console.run_in_transaction(claim_bank_name, "user:lin", "own")
    await create_bank(console, "own")
    await post_form(owner, "/banks/own/sharing", name="wu", shared="true")
    for client, url, fields in [
        (colleague, "/banks/own/sharing", {"name": "lin"}),
        (colleague, "/banks/own/sharing/owner", {"name": "wu"}),
        (owner, "/banks/own/sharing", {"name": "lin"}),
        (operator, "/users/lin", {"roles": "teacher"}),
    ]:
        response = await post_form(client, url, **fields)
        assert (response.status_code, "lin" in extract_error_message(response)) == (409, True)
    assert "Stop sharing" not in (await colleague.get("/banks/own/sharing")).text

    await post_form(owner, "/banks/own/sharing/owner", name="wu")
    await post_form(colleague, "/banks/own/sharing", name="lin")
    assert (await owner.get("/banks/own")).status_code == 404


async def test_only_user_of_a_bank_stays_its_owner_after_sharing_it(console):
    await create_bank(console, "granted")
    teacher = await console.open_user_client("chen", "teacher", banks=["granted"])
    await console.create_user_session("li", "teacher")
    await post_form(teacher, "/banks/granted/sharing", name="li", shared="true")
    assert await console.run_in_transaction(find_bank_owner, "granted") == "chen"


async def test_teachers_of_a_bank_without_an_owner_cannot_lock_each_other_out(console):
    await create_bank(console, "common")
    teacher = await console.open_user_client("wang", "teacher", banks=["common"])
    operator = await console.open_user_client("head", "teacher", "operator", banks=["common"])
    assert (await post_form(teacher, "/banks/common/sharing", name="head")).status_code == 409
    assert (await post_form(teacher, "/banks/common/sharing/owner", name="wang")).status_code == 409
    await post_form(operator, "/banks/common/sharing/owner", name="wang")
    assert await console.run_in_transaction(find_bank_owner, "common") == "wang"
