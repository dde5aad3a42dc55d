"""Mocks that check a post as each tool's documentation describes, and refuse it in that tool's way."""

import hmac
from base64 import b64encode
from contextlib import asynccontextmanager
from socket import create_server

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.routing import Route

from wenda_runtime.process.asgi_server import serve_asgi
from wenda_runtime.webhooks import WebhookError, post_webhook

PAYLOAD = {"text": "Wenda: 等待 <!channel>", "customer": "lin@example.org"}
SECRET = "SEC0123"


def compute_signature(key, message):
    return b64encode(hmac.new(key.encode(), message.encode(), "sha256").digest()).decode()


def respond_as_feishu(body, query):
    if body.get("msg_type") != "text":
        return JSONResponse({"code": 19002, "msg": "params error, msg_type need"})
    if body.get("sign") != compute_signature(f"{body.get('timestamp')}\n{SECRET}", ""):
        return JSONResponse({"code": 19021, "msg": "sign match fail"})
    return JSONResponse({"code": 0, "msg": "success", "data": {}})


def respond_as_dingtalk(body, query):
    is_signed = query.get("sign") == compute_signature(SECRET, f"{query.get('timestamp')}\n{SECRET}")
    if not (is_signed and query["access_token"] == "token" and len(query["timestamp"]) == 13):
        return JSONResponse({"errcode": 310000, "errmsg": "sign not match"})
    return respond_as_wecom(body, {"key": "token"})


def respond_as_wecom(body, query):
    if query["key"] != "token":
        return JSONResponse({"errcode": 93000, "errmsg": "invalid webhook url"})
    if body.get("msgtype") != "text" or len(body["text"]["content"].encode()) > 2048:
        return JSONResponse({"errcode": 40008, "errmsg": "invalid message type"})
    return JSONResponse({"errcode": 0, "errmsg": "ok"})


RESPONDERS = {
    "/open-apis/bot/v2/hook/token": respond_as_feishu,
    "/robot/send": respond_as_dingtalk,
    "/cgi-bin/webhook/send": respond_as_wecom,
    "/services/T01/B02/token": lambda *_: PlainTextResponse("ok"),
    "/services/T01/B02/archived": lambda *_: PlainTextResponse("channel_is_archived", 410),
    "/webhookb2/token": lambda *_: PlainTextResponse("1"),
    "/webhookb2/throttled": lambda *_: PlainTextResponse("Microsoft Teams endpoint returned HTTP error 429"),
    "/workflows/1/triggers/manual/paths/invoke": lambda *_: PlainTextResponse("", 202),
    "/pager": lambda *_: JSONResponse({"code": 200}),
}


@asynccontextmanager
async def serve_tools():
    """Yield the mocks' base URL, and the list of the bodies that they receive."""
    bodies = []

    async def respond(request):
        bodies.append(await request.json())
        return RESPONDERS[request.url.path](bodies[-1], request.query_params)

    with create_server(("127.0.0.1", 0)) as listener:
        async with serve_asgi(Starlette(routes=[Route("/{path:path}", respond, methods=["POST"])]), listener):
            yield f"http://127.0.0.1:{listener.getsockname()[1]}", bodies


def get_card_text(body):
    [attachment] = body["attachments"]
    assert (body["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    assert attachment["contentUrl"] is None
    assert attachment["content"].keys() == {"$schema", "type", "version", "body"}
    return attachment["content"]["body"][0]["inlines"][0]["text"]


async def test_each_tool_accepts_its_message():
    paths = [
        f"/open-apis/bot/v2/hook/token#secret={SECRET}",
        f"/robot/send?access_token=token#secret={SECRET}",
        "/cgi-bin/webhook/send?key=token",
        "/services/T01/B02/token",
        "/webhookb2/token",
        "/workflows/1/triggers/manual/paths/invoke?sig=token",
        "/pager",
    ]
    async with serve_tools() as (url, bodies):
        for path in paths:
            await post_webhook(url + path, PAYLOAD)
    feishu, dingtalk, wecom, slack, connector, workflow, pager = bodies
    texts = {feishu["content"]["text"], dingtalk["text"]["content"], wecom["text"]["content"]}
    assert texts == {get_card_text(connector), get_card_text(workflow)} == {PAYLOAD["text"]}
    assert slack["text"] == "Wenda: 等待 &lt;!channel&gt;"
    assert pager == PAYLOAD
    assert workflow.items() >= PAYLOAD.items()
    assert PAYLOAD["customer"] not in str(bodies[:5])


async def test_long_text_is_cut_between_characters():
    async with serve_tools() as (url, bodies):
        await post_webhook(f"{url}/cgi-bin/webhook/send?key=token", PAYLOAD, chat_text="問" * 1000)
    assert bodies[0]["text"]["content"] == "問" * 682


async def test_refusal_is_an_error_with_the_tools_reason():
    expected_errors = {
        "/open-apis/bot/v2/hook/token": "error 19021: sign match fail",
        "/robot/send?access_token=token#secret=wrong": "error 310000: sign not match",
        "/cgi-bin/webhook/send?key=wrong": "error 93000: invalid webhook url",
        "/services/T01/B02/archived": "HTTP 410 channel_is_archived",
        "/webhookb2/throttled": "Microsoft Teams endpoint returned HTTP error 429",
    }
    async with serve_tools() as (url, _):
        for path, expected_error in expected_errors.items():
            with pytest.raises(WebhookError, match=f"^{expected_error}$"):
                await post_webhook(url + path, PAYLOAD)
