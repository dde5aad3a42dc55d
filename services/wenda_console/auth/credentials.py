"""Generates and hashes credentials: Argon2id for passwords, and SHA-256 for high-entropy secrets."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from secrets import token_hex

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from wenda_runtime.errors import InvalidInputError
from wenda_runtime.text import normalize_width

MIN_PASSWORD_LENGTH = 10
MAX_PASSWORD_LENGTH = 1000

_HASHER = PasswordHasher()
_HASH_EXECUTOR = ThreadPoolExecutor(2)  # Each hash takes 64 MiB of memory.


def generate_secret() -> str:
    """Return 192 random bits in hexadecimal."""
    return token_hex(24)


def generate_password() -> str:
    """Return 80 random bits, in groups that are easy to type."""
    return "-".join(token_hex(2) for _ in range(5))


def compute_digest(text: str) -> str:
    """Return the SHA-256 digest of `text` in hexadecimal."""
    return sha256(text.encode()).hexdigest()


async def hash_password(password: str) -> str:
    """Validate the length of `password`, and return its Argon2id hash."""
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise InvalidInputError(
            "console.password_length", min_length=MIN_PASSWORD_LENGTH, max_length=MAX_PASSWORD_LENGTH
        )
    return await asyncio.wrap_future(_HASH_EXECUTOR.submit(_HASHER.hash, normalize_width(password)))


async def verify_password(password: str, password_hash: str | None) -> bool:
    """Return whether `password` matches `password_hash`.

    It takes as long for `None`, so that the response time does not reveal which user names exist.
    """
    verification = _HASH_EXECUTOR.submit(_verify_hash, normalize_width(password), password_hash)
    return await asyncio.wrap_future(verification)


def _verify_hash(password: str, password_hash: str | None) -> bool:
    if password_hash is None:
        _HASHER.hash(password)
        return False
    try:
        return _HASHER.verify(password_hash, password)
    except VerifyMismatchError:
        return False
