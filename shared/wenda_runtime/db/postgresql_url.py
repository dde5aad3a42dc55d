"""Translates the libpq options of a PostgreSQL URL that asyncpg would send to the server as settings."""

import os
import ssl
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from wenda_runtime.errors import DatabaseConnectionError

DEFAULT_CONNECT_TIMEOUT_SECONDS = 10
# The socket option and default of each keepalive option. They detect an unreachable server within a minute.
_KEEPALIVE_OPTIONS = {
    "keepalives_idle": ("TCP_KEEPIDLE", 30),
    "keepalives_interval": ("TCP_KEEPINTVL", 10),
    "keepalives_count": ("TCP_KEEPCNT", 3),
    "tcp_user_timeout": ("TCP_USER_TIMEOUT", 60_000),
}
# Preferences that change neither the server that is reached nor the security of the connection.
_IGNORED_OPTIONS = (
    "client_encoding",
    "gssdelegation",
    "load_balance_hosts",
    "max_protocol_version",
    "sslcompression",
    "sslsni",
)
_SSLMODE_REQUIRE_ALIASES = {"ssl": "true", "requiressl": "1"}
# Requirements that asyncpg cannot enforce, each with the values that require nothing.
_UNENFORCEABLE_OPTIONS = {
    "gssencmode": ("disable", "prefer"),
    "hostaddr": (),
    "min_protocol_version": ("3.0",),
    "require_auth": (),
    "requirepeer": (),
    "sslcertmode": ("allow",),
    "sslcrldir": (),
}


@dataclass(frozen=True)
class PostgresqlTarget:
    dsn: str  # Only with options that asyncpg or the server knows.
    connect_timeout_seconds: int | None
    keepalive_options: dict[str, int]  # By the name of the socket option. Empty if keepalive is off.
    tls_context: ssl.SSLContext | None  # Set if the system's certificate authorities apply.


def parse_postgresql_url(url: str) -> PostgresqlTarget:
    """Parse `url` as libpq does. Raises `DatabaseConnectionError` for an option that cannot be honored."""
    base_url, _, query = url.partition("?")
    options = dict(parse_qsl(query))
    for name in _IGNORED_OPTIONS:
        options.pop(name, None)
    for name, neutral_values in _UNENFORCEABLE_OPTIONS.items():
        if (value := options.pop(name, None)) and value not in neutral_values:
            raise DatabaseConnectionError("operations.database_option_unsupported", option=f"{name}={value}")
    for name, value in _SSLMODE_REQUIRE_ALIASES.items():
        if options.pop(name, None) == value:
            options.setdefault("sslmode", "require")
    if application_name := options.pop("fallback_application_name", None):
        options.setdefault("application_name", application_name)
    timeout_seconds = _pop_integer(options, "connect_timeout", DEFAULT_CONNECT_TIMEOUT_SECONDS)
    keepalive_options = {
        socket_option: _pop_integer(options, name, default) or default
        for name, (socket_option, default) in _KEEPALIVE_OPTIONS.items()
    }
    is_keepalive_on = _pop_integer(options, "keepalives", 1)
    tls_context = _pop_tls_options(options)
    return PostgresqlTarget(
        f"{base_url}?{urlencode(options)}",
        timeout_seconds if timeout_seconds > 0 else None,
        keepalive_options if is_keepalive_on else {},
        tls_context,
    )


def _pop_integer(options: dict[str, str], name: str, default: int) -> int:
    try:
        return int(options.pop(name, default))
    except ValueError:
        raise DatabaseConnectionError("operations.database_option_not_integer", option=name) from None


def _pop_tls_options(options: dict[str, str]) -> ssl.SSLContext | None:
    """Return a context that trusts the system's authorities, if `options` call for one."""
    root_certificate = options.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")
    if options.pop("channel_binding", None) == "require":
        # asyncpg has no channel binding. Verifying the certificate prevents the same interception.
        options["sslmode"], root_certificate = "verify-full", root_certificate or "system"
    if root_certificate != "system":
        return None
    if (sslmode := options.get("sslmode", "verify-full")) != "verify-full":
        raise DatabaseConnectionError("operations.database_sslmode_too_weak", sslmode=sslmode)
    context = ssl.create_default_context()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # As libpq.
    context.set_alpn_protocols(["postgresql"])
    # asyncpg ignores the other TLS options if it is given a context.
    if revocation_list := options.get("sslcrl"):
        context.load_verify_locations(revocation_list)
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN
    if options.get("ssl_min_protocol_version") == "TLSv1.3":
        context.minimum_version = ssl.TLSVersion.TLSv1_3
    if client_certificate := options.get("sslcert"):
        context.load_cert_chain(client_certificate, options.get("sslkey"), options.get("sslpassword", ""))
    return context
