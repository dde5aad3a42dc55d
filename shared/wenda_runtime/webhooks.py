"""Posts a notification to a webhook: as a chat message if the URL is a chat tool's, or else as plain JSON.

Feishu, DingTalk and WeCom report a refusal inside an HTTP 200. Apprise checks only the status, so it is not
used. A tool is recognized by its URL's path, which is the same for its regional and private deployments.
"""

import hmac
import html
import re
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import httpx

from wenda_runtime.clock import get_current_time

TIMEOUT_SECONDS = 15
MAX_TEXT_BYTES = 2048  # WeCom's limit, the lowest.
MAX_ERROR_CHARACTERS = 200

_FEISHU_PATH = re.compile("/open-apis/bot/v2/hook/")
_DINGTALK_PATH = re.compile("/robot/send$")
_WECOM_PATH = re.compile("/cgi-bin/webhook/send$")
_SLACK_PATH = re.compile(r"^/services/T\w+/B\w+/")
_TEAMS_CONNECTOR_PATH = re.compile("^/webhookb2/")
_TEAMS_WORKFLOW_PATH = re.compile(r"/workflows/[^/]+/triggers/manual/paths/invoke")
_CARD_SCHEMA = "http://adaptivecards.io/schemas/adaptive-card.json"
_CARD_CONTENT_TYPE = "application/vnd.microsoft.card.adaptive"


class WebhookError(Exception):
    """A post failed. It replaces the HTTP client's error, whose text contains the secret URL."""


async def post_webhook(url: str, payload: Mapping[str, Any], *, chat_text: str | None = None) -> None:
    """Post `payload`, or to a chat tool `chat_text`, which defaults to the payload's `text`.

    A URL that ends in `#secret=...` gives the signing secret of a Feishu or DingTalk bot. Raises
    `WebhookError` unless the receiver accepts the post.
    """
    text = (chat_text or payload["text"]).encode()[:MAX_TEXT_BYTES].decode(errors="ignore")
    base_url, _, secret = url.partition("#secret=")
    target_url, body = _build_request(httpx.URL(base_url), unquote(secret), text, payload)
    try:
        async with httpx.AsyncClient(timeout=TIMEOUT_SECONDS) as client:
            response = await client.post(target_url, json=body)
    except httpx.HTTPError as error:
        raise WebhookError(type(error).__name__) from None
    if refusal := _find_refusal(target_url.path, response):
        raise WebhookError(" ".join(refusal.split())[:MAX_ERROR_CHARACTERS])


def _build_request(
    url: httpx.URL, secret: str, text: str, payload: Mapping[str, Any]
) -> tuple[httpx.URL, Mapping[str, Any]]:
    """Return the URL and the JSON body that the receiver at `url` expects."""
    epoch_seconds = get_current_time().timestamp()
    if _FEISHU_PATH.search(url.path):
        timestamp = str(int(epoch_seconds))
        signature = {"timestamp": timestamp, "sign": _sign(f"{timestamp}\n{secret}", "")} if secret else {}
        return url, {"msg_type": "text", "content": {"text": text}, **signature}
    if _DINGTALK_PATH.search(url.path) or _WECOM_PATH.search(url.path):
        timestamp = str(int(1000 * epoch_seconds))
        signature = (
            {"timestamp": timestamp, "sign": _sign(secret, f"{timestamp}\n{secret}")} if secret else {}
        )
        return url.copy_merge_params(signature), {"msgtype": "text", "text": {"content": text}}
    if _SLACK_PATH.search(url.path):
        return url, {"text": html.escape(text, quote=False), "mrkdwn": False}
    if _TEAMS_CONNECTOR_PATH.search(url.path):
        return url, _build_teams_message(text)
    if _TEAMS_WORKFLOW_PATH.search(url.path):  # Any other Power Automate flow has such a URL too.
        return url, {**payload, **_build_teams_message(text)}
    return url, payload


def _sign(key: str, message: str) -> str:
    return b64encode(hmac.digest(key.encode(), message.encode(), "sha256")).decode()


def _build_teams_message(text: str) -> dict[str, Any]:
    """Return an Adaptive Card. A `TextRun`, unlike a `TextBlock`, is not rendered as Markdown."""
    block = {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]}
    card = {"$schema": _CARD_SCHEMA, "type": "AdaptiveCard", "version": "1.2", "body": [block]}
    attachment = {"contentType": _CARD_CONTENT_TYPE, "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}


def _find_refusal(path: str, response: httpx.Response) -> str | None:
    """Return the receiver's reason for refusing a post, or `None` if it accepted it."""
    document: Any = None
    with suppress(ValueError):
        document = response.json()
    match document:
        # DingTalk and WeCom, also behind a proxy with another path.
        case {"errcode": int(code), **fields} if code:
            return f"error {code}: {fields.get('errmsg', '')}"
        case {"code": int(code), **fields} if code and _FEISHU_PATH.search(path):
            return f"error {code}: {fields.get('msg', '')}"
    if not response.is_success:
        # Slack's body is an error code. Another receiver's might repeat the secret URL.
        return f"HTTP {response.status_code} {response.text if _SLACK_PATH.search(path) else ''}"
    # A connector reports throttling and other failures as text, in place of "1".
    is_connector_error = _TEAMS_CONNECTOR_PATH.search(path) and response.text not in ("", "1")
    return response.text if is_connector_error else None
