"""Reads the authentication and spam results that the upstream mail server adds to a message."""

import re
from typing import NamedTuple

from wenda_mail.parsing.message import ParsedMessage

MICROSOFT_AUTHSERV_ID = "microsoft365"  # Microsoft 365 writes no authserv-id, or `mx.microsoft.com`.
MAX_RESULT_HEADERS = 20

# An escape, a quoted string, a delimiter, or other text. A sender chooses what is quoted or in a comment.
_TOKEN = re.compile(r'\\.|"(?:[^"\\]|\\.)*+"|[();]|[^\\"();]+|.')
_RESULT = re.compile(r" ?(spf|dkim|dmarc|compauth) ?= ?(\w+)")
_IDENTITY = re.compile(r"\b(?:header\.(?:from|d|i)|smtp\.mailfrom) ?= ?(?:\S*@)?([\w.-]+)")
_FROM_ADDRESS_METHODS = ("dmarc", "compauth")  # `compauth` is Microsoft's.
_SPAM_HEADER_PATTERNS = {
    "x-spam-flag": r"^(yes|true)",
    "x-spam-status": r"^yes",
    "x-spam": r"^(yes|true)",
    "x-spamd-result": r"^\w+: true",
    "x-ms-exchange-organization-scl": r"^[5-9]$",
    "x-forefront-antispam-report": r"\bscl:[5-9]",
    "subject": r"^(\*{3,}|\[)spam(\*|\])",
}


class _Result(NamedTuple):
    method: str
    value: str
    domain: str  # The domain that was checked, or empty.


def is_flagged_as_spam(message: ParsedMessage) -> bool:
    return any(
        re.search(pattern, message.get_header(name))
        for name, pattern in _SPAM_HEADER_PATTERNS.items()
        if name in message.headers
    )


def has_failed_authentication(message: ParsedMessage, authserv_id: str | None) -> bool:
    """Return whether the server `authserv_id` reports a DMARC failure, or an SPF or DKIM failure and no pass.

    If `authserv_id` is `None`, any server counts: a forged failure only takes a mail to an agent. A sender
    can forge every Authentication-Results header but the topmost (RFC 8601), so a pass counts only there.
    """
    if not (headers := _parse_results(message, authserv_id)):
        return False
    failed_methods = {
        result.method for header in headers for result in header if result.value.endswith("fail")
    }
    if not failed_methods.isdisjoint(_FROM_ADDRESS_METHODS):
        return True
    return bool(failed_methods) and all(result.value != "pass" for result in headers[0])


def has_passed_authentication(message: ParsedMessage, authserv_id: str | None) -> bool:
    """Return whether the topmost header of the server `authserv_id` has a pass for the From address's domain.

    A forger passes SPF and DKIM for a domain of their own, so a pass for any other domain proves nothing.
    """
    headers = _parse_results(message, authserv_id) if authserv_id else []
    sender_domain = message.sender.rpartition("@")[2]
    return bool(headers) and any(
        result.value == "pass"
        and (result.domain == sender_domain or (result.method == "dmarc" and not result.domain))
        for result in headers[0]
    )


def _parse_results(message: ParsedMessage, authserv_id: str | None) -> list[list[_Result]]:
    """Return the results in each header of the server `authserv_id`, or of all servers, topmost first."""
    values = message.headers.get("authentication-results", [])[:MAX_RESULT_HEADERS]
    return [
        [result for clause in clauses if (result := _parse_clause(clause))]
        for clauses in map(_split_clauses, values)
        if not authserv_id or _normalize_authserv_id(clauses[0]) == _normalize_authserv_id(authserv_id)
    ]


def _split_clauses(header: str) -> list[str]:
    """Split `header` at semicolons, in lower case and without comments, which may nest."""
    clauses, comment_depth = [""], 0
    for token in _TOKEN.findall(header.lower()):
        if token == "(":
            comment_depth += 1
        elif comment_depth:
            comment_depth -= token == ")"
        elif token == ";":
            clauses.append("")
        else:
            clauses[-1] += re.sub(r'[\s"=]', "", token) if token.startswith('"') else token
    return [" ".join(clause.split()) for clause in clauses]


def _parse_clause(clause: str) -> _Result | None:
    result, identity = _RESULT.match(clause), _IDENTITY.search(clause)
    return _Result(result[1], result[2], identity[1] if identity else "") if result else None


def _normalize_authserv_id(first_clause: str) -> str:
    name = first_clause.partition(" ")[0]  # A version number may follow.
    return MICROSOFT_AUTHSERV_ID if "=" in name or name == "mx.microsoft.com" else name
