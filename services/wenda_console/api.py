"""The console's interface for the CLI. Each name is imported on first use."""

# ruff: noqa: F401
# mypy: implicit-reexport

from typing import TYPE_CHECKING

from wenda_runtime.lazy_exports import build_lazy_getattr

if TYPE_CHECKING:
    from wenda_console.auth.api_tokens import add_token
    from wenda_console.auth.bank_access import set_bank_grants
    from wenda_console.auth.credentials import generate_password, hash_password
    from wenda_console.auth.lms_accounts import (
        LmsBankRegistry,
        grant_lms_banks,
        load_banks_by_lms,
        revoke_lms_banks,
    )
    from wenda_console.auth.users import add_user, delete_user, list_users, set_password
    from wenda_console.banks.blueprints import Blueprint, store_blueprint
    from wenda_console.banks.removal import (
        convert_unused_item_to_draft,
        delete_bank,
        delete_unused_exam,
        delete_unused_items,
        undo_bank_import,
    )
    from wenda_console.schema import Role
    from wenda_console.settings import ConsoleSettings
else:
    __getattr__ = build_lazy_getattr(__name__)
