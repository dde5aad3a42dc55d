"""Triage of message files, without a database."""

from collections.abc import Sequence
from pathlib import Path

from wenda_mail.learning.trainer import train_matcher_from_file
from wenda_mail.matching.cases import MatcherOptions
from wenda_mail.parsing.headers import is_address
from wenda_mail.triage.dry_run import TriageDryRun, TriageExplanation
from wenda_mail.triage.policy import TriagePolicy
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.files import read_file


def build_triage_policy(
    address: str, aliases: Sequence[str], trusted_forms: Sequence[str], authserv_id: str | None
) -> TriagePolicy:
    """Validate the addresses, and return a policy with the default rate limits."""
    return TriagePolicy(
        address=_validate_address(address),
        aliases=tuple(map(_validate_address, aliases)),
        trusted_forms=tuple(map(_validate_address, trusted_forms)),
        authserv_id=authserv_id and authserv_id.lower(),
    )


def explain_mail_files(
    paths: Sequence[Path], faq_path: Path, policy: TriagePolicy, options: MatcherOptions
) -> list[TriageExplanation]:
    """Return the triage decision for each `.eml` file, as if all arrived on one day in this order."""
    dry_run = TriageDryRun(policy, train_matcher_from_file(faq_path, options).match)
    return [dry_run.explain_mail(str(path), read_file(path)) for path in paths]


def _validate_address(address: str) -> str:
    if not is_address(address):
        raise InvalidInputError("api.invalid_address", address=address)
    return address.lower()
