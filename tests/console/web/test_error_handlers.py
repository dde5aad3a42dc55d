"""The status of an error follows its type, and its text follows the user's language."""

import re

import pytest
import pytest_asyncio

from tests.console.harness import (
    CHINESE_SCRIPTS,
    ITEMS_CSV,
    extract_error_message,
    extract_text,
    find_english_words,
    post_form,
)

pytestmark = pytest.mark.asyncio(loop_scope="module")

INVALID_ITEMS = {"file": ("題庫.csv", f"{ITEMS_CSV}三,？,甲|乙,Z,\n")}
AMBIGUOUS_DIFFICULTY = {"file": ("題庫.csv", "題目,答案,難度\n一加一是多少？,2,0.8\n")}
INVALID_SCORES = {"file": ("成績.csv", "candidate,q01,q02\n甲,5,0\n乙,0,5\n丙,9,0\n")}
BLUEPRINT = {"title": "小考", "rows": "type", "columns": "level", 'cell:["type","level","single","easy"]': 1}
MAILBOX = {
    "address": "help@example.com",
    "send_to": "lin@example.com",
    "password": "password",
    "imap_host": "127.0.0.1",
    "imap_port": 993,
    "smtp_host": "127.0.0.1",
    "smtp_port": 465,
}
# The URL, the form to post (or `None` for a GET), and the expected status.
FAILING_REQUESTS = [
    ("/無此頁", None, 404),
    ("/logout", None, 405),
    ("/conversations/1", None, 404),
    ("/conversations/1/reopen", {}, 404),
    ("/conversations/1/assign", {"assignee": "無此人"}, 404),
    ("/inbox?page=0", None, 422),
    ("/inbox?q=%00", None, 422),
    ("/faq/entries/無", None, 404),
    ("/faq/entries/無/delete", {}, 404),
    ("/faq/entries/password", {"fingerprint": "0"}, 409),
    ("/faq/new", {"last_day": "明天"}, 422),
    ("/faq/import", {"files": {"file": ("問答.csv", "問題,答案\n沒有答案,\n")}}, 422),
    ("/faq/try", {"question": "退費"}, 503),
    ("/mailbox", MAILBOX | {"imap_port": 0}, 422),
    ("/mailbox", MAILBOX | {"send_to": "不是地址"}, 422),
    ("/mailbox", MAILBOX | {"password": ""}, 422),
    ("/banks/無", None, 404),
    ("/banks/maths/items/無", None, 404),
    ("/banks/maths/items/q01/edit", {"fingerprint": "0"}, 409),
    ("/banks/maths/items/q01/edit", {"fingerprint": "0", "points": -1}, 422),
    ("/banks/maths/exams/無", None, 404),
    ("/banks/maths/sittings/無", None, 404),
    ("/banks/maths/sittings/無/close", {}, 404),
    ("/banks/maths/blueprint/preview", BLUEPRINT | {"forms": 99, "min_p": "難"}, 422),
    ("/banks/maths/blueprint/preview", BLUEPRINT, 503),
    ("/import", {"name": "新題庫", "files": INVALID_ITEMS}, 422),
    ("/import", {"name": "新題庫", "files": {"file": ("題庫.docx", b"PK")}}, 422),
    ("/banks/maths/sittings", {"exam_id": "期中", "confirmed": "true", "files": INVALID_SCORES}, 422),
    ("/users", {"name": "en", "roles": "agent"}, 409),
]
# Names of files, formats and protocols, and the users' own ids, are the same in every language.
UNTRANSLATED = (
    ".csv",
    ".docx",
    "HTTP",
    "NUL",
    "IMAP",
    "OAuth",
    "Word",
    "zip",
    "maths",
    "support@example.com",
)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def clients(module_console):
    """For each language, a user with every role. Only the console is running."""
    await module_console.start()
    return {
        language: await module_console.open_user_client(
            language, "lead", "teacher", "operator", banks=["maths"], language=language
        )
        for language in ("en", *CHINESE_SCRIPTS)
    }


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def api_client(module_console, clients):
    client = await module_console.open_api_client()
    client.headers["Accept-Language"] = "zh-TW"
    return client


