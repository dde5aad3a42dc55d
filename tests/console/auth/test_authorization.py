import re

from tests.console.harness import fetch_csrf_token, is_access_denied, post_form
from tests.support.markers import on_sqlite_only
from wenda_console.app import ROUTERS

pytestmark = on_sqlite_only

USERS = {"agent", "lead", "teacher", "other teacher", "operator"}
TOKENS = {"token", "other token"}
# The first pattern that matches decides. "other teacher" and "other token" have no grant for the bank.
AUTHORIZED_CLIENTS = {
    r"/(healthz|login|language|setup/.*|rate/.*)": {"anonymous", *USERS, *TOKENS},
    r"/(|account.*|logout)": USERS,
    r"/customers/.*/(export|erase)|/(faq.*|reports|mailbox.*)": {"lead"},
    r"/(inbox|ignored|conversations|customers|mails|sent-files).*": {"agent", "lead"},
    r"/banks/\{bank.*": {"teacher"},
    r"/(banks|import.*)": {"teacher", "other teacher"},
    r"/(operations|users|tokens).*": {"operator"},
    r"/api/(docs|openapi.json)": USERS | TOKENS,
    r"/api/banks/\{bank.*": {"token"},
    r"/api/.*": TOKENS,
}
ROUTES = [(method, route.path) for router in ROUTERS for route in router.routes for method in route.methods]


def build_sample_url(path):
    return re.sub(r"\{.*?\}", "1", path.replace("{bank:name}", "maths"))


async def open_clients(console):
    return {role: await console.open_user_client(role, role) for role in ("agent", "lead", "operator")} | {
        "teacher": await console.open_user_client("teacher", "teacher", banks=["maths"]),
        "other teacher": await console.open_user_client("other teacher", "teacher"),
        "token": await fetch_csrf_token(await console.open_api_client()),
        "other token": await fetch_csrf_token(await console.open_api_client("other", banks=())),
        "anonymous": await fetch_csrf_token(await console.open_client()),
    }


async def test_every_route_authorizes_exactly_the_expected_clients(console):
    await console.start()
    clients = await open_clients(console)
    for method, path in (route for route in ROUTES if route[1] != "/logout"):
        url, authorized = build_sample_url(path), set()
        for name, client in clients.items():
            response = await (post_form(client, url) if method == "POST" else client.request(method, url))
            assert response.status_code != 500, (method, path, name)
            if not is_access_denied(response):
                authorized.add(name)
        expected = next(names for pattern, names in AUTHORIZED_CLIENTS.items() if re.fullmatch(pattern, path))
        assert authorized == expected, (method, path)


async def test_logout_ends_the_session(console):
    await console.start()
    for client in (await open_clients(console)).values():
        await post_form(client, "/logout")
        assert is_access_denied(await client.get("/account"))


async def test_every_form_rejects_a_wrong_csrf_token_and_another_origin(console):
    await console.start()
    admin = await console.open_user_client("admin", "lead", "teacher", "operator", banks=["maths"])
    paths = [path for method, path in ROUTES if method == "POST" and not re.match("/(api|rate)/", path)]
    assert len(paths) > 40
    for url in map(build_sample_url, paths):
        assert (await admin.post(url, data={"csrf": "錯"})).status_code == 403, url
        headers = {"Sec-Fetch-Site": "same-site"}
        assert (await admin.post(url, data={"csrf": admin.csrf}, headers=headers)).status_code == 403, url
