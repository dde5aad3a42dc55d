import asyncio
from contextlib import closing

from aiosmtpd.smtp import SMTP
from hypothesis import given
from hypothesis import strategies as st

from wenda_mail.inbound.smtp_session import SmtpSession

ADDRESS_PARTS = st.lists(st.sampled_from(["a", "B1", "+", "-", "_", ".", "林"]), min_size=1, max_size=4).map(
    "".join
)
PARAMETERS = st.lists(st.sampled_from([" ", "\t", "(note)", "SIZE=9", "SMTPUTF8"]), max_size=3).map("".join)


@given(st.builds("<{}@{}>{}".format, ADDRESS_PARTS, ADDRESS_PARTS, PARAMETERS))
def test_the_address_fast_path_agrees_with_aiosmtpd(argument):
    with closing(asyncio.new_event_loop()) as loop:
        session = SmtpSession(object(), hostname="test", loop=loop)
    assert session._getaddr(argument) == SMTP._getaddr(session, argument)
