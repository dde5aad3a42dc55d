"""`wenda customer`: the data stored about one person."""

import sys
from typing import Annotated

import typer

from wenda.commands.conversation import CONVERSATION_COLUMNS
from wenda.commands.database_access import run_query, run_transaction
from wenda.commands.options import JsonFlag
from wenda.commands.output import (
    format_value,
    print_json,
    print_records,
    print_result,
    print_text,
    require_confirmation,
)
from wenda_mail import api as mail
from wenda_runtime.i18n import LocalizedText

app = typer.Typer()
customer_app = typer.Typer(help="The data stored about one person.", no_args_is_help=True)
app.add_typer(customer_app, name="customer")


@customer_app.command("show")
def show_customer(address: str, as_json: JsonFlag = False) -> None:
    """Show a customer and their conversations."""
    customer, conversations = run_query(mail.load_customer, address)
    if as_json:
        print_json({"customer": customer, "conversations": conversations})
        return
    print_text(
        f"{customer.name} <{customer.address}>, first seen {format_value(customer.first_seen_at)}".strip()
    )
    if customer.undeliverable:
        print_text(LocalizedText("cli.address_suppressed", detail=customer.undeliverable))
    print_records(conversations, CONVERSATION_COLUMNS, as_json=False, empty_message="No conversations.")


@customer_app.command("export")
def export_customer(address: str, as_json: JsonFlag = False) -> None:
    """Print all data stored about a person as JSON, with their mails in Base64."""
    print_json(run_query(mail.export_customer, address))


@customer_app.command("erase")
def erase_customer(
    address: str,
    is_confirmed: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Erase all data stored about a person, under any +tag, including the cases learned from them."""
    if not is_confirmed and sys.stdin.isatty():
        require_confirmation(LocalizedText("cli.confirm_erasure", address=address), on_stderr=True)
    erasure = run_transaction(mail.erase_customer, address)
    row_counts = erasure.row_counts
    result = {**row_counts, "entries_to_review": erasure.entry_ids}
    if not any(row_counts.values()):
        print_result(result, as_json, LocalizedText("cli.no_customer_data", address=address))
        raise typer.Exit(1)
    summary = ", ".join(f"{kind}: {count}" for kind, count in row_counts.items())
    print_result(result, as_json, f"Erased. {summary}")
    if erasure.entry_ids and not as_json:
        print_text(LocalizedText("erasure.entries_to_review", entry_ids=erasure.entry_ids))


@customer_app.command("unblock")
def unblock_address(address: str, as_json: JsonFlag = False) -> None:
    """Allow replies again to an address that bounced."""
    run_transaction(mail.unblock_address, address)
    print_result({"address": address}, as_json, f"Wenda will write to {address} again.")