@pytest.mark.parametrize(("url", "form", "expected_status"), FAILING_REQUESTS)
async def test_error_has_the_status_of_its_type_and_a_message_in_each_script(
    clients, url, form, expected_status
):
    for language in CHINESE_SCRIPTS:
        client = clients[language]
        response = await (client.get(url) if form is None else post_form(client, url, **form))
        message = extract_error_message(response)
        assert response.status_code == expected_status, message
        assert message
        assert find_english_words(message, (*UNTRANSLATED, "「en」", "“en”")) == [], message


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("en", "Parallel forms: Input should be less than or equal to 10"),
        ("zh-Hant", "複本份數：不能大於 10"),
        ("zh-Hans", "平行卷份数：不能大于 10"),
    ],
)
async def test_validation_error_names_the_field_by_its_label(clients, language, expected):
    response = await post_form(clients[language], "/banks/maths/blueprint/save", **BLUEPRINT, forms=99)
    assert extract_error_message(response) == expected


@pytest.mark.parametrize(("language", "location"), [("zh-Hant", "第 4 列"), ("zh-Hans", "第 4 行")])
async def test_import_preview_lists_problems_in_the_users_script(clients, language, location):
    response = await post_form(clients[language], "/import", INVALID_ITEMS, name="新題庫", dry_run="true")
    html = (await clients[language].get(response.headers["location"], params={"show": "attention"})).text
    problems = extract_text("".join(re.findall(r'<header class="row">.*?</p>', html, re.DOTALL)))
    assert f" 題庫.csv，{location}" in problems
    assert find_english_words(problems, [".csv"]) == []


@pytest.mark.parametrize(("language", "location"), [("zh-Hant", "第 4 列"), ("zh-Hans", "第 4 行")])
async def test_results_preview_lists_problems_in_the_users_script(clients, language, location):
    response = await post_form(clients[language], "/banks/maths/sittings", INVALID_SCORES, exam_id="期中")
    problems = extract_text(response.text.partition("<table")[0])
    assert f" 成績.csv，{location}" in problems
    assert find_english_words(problems, [".csv"]) == []


@pytest.mark.parametrize(
    ("language", "field_label"),
    [("en", "a difficulty near 1 means"), ("zh-Hant", "難度接近 1"), ("zh-Hans", "难度接近 1")],
)
async def test_advice_names_the_form_field_and_no_command_option(clients, language, field_label):
    response = await post_form(
        clients[language], "/import", AMBIGUOUS_DIFFICULTY, name="新題庫", dry_run="true"
    )
    text = extract_text(response.text)
    assert field_label in text
    assert "--" not in text


async def test_api_error_is_english_and_has_a_code_with_parameters(api_client):
    response = await api_client.get("/api/requests/unknown")
    assert response.status_code == 404
    assert response.json() == {
        "error": "request 'unknown': not found for this token",
        "code": "console.request_not_found",
        "parameters": {"request_id": "unknown"},
    }


async def test_api_validation_error_names_the_parameter(api_client):
    response = await api_client.get("/api/banks/maths/items", params={"limit": 0})
    assert response.status_code == 422
    assert response.json()["error"] == "limit: Input should be greater than or equal to 1"


async def test_api_error_names_an_upload_without_its_directory(api_client):
    response = await api_client.post("/api/banks/maths/items", files=INVALID_ITEMS)
    assert response.json()["error"].startswith("題庫.csv, row 4: ")
    assert "wenda-upload" not in response.text


@pytest.mark.parametrize("path", ["items/x", "pictures/x", "exams/x", "exams/x/export", "sittings/x", "x"])
async def test_api_returns_404_for_an_unknown_object(api_client, path):
    response = await api_client.get(f"/api/banks/maths/{path}")
    assert (response.status_code, set(response.json())) == (404, {"error", "code", "parameters"})


async def test_api_asks_for_a_bearer_token(module_console, clients):
    response = await (await module_console.open_client()).get("/api/banks")
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert response.json()["code"] == "console.token_required"
