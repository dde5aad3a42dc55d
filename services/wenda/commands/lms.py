"""`wenda lms`: the LMSs that use AMQP, each with its own queue and banks."""

from typing import Annotated

import typer

from wenda.commands.database_access import run_query, run_with_database
from wenda.commands.options import JsonFlag
from wenda.commands.output import print_records, print_result
from wenda_console import api as console
from wenda_runtime.i18n import LocalizedText

app = typer.Typer()
lms_app = typer.Typer(help="LMSs that use AMQP, each with its own queue and banks.", no_args_is_help=True)
app.add_typer(lms_app, name="lms")


@lms_app.command("list")
def list_lms_accounts(as_json: JsonFlag = False) -> None:
    """List the LMSs and their banks."""
    records = [
        {"name": name, "banks": banks if as_json else ", ".join(banks)}
        for name, banks in run_query(console.load_banks_by_lms).items()
    ]
    print_records(records, ("name", "banks"), as_json, LocalizedText("operations.no_lms"))


@lms_app.command("add")
def add_lms_account(
    name: str,
    banks: Annotated[list[str], typer.Option("--bank", help="A bank that it may use. May be repeated.")],
    as_json: JsonFlag = False,
) -> None:
    """Create an LMS's exchange and queue, or give an existing LMS more banks."""
    from wenda.operations.lms_accounts import add_lms
    from wenda.settings import load_settings

    resource_name, banks = run_with_database(add_lms, load_settings(), name, banks)
    text = LocalizedText("operations.lms_added", name=name, resource_name=resource_name, banks=banks)
    result = {"name": name, "exchange": resource_name, "queue": resource_name, "banks": banks}
    print_result(result, as_json, text)


@lms_app.command("remove")
def remove_lms_account(
    name: str,
    banks: Annotated[
        list[str] | None, typer.Option("--bank", help="Remove only this bank. May be repeated.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Remove an LMS's banks. Its exchange and queue are deleted with the last one."""
    from wenda.operations.lms_accounts import remove_lms
    from wenda.settings import load_settings

    banks = run_with_database(remove_lms, load_settings(), name, banks or ())
    text = LocalizedText("operations.lms_banks_removed", name=name, banks=banks)
    print_result({"name": name, "banks": banks}, as_json, text)
