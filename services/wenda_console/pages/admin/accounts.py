"""Administration of users and API tokens. A new password or token is shown once."""

from typing import Annotated

from fastapi import Form, Response

from wenda_bank.repository import list_banks
from wenda_console.auth import api_tokens, users
from wenda_console.auth.bank_access import load_banks_by_principal, set_bank_grants
from wenda_console.auth.credentials import generate_password, hash_password
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.form_fields import MultiValueField, TextField
from wenda_console.web.i18n import _
from wenda_console.web.request_context import AuthorizedContext, RequestContext
from wenda_runtime.errors import InvalidInputError

router = create_page_router(Role.OPERATOR)

RolesField = Annotated[list[Role], Form(default_factory=list)]


@router.get("/users")
async def list_users(context: AuthorizedContext) -> Response:
    all_users = await context.run_query(users.list_users)
    return await _render_with_grants(context, "admin/users.html", users=all_users, roles=list(Role))


@router.post("/users")
async def add_user(
    context: AuthorizedContext, roles: RolesField, banks: MultiValueField, name: TextField = ""
) -> Response:
    password = generate_password()
    password_hash = await hash_password(password)
    async with context.database.write() as uow:
        user = await users.add_user(uow, name, password_hash, roles)
        await set_bank_grants(uow, user.principal, banks)
    return context.render_page("admin/new_secret.html", name=user.name, secret=password, back_url="/users")


@router.post("/users/{name:name}")
async def update_user(
    context: AuthorizedContext, name: str, roles: RolesField, banks: MultiValueField
) -> Response:
    if Role.OPERATOR not in roles:
        _reject_current_user(context, name)
    async with context.database.write() as uow:
        await users.set_roles(uow, name, roles)
        await set_bank_grants(uow, (await users.get_user(uow, name)).principal, banks)
    return context.build_redirect("/users", _("Saved."))


@router.post("/users/{name:name}/reset")
async def reset_password(context: AuthorizedContext, name: str) -> Response:
    password = generate_password()
    await context.run_transaction(users.set_password, name, await hash_password(password))
    return context.render_page("admin/new_secret.html", name=name, secret=password, back_url="/users")


@router.post("/users/{name:name}/delete")
async def delete_user(context: AuthorizedContext, name: str) -> Response:
    _reject_current_user(context, name)
    await context.run_transaction(users.delete_user, name)
    return context.build_redirect("/users", _("Deleted."))


@router.get("/tokens")
async def list_tokens(context: AuthorizedContext) -> Response:
    tokens = await context.run_query(api_tokens.list_tokens)
    return await _render_with_grants(context, "admin/tokens.html", tokens=tokens)


@router.post("/tokens")
async def add_token(context: AuthorizedContext, banks: MultiValueField, name: TextField = "") -> Response:
    secret = await context.run_transaction(api_tokens.add_token, name, banks)
    return context.render_page("admin/new_secret.html", name=name, secret=secret, back_url="/tokens")


@router.post("/tokens/{name:name}")
async def update_token(context: AuthorizedContext, name: str, banks: MultiValueField) -> Response:
    token = await context.run_query(api_tokens.get_token, name)
    await context.run_transaction(set_bank_grants, token.principal, banks)
    return context.build_redirect("/tokens", _("Saved."))


@router.post("/tokens/{name:name}/revoke")
async def revoke_token(context: AuthorizedContext, name: str) -> Response:
    await context.run_transaction(api_tokens.revoke_token, name)
    return context.build_redirect("/tokens", _("Revoked."))


def _reject_current_user(context: RequestContext, name: str) -> None:
    """Stop an operator from removing their own access, which could leave the system with no operator."""
    if users.normalize_name(name) == context.user.name:
        raise InvalidInputError("console.own_operator_role")


async def _render_with_grants(context: RequestContext, template_name: str, **variables: object) -> Response:
    banks = [name for name, _version, _item_count in await context.run_query(list_banks)]
    grants = await context.run_query(load_banks_by_principal)
    return context.render_page(template_name, 200, banks=banks, banks_by_principal=grants, **variables)
