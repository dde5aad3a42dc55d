import os
import ssl
import stat

import pytest
from sqlalchemy import text
from yarl import URL

from wenda_runtime.db.database import Database
from wenda_runtime.db.postgresql_url import parse_postgresql_url
from wenda_runtime.errors import DatabaseConnectionError
from wenda_runtime.settings import RuntimeSettings


@pytest.mark.parametrize("has_readable_file", [False, True])
async def test_sqlite_files_are_private_in_a_directory_that_already_existed(tmp_path, has_readable_file):
    previous_umask = os.umask(0o022)
    if has_readable_file:
        (tmp_path / "wenda.db").touch()
    database = Database(RuntimeSettings(data_dir=tmp_path))
    async with database.write() as uow:
        await uow.execute_statement(text("CREATE TABLE sample (id INTEGER)"))
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    await database.close()
    os.umask(previous_umask)
    assert modes == dict.fromkeys(("wenda.db", "wenda.db-wal", "wenda.db-shm"), 0o600)


async def test_libpq_options_are_accepted(postgresql_url):
    url = URL(postgresql_url).update_query(
        connect_timeout=3,
        keepalives=1,
        keepalives_idle=5,
        tcp_user_timeout=0,
        gssencmode="disable",
        channel_binding="prefer",
        client_encoding="utf8",
        sslsni=1,
        fallback_application_name="wenda a+b",
        options="-c statement_timeout=7s",
    )
    database = Database(RuntimeSettings(database_url=str(url)))
    query = text("SELECT current_setting('application_name'), current_setting('statement_timeout')")
    assert await database.fetch_rows(query) == [("wenda a+b", "7s")]
    await database.close()


@pytest.mark.parametrize(
    "query", ["connect_timeout=soon", "gssencmode=require", "sslrootcert=system&sslmode=require"]
)
def test_option_that_cannot_be_honored_is_named(query):
    with pytest.raises(DatabaseConnectionError, match=query.partition("=")[0]):
        parse_postgresql_url(f"postgresql://127.0.0.1/wenda?{query}")


@pytest.mark.parametrize("query", ["ssl=true", "requiressl=1"])
def test_alias_of_sslmode_require_is_translated(query):
    target = parse_postgresql_url(f"postgresql://127.0.0.1/wenda?{query}")
    assert target.dsn == "postgresql://127.0.0.1/wenda?sslmode=require"


def test_tls_requirements_apply_with_the_systems_authorities(tmp_path):
    url = "postgresql://127.0.0.1/wenda?sslrootcert=system"
    context = parse_postgresql_url(f"{url}&ssl_min_protocol_version=TLSv1.3").tls_context
    assert context.minimum_version == ssl.TLSVersion.TLSv1_3
    with pytest.raises(FileNotFoundError):
        parse_postgresql_url(f"{url}&sslcrl={tmp_path / 'missing.crl'}")
