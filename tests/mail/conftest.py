import pytest

from tests.support.mail_harness import MailHarness


@pytest.fixture
def mail_harness(settings, database):
    return MailHarness(settings, database)
