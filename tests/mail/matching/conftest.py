import pytest

from tests.support.smtp import SAMPLES_DIRECTORY
from wenda_mail.learning.trainer import train_matcher_from_file


@pytest.fixture(scope="session")
def matcher():
    """A matcher for the sample FAQ, which has twelve entries with three phrasings each."""
    return train_matcher_from_file(SAMPLES_DIRECTORY / "faq.csv")
