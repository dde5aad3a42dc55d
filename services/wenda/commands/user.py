"""`wenda user`: the console's accounts."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from wenda.commands.database_access import run_query, run_transaction
from wenda.commands.options import JsonFlag
from wenda.commands.output import print_records, print_result
from wenda_console import api as console
from wenda_runtime.i18n import LocalizedText

if TYPE_CHECKING:
    from wenda_runtime.db.unit_of_work import UnitOfWork

BanksOption = Annotated[list[str] | None, typer.Option("--bank", help="A bank to share. May be repeated.")]

app = typer.Typer()
user_app = typer.Typer(help="The console's users, and API tokens.", no_args_is_help=True)
app.add_typer(user_app, name="user")


class RoleName(StrEnum):
    """The values of the console's `Role`, whose module would load SQLAlchemy for every command."""

    AGENT = "agent"
    LEAD = "lead"
    TEACHER = "teacher"
    OPERATOR = "operator"


@user_app.command("list")
def list_users(as_json: JsonFlag = False) -> None:
    """List the users."""
    records = [
        {"name": user.name, "roles": user.roles if as_json else ", ".join(user.roles)}
        for user in run_query(console.list_users)
    ]
    print_records(records, ("name", "roles"), as_json, LocalizedText("cli.no_users"))


@user_app.command("add")
def add_user(
    name: str,
    roles: Annotated[list[RoleName], typer.Option("--role", help="May be repeated.")],
    banks: BanksOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Add a user, and print their initial password."""
    password = console.generate_password()

    async def store_user(uow: UnitOfWork) -> None:
        password_hash = await console.hash_password(password)
        user = await console.add_user(uow, name, password_hash, list(map(console.Role, roles)))
        await console.set_bank_grants(uow, user.principal, banks or ())

    run_transaction(store_user)
    _print_password(name, password, as_json)


@user_app.command("reset")
def reset_password(name: str, as_json: JsonFlag = False) -> None:
    """Replace a lost password, and end the user's sessions."""
    password = console.generate_password()

    async def store_password(uow: UnitOfWork) -> None:
        await console.set_password(uow, name, await console.hash_password(password))

    run_transaction(store_password)
    _print_password(name, password, as_json)


@user_app.command("remove")
def delete_user(name: str, as_json: JsonFlag = False) -> None:
    """Remove a user."""
    run_transaction(console.delete_user, name)
    print_result({"name": name}, as_json, f"Removed {name}.")


@user_app.command("token")
def create_token(name: str, banks: BanksOption = None, as_json: JsonFlag = False) -> None:
    """Create a token for the HTTP API, and print it."""
    secret = run_transaction(console.add_token, name, banks or ())
    print_result({"name": name, "token": secret}, as_json, secret)


def _print_password(name: str, password: str, as_json: bool) -> None:
    text = LocalizedText("cli.initial_password", name=name, password=password)
    print_result({"name": name, "password": password}, as_json, text)
