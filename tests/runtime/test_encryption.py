import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wenda_runtime.encryption import SecretCipher
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.settings import RuntimeSettings


@given(st.text())
def test_any_text_survives_a_round_trip_and_is_no_ciphertext(text):
    cipher = SecretCipher(RuntimeSettings(secret_key="k" * 32))
    assert cipher.decrypt(cipher.encrypt(text)) == text
    assert cipher.decrypt(text) is None


def test_key_file_is_private_and_also_works_as_the_setting(tmp_path):
    cipher = SecretCipher(RuntimeSettings(data_dir=tmp_path))
    ciphertext = cipher.encrypt("password")
    assert [(path.name, stat.S_IMODE(path.stat().st_mode)) for path in tmp_path.iterdir()] == [
        ("secret.key", 0o600)
    ]
    for key, expected in ((cipher.key_path.read_text().strip(), "password"), ("k" * 32, None), (None, None)):
        other_cipher = SecretCipher(RuntimeSettings(data_dir=tmp_path / "other", secret_key=key))
        assert other_cipher.decrypt(ciphertext) == expected
    assert (
        SecretCipher(RuntimeSettings(data_dir=tmp_path, secret_key="k" * 32)).decrypt(ciphertext)
        == "password"
    )


def test_empty_key_file_is_neither_used_nor_replaced(tmp_path):
    (tmp_path / "secret.key").touch()
    with pytest.raises(InvalidInputError, match="contains no key"):
        SecretCipher(RuntimeSettings(data_dir=tmp_path)).encrypt("password")
