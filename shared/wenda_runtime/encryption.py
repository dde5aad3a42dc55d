"""Encrypts stored secrets with a key that is in neither the database nor its backups."""

import os
from base64 import urlsafe_b64encode
from contextlib import suppress
from hashlib import sha256
from secrets import token_urlsafe
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING

from wenda_runtime.errors import InvalidInputError
from wenda_runtime.files import read_file
from wenda_runtime.logs import log
from wenda_runtime.settings import MIN_SECRET_KEY_LENGTH, RuntimeSettings

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

KEY_FILE_NAME = "secret.key"


class SecretCipher:
    """Encrypts with `WENDA_SECRET_KEY`, or else with the key file, and decrypts with either.

    The file is created by the first encryption. It is read on each use, so a restored file needs no restart.
    """

    def __init__(self, settings: RuntimeSettings) -> None:
        self._settings = settings
        self.key_path = settings.data_dir.absolute() / KEY_FILE_NAME

    def encrypt(self, plaintext: str) -> str:
        fernet = self._load_keys() or self._create_key_file()
        return fernet.encrypt(plaintext.encode()).decode()

    def decrypt(self, ciphertext: str, max_age_seconds: int | None = None) -> str | None:
        """Return the plaintext, or `None` if no key fits or it is older than `max_age_seconds`."""
        from cryptography.fernet import InvalidToken

        fernet = self._load_keys()
        with suppress(InvalidToken):
            return fernet.decrypt(ciphertext.encode(), max_age_seconds).decode() if fernet else None
        return None

    def _load_keys(self) -> MultiFernet | None:
        configured_key = self._settings.secret_key
        keys = [configured_key.get_secret_value().encode()] if configured_key else []
        if self.key_path.exists() and len(key := read_file(self.key_path).strip()) >= MIN_SECRET_KEY_LENGTH:
            keys.append(key)
        return _build_fernet(keys) if keys else None

    def _create_key_file(self) -> MultiFernet:
        """Create the file durably and atomically. If two processes do so at once, both use the first one."""
        with NamedTemporaryFile("w", dir=self._settings.ensure_directory()) as file:  # Its mode is 0600.
            print(token_urlsafe(MIN_SECRET_KEY_LENGTH), file=file, flush=True)
            os.fsync(file.fileno())
            with suppress(FileExistsError):
                os.link(file.name, self.key_path)
        if not (fernet := self._load_keys()):
            raise InvalidInputError("operations.key_file_damaged", path=str(self.key_path))
        log.warning("created the key for mailbox secrets: keep a copy of it", path=str(self.key_path))
        return fernet


def _build_fernet(keys: list[bytes]) -> MultiFernet:
    from cryptography.fernet import Fernet, MultiFernet

    return MultiFernet(Fernet(urlsafe_b64encode(sha256(key).digest())) for key in keys)
