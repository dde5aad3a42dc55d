import pytest
import pytest_asyncio

from tests.console.harness import fetch_csrf_token, post_form

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def console(module_console):
    await module_console.start(samples=False, max_upload_mib=1)
    return module_console


async def test_upload_over_the_limit_is_rejected(console):
    teacher = await console.open_user_client("lin", "teacher")
    response = await post_form(teacher, "/import", {"file": ("a.csv", b"x" * 2**20)}, name="a")
    assert response.status_code == 413
    assert "larger than 1 MiB" in response.text


async def test_chunked_anonymous_body_over_the_limit_is_rejected(console):
    async def generate_chunks():
        yield b"name=" + b"x" * 2**15

    client = await console.open_client()
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert (await client.post("/login", content=generate_chunks(), headers=headers)).status_code == 413


async def test_nul_character_in_a_form_is_rejected(console):
    client = await fetch_csrf_token(await console.open_client())
    response = await post_form(client, "/login", name="a\0")
    assert response.status_code == 422
    assert "NUL" in response.text


async def test_pages_have_a_strict_content_security_policy(console):
    teacher = await console.open_user_client("wu", "teacher")
    policy = (await teacher.get("/banks")).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
