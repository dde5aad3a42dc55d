"""Customers' ratings of replies, submitted through signed links that expire."""

import hmac
from collections.abc import Collection
from dataclasses import dataclass, replace
from urllib.parse import quote

from sqlalchemy import update
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_mail.events import MailRated, build_mail_metadata
from wenda_mail.faq.repository import increment_faq_version
from wenda_mail.parsing.text import detect_language
from wenda_mail.schema import FaqStateRow, FeedbackRow
from wenda_mail.settings import FaqSettings
from wenda_runtime.clock import get_current_time, get_time_after
from wenda_runtime.db.unit_of_work import UnitOfWork

SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class RatingForm:
    mail_id: str
    language: str | None  # The language of the customer's question, if it can be detected.
    was_helpful: bool | None  # `None` until the customer submits a rating.


async def build_rating_links(
    session: AsyncSession, settings: FaqSettings, mail_ids: Collection[str]
) -> dict[str, str]:
    """Return a rating link for each of `mail_ids`, or none if no public URL is configured."""
    if not settings.public_url or not mail_ids:
        return {}
    signing_key = await _load_signing_key(session)
    base_url = f"{str(settings.public_url).rstrip('/')}/rate/"
    expiry = int(get_time_after(settings.rating_days * SECONDS_PER_DAY).timestamp())
    return {
        mail_id: base_url + quote(_sign_payload(signing_key, f"{mail_id}.{expiry:x}")) for mail_id in mail_ids
    }


async def verify_rating_token(session: AsyncSession, token: str) -> str | None:
    """Return the mail id in `token`, or `None` if the token was altered or has expired."""
    payload = token.rpartition(".")[0]
    expected_token = _sign_payload(await _load_signing_key(session), payload)
    if not hmac.compare_digest(token.encode(), expected_token.encode()):
        return None
    mail_id, _, expiry = payload.rpartition(".")
    return mail_id if get_current_time().timestamp() < int(expiry, 16) else None


async def load_rating_form(session: AsyncSession, token: str) -> RatingForm | None:
    """Return the form for `token`, or `None` if it is invalid. It only reads, as scanners open links."""
    if not (mail_id := await verify_rating_token(session, token)):
        return None
    query = select(FeedbackRow.question, col(FeedbackRow.was_helpful)).where(FeedbackRow.mail_id == mail_id)
    if not (row := (await session.exec(query)).first()):
        return None
    question, was_helpful = row
    return RatingForm(mail_id, detect_language(question), was_helpful)


async def store_rating(uow: UnitOfWork, token: str, was_helpful: bool) -> RatingForm | None:
    """Store the rating unless the mail already has one, and return the resulting form."""
    form = await load_rating_form(uow, token)
    if not form or form.was_helpful is not None:
        return form
    await increment_faq_version(uow)
    statement = (
        update(FeedbackRow)
        .where(col(FeedbackRow.mail_id) == form.mail_id, col(FeedbackRow.was_helpful).is_(None))
        .values(was_helpful=was_helpful, learned_at=get_current_time())
        .returning(col(FeedbackRow.mail_id))
    )
    if not (await uow.execute_statement(statement)).first():  # A concurrent request stored a rating first.
        return await load_rating_form(uow, token)
    event = MailRated(mail_id=form.mail_id, helped=was_helpful)
    uow.publish_event(event, build_mail_metadata(form.mail_id))
    return replace(form, was_helpful=was_helpful)


async def _load_signing_key(session: AsyncSession) -> bytes:
    return (await session.exec(select(FaqStateRow.link_key))).one()


def _sign_payload(signing_key: bytes, payload: str) -> str:
    # The signature is hexadecimal, because mail clients exclude a final - or _ from a link.
    return f"{payload}.{hmac.digest(signing_key, payload.encode(), 'sha256')[:16].hex()}"
