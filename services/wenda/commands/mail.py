"""`wenda mail`: single mails, and reply templates."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from wenda.commands.database_access import run_query, run_transaction
from wenda.commands.options import JsonFlag
from wenda.commands.output import localize_text, print_json, print_records, print_result, print_table
from wenda_mail import api as mail

MAX_QUESTION_CHARACTERS = 200

app = typer.Typer()
mail_app = typer.Typer(help="Single mails, and reply templates.", no_args_is_help=True)
template_app = typer.Typer(help="Reply templates.", no_args_is_help=True)
app.add_typer(mail_app, name="mail")
mail_app.add_typer(template_app, name="template")


@mail_app.command("explain")
def explain_triage(
    files: Annotated[list[Path], typer.Argument(help="Mails (.eml), in the order of arrival.")],
    faq_path: Annotated[Path, typer.Option("--faq", help="A FAQ file.")],
    address: Annotated[str, typer.Option(help="The support address.")],
    authserv_id: Annotated[
        str | None, typer.Option(help="Your mail server's name in Authentication-Results headers.")
    ] = None,
    aliases: Annotated[
        list[str] | None,
        typer.Option("--alias", help="A group or alias that forwards to the support address."),
    ] = None,
    trusted_forms: Annotated[
        list[str] | None, typer.Option("--trusted-form", help="A web form whose Reply-To is answered.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show how these mails would be triaged if they arrived on one day. Nothing is stored or sent."""
    from wenda.settings import load_settings

    policy = mail.build_triage_policy(address, aliases or (), trusted_forms or (), authserv_id)
    explanations = mail.explain_mail_files(files, faq_path, policy, load_settings().matching)
    if as_json:
        for explanation in explanations:
            print_json(explanation)
        return
    rows = (
        (
            Path(explanation.file).name,
            explanation.action,
            _format_reason(explanation.reason, explanation.detail),
            ", ".join(explanation.entries),
            explanation.question[:MAX_QUESTION_CHARACTERS],
        )
        for explanation in explanations
    )
    print_table(("file", "action", "reason", "answers with", "question"), rows)


@mail_app.command("ignored")
def list_ignored_mail(limit: int = 50, as_json: JsonFlag = False) -> None:
    """List the latest mail that triage ignored as automated."""
    rows = run_query(mail.list_ignored_mail, "", slice(0, limit))
    columns = ("id", "received_at", "customer", "subject", "reason")
    print_records(rows, columns, as_json, "No mail was ignored.")


@mail_app.command("restore")
def restore_ignored_mail(mail_id: str, as_json: JsonFlag = False) -> None:
    """Escalate an ignored mail to an agent."""
    run_transaction(mail.restore_ignored_mail, mail_id)
    print_result({"conversation_id": mail_id}, as_json, f"Conversation {mail_id} waits for an agent.")


@mail_app.command("original")
def print_raw_message(mail_id: str) -> None:
    """Write a mail exactly as it was received, with its attachments, to standard output."""
    sys.stdout.buffer.write(run_query(mail.load_raw_message, mail_id))


@template_app.command("show")
def show_template(name: Annotated[str | None, typer.Argument()] = None, as_json: JsonFlag = False) -> None:
    """Print a template, or list the templates' names."""
    if name:
        source = run_query(mail.load_template, name)
        print_result(source, as_json, source.rstrip())
    else:
        print_result(list(mail.BUNDLED_TEMPLATES), as_json, "\n".join(mail.BUNDLED_TEMPLATES))


@template_app.command("set")
def set_template(name: str, file: Path, as_json: JsonFlag = False) -> None:
    """Use your own version of a template, from the next reply on."""
    from wenda_runtime.files import decode_text, read_file

    run_transaction(mail.store_template, name, decode_text(read_file(file), str(file)))
    print_result({"template": name}, as_json, f"Replies now use your {name}.")


@template_app.command("reset")
def reset_template(name: str, as_json: JsonFlag = False) -> None:
    """Use the bundled version of a template again."""
    run_transaction(mail.reset_template, name)
    print_result({"template": name}, as_json, f"Replies now use the bundled {name}.")


def _format_reason(reason: str, parse_error: str) -> str:
    return f"{reason} {localize_text(mail.localize_stored_error(parse_error))}" if parse_error else reason
