"""Shares a bank with colleagues, and transfers its ownership."""

from fastapi import Response

from wenda_console.auth import bank_access
from wenda_console.auth.users import get_user, list_users
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.form_fields import CheckboxField, TextField
from wenda_console.web.i18n import _
from wenda_console.web.request_context import AuthorizedContext
from wenda_console.web.urls import build_url
from wenda_runtime.errors import InvalidInputError

router = create_page_router(Role.TEACHER)


@router.get("/banks/{bank:name}/sharing")
async def list_grants(context: AuthorizedContext, bank: str) -> Response:
    banks_by_principal = await context.run_query(bank_access.load_banks_by_principal)
    token_names = [
        principal.removeprefix("token:")
        for principal, banks in banks_by_principal.items()
        if principal.startswith("token:") and bank in banks
    ]
    owner = await context.run_query(bank_access.find_bank_owner, bank)
    return context.render_page(
        "teaching/sharing.html",
        bank=bank,
        owner=owner,
        can_transfer=context.user.name == owner or context.user.has_role(Role.OPERATOR),
        teachers=await context.run_query(list_users, Role.TEACHER),
        banks_by_principal=banks_by_principal,
        token_names=token_names,
    )


@router.post("/banks/{bank:name}/sharing")
async def update_grant(
    context: AuthorizedContext, bank: str, name: TextField, shared: CheckboxField = False
) -> Response:
    user = await context.run_query(get_user, name)
    update = bank_access.share_bank if shared else bank_access.unshare_bank
    await context.run_transaction(update, context.user, user.principal, bank)
    next_url = "/banks" if user.name == context.user.name else build_url("banks", bank, "sharing")
    return context.build_redirect(next_url, _("Saved."))


@router.post("/banks/{bank:name}/sharing/owner")
async def transfer_bank(context: AuthorizedContext, bank: str, name: TextField) -> Response:
    user = await context.run_query(get_user, name)
    if not user.has_role(Role.TEACHER):
        raise InvalidInputError("teaching.owner_not_teacher", name=user.name)
    await context.run_transaction(bank_access.transfer_bank, context.user, user.principal, bank)
    return context.build_redirect(build_url("banks", bank, "sharing"), _("Saved."))
