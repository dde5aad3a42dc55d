"""`wenda backup`, `wenda restore`, and `wenda replies`, which ends the hold on replies after a restore."""

from pathlib import Path

import typer

from wenda.commands.database_access import run_query, run_transaction, run_with_database
from wenda.commands.options import JsonFlag
from wenda.commands.output import print_result, print_text
from wenda_mail import api as mail
from wenda_runtime.errors import NotFoundError
from wenda_runtime.i18n import LocalizedText

app = typer.Typer()
replies_app = typer.Typer(help="Replies that are held after a restore.", no_args_is_help=True)
app.add_typer(replies_app, name="replies")


@app.command("backup")
def back_up_database(file: Path, as_json: JsonFlag = False) -> None:
    """Copy all stored data into one new file, while the services run."""
    from wenda.operations.backup import create_backup
    from wenda.settings import load_settings
    from wenda_runtime.db.database import SQLITE_FILE_NAME
    from wenda_runtime.encryption import SecretCipher

    settings = load_settings()
    if not (settings.database_url or (settings.data_dir / SQLITE_FILE_NAME).exists()):
        raise NotFoundError("cli.database_not_found", directory=str(settings.data_dir.resolve()))
    row_count = run_with_database(create_backup, file)
    print_result({"file": file, "rows": row_count}, as_json, f"Wrote {row_count:,} rows to {file}.")
    if not as_json and run_query(mail.load_connection):
        print_text(LocalizedText("operations.backup_needs_key", path=str(SecretCipher(settings).key_path)))


@app.command("restore")
def restore_database(file: Path, as_json: JsonFlag = False) -> None:
    """Fill a new SQLite or PostgreSQL database from a backup."""
    from wenda.operations.backup import restore_backup
    from wenda.settings import load_settings

    row_count = run_with_database(restore_backup, file, load_settings().ensure_directory())
    key_problem = run_query(mail.find_missing_key_problem)
    result = {"rows": row_count, "is_key_missing": bool(key_problem)}
    print_result(result, as_json, LocalizedText("cli.backup_restored", row_count=row_count))
    if key_problem:
        print_text(key_problem, to_stderr=True)


@replies_app.command("release")
def release_replies(as_json: JsonFlag = False) -> None:
    """Send the held replies. Customers who got one after the backup was made get it again."""
    count = run_transaction(mail.release_replies, discard=False)
    print_result({"released": count}, as_json, f"Sending resumes, with {count} held replies.")


@replies_app.command("discard")
def discard_replies(as_json: JsonFlag = False) -> None:
    """Escalate the held replies' conversations to agents, and send new replies from now on."""
    count = run_transaction(mail.release_replies, discard=True)
    text = f"Sending resumes, without {count} held replies. Their conversations wait for an agent."
    print_result({"discarded": count}, as_json, text)
