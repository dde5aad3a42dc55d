"""Password authentication and browser sessions.

Failed attempts are counted in the database, so the rate limits apply across replicas.
"""

from datetime import timedelta

from sqlalchemy import delete
from sqlalchemy.sql.functions import count
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_console.auth.credentials import compute_digest, generate_secret, verify_password
from wenda_console.auth.users import normalize_name
from wenda_console.schema import LoginAttemptRow, SessionRow, UserRow
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.database import Database
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import InvalidInputError, RateLimitError

RATE_LIMIT_WINDOW_MINUTES = 15
# A pair is a user name and an IP address. Its limit is the lowest, so that one address cannot lock a user
# out at other addresses.
MAX_FAILURES_PER_PAIR = 5
MAX_FAILURES_PER_ADDRESS = 50
MAX_FAILURES_PER_NAME = 50


async def authenticate_user(database: Database, name: str, password: str, ip_address: str) -> UserRow:
    """Return the user with these credentials. Raises `RateLimitError` after too many failed attempts."""
    name = normalize_name(name)
    # Recorded before the password is verified, so that concurrent attempts are all counted.
    async with database.write() as uow:
        await _record_attempt(uow, name, ip_address)
        user = await uow.get(UserRow, name)
    if not (await verify_password(password, user.password_hash if user else None) and user):
        raise InvalidInputError("console.wrong_credentials")
    async with database.write() as uow:
        attempts = delete(LoginAttemptRow).filter_by(name_digest=compute_digest(name), address=ip_address)
        await uow.execute_statement(attempts)
    return user


async def create_session(uow: UnitOfWork, name: str, lifetime_days: float) -> str:
    """Start a session for a user, and return the secret for the session cookie."""
    now = get_current_time()
    await uow.execute_statement(delete(SessionRow).where(col(SessionRow.expires_at) < now))
    secret = generate_secret()
    uow.add(SessionRow(digest=compute_digest(secret), name=name, expires_at=now + timedelta(lifetime_days)))
    return secret


async def delete_session(uow: UnitOfWork, secret: str) -> None:
    await uow.execute_statement(delete(SessionRow).where(col(SessionRow.digest) == compute_digest(secret)))


async def find_session_user(session: AsyncSession, secret: str) -> UserRow | None:
    """Return the user whose unexpired session has `secret`, or `None`."""
    statement = (
        select(UserRow)
        .join(SessionRow)
        .where(SessionRow.digest == compute_digest(secret), SessionRow.expires_at > get_current_time())
    )
    return (await session.exec(statement)).first()


async def _record_attempt(uow: UnitOfWork, name: str, ip_address: str) -> None:
    """Record a login attempt, or raise `RateLimitError` if a limit has been reached."""
    await uow.acquire_locks("logins")
    now, name_digest = get_current_time(), compute_digest(name)
    window_start = now - timedelta(minutes=RATE_LIMIT_WINDOW_MINUTES)
    await uow.execute_statement(
        delete(LoginAttemptRow).where(col(LoginAttemptRow.attempted_at) < window_start)
    )
    same_name = col(LoginAttemptRow.name_digest) == name_digest
    same_address = col(LoginAttemptRow.address) == ip_address
    statement = select(
        count().filter(same_name & same_address), count().filter(same_address), count().filter(same_name)
    )
    pair_count, address_count, name_count = (await uow.exec(statement)).one()
    if (
        pair_count >= MAX_FAILURES_PER_PAIR
        or address_count >= MAX_FAILURES_PER_ADDRESS
        or name_count >= MAX_FAILURES_PER_NAME
    ):
        raise RateLimitError("console.too_many_logins", minutes=RATE_LIMIT_WINDOW_MINUTES)
    uow.add(LoginAttemptRow(name_digest=name_digest, address=ip_address, attempted_at=now))
