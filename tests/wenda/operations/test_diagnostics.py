import json

import pytest

from tests.support.dovecot import PASSWORD, USER, run_dovecot
from tests.support.markers import on_sqlite_only
from tests.support.smtp import SUPPORT_ADDRESS, find_free_port

pytestmark = on_sqlite_only


@pytest.fixture(scope="module")
def imap_url():
    with run_dovecot() as server:
        yield f"imap://{USER}@127.0.0.1:{server.port}"


@pytest.fixture
async def run_doctor(mail_harness, run_command, imap_url):
    """Runs `wenda doctor`, and returns its exit status and the remedy for each failed check."""
    await mail_harness.import_sample_faq()

    async def run(**overrides):
        process = await run_command(
            "doctor", "--json", address=SUPPORT_ADDRESS, imap_url=imap_url, **overrides
        )
        results = map(json.loads, process.stdout.splitlines())
        return process.returncode, {
            result["check"]: result["remedy"] for result in results if not result["is_well"]
        }

    return run


async def test_every_check_passes_on_a_working_installation(mail_harness, run_doctor, broker):
    async with mail_harness.relay.listen():
        assert await run_doctor(relay_url=mail_harness.relay.url, imap_password=PASSWORD, **broker) == (0, {})


async def test_each_failed_check_has_a_remedy(run_doctor):
    unreachable_url = f"amqp://127.0.0.1:{find_free_port()}"
    exit_code, remedies = await run_doctor(relay_ulr="x", amqp_url=unreachable_url, imap_password="wrong")
    assert exit_code == 1
    assert set(remedies) == {"settings", "broker", "relay", "mailbox"}
    assert "WENDA_RELAY_URL" in remedies["settings"]
    assert "password" in remedies["mailbox"]
