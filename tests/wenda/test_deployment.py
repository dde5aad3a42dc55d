"""The files in `deploy/` and the Compose file agree with the product."""

import re
from pathlib import Path

from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from wenda.settings import Settings

ROOT = Path(__file__).parents[2]


async def test_compose_trusts_a_proxy_that_connects_through_dockers_gateway():
    compose_text = (ROOT / "docker-compose.yml").read_text()
    settings = Settings(console_proxies=re.search(r"WENDA_CONSOLE_PROXIES:-(.*)\}", compose_text)[1])
    schemes = []

    async def record_scheme(scope, _receive, _send):
        schemes.append(scope["scheme"])

    middleware = ProxyHeadersMiddleware(record_scheme, list(settings.console_proxies))
    for address in ("172.18.0.1", "192.168.65.1", "203.0.113.9"):
        headers = [(b"x-forwarded-proto", b"https")]
        await middleware(
            {"type": "http", "scheme": "http", "client": (address, 1), "headers": headers}, None, None
        )
    assert schemes == ["https", "https", "http"]


def test_postfix_example_leaves_the_domain_and_its_other_recipients_as_they_are():
    names = set(re.findall(r"^(\w+) =", (ROOT / "deploy" / "postfix-main.cf").read_text(), re.MULTILINE))
    assert {"transport_maps", "virtual_alias_maps"} <= names
    assert [name for name in names if re.search("domains|destination|(mailbox|recipient)_maps", name)] == []
