"""The `wenda faq` commands that label questions, and show what the matcher has learned."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from wenda.commands.database_access import run_query, run_transaction, run_with_database
from wenda.commands.options import JsonFlag
from wenda.commands.output import print_json, print_records, print_result, print_text, show_progress
from wenda_mail import api as mail
from wenda_runtime.i18n import LocalizedText

MAX_PRINTED_ENTRY_IDS = 5

MailIdsArgument = Annotated[
    list[str], typer.Argument(help="Ids of mails, from `wenda faq suggestions` or `learnt`.")
]
GroupFlag = Annotated[bool, typer.Option("--group", help="Use every mail of the groups with these ids.")]

app = typer.Typer()


@app.command("status")
def show_readiness(as_json: JsonFlag = False) -> None:
    """Show how ready the FAQ is for automatic replies."""
    from wenda.settings import load_settings

    report = run_query(mail.load_readiness_report, load_settings())
    if as_json:
        print_json(report)
        return
    print_text(
        f"{report.entries} entries, {report.phrasings} phrasings and {report.learnt_cases} learned cases."
    )
    if report.threshold:
        print_text(f"The threshold is {report.threshold:.2f} (basis: {report.threshold_basis}).")
    if report.decisions_to_judge:
        print_text(LocalizedText("cli.threshold_needs_feedback", count=report.decisions_to_judge))
    if entry_ids := report.thin_entries:
        examples = entry_ids[:MAX_PRINTED_ENTRY_IDS]
        print_text(LocalizedText("cli.entries_need_cases", count=len(entry_ids), examples=examples))
    if report.automatic_share is not None:
        print_text(f"The matcher was confident about {report.automatic_share:.0%} of the latest mails.")


@app.command("import-mail")
def import_mail(
    source: Annotated[str, typer.Argument(help="An mbox file; with --imap, a folder of the mailbox.")],
    from_imap: Annotated[
        bool, typer.Option("--imap", help="Read the mailbox connected in the console, or WENDA_IMAP_URL.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Import the questions of past mail, to label them in groups. Nothing is answered."""
    from wenda.settings import load_settings

    with show_progress("Reading mail") as on_progress:
        summary = run_with_database(
            mail.import_mail_archive, load_settings(), source if from_imap else Path(source), on_progress
        )
    text = LocalizedText("cli.archive_imported", question_count=summary.questions, mail_count=summary.mails)
    print_result(summary, as_json, text)


@app.command("suggestions")
def list_suggestions(
    group: Annotated[str | None, typer.Argument(help="Show the mails of this group.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 30,
    as_json: JsonFlag = False,
) -> None:
    """Group the questions that no entry has answered, most frequent first."""
    if group:
        questions = run_query(mail.load_group_questions, [group])
        records = [{"mail_id": mail_id, "question": question} for mail_id, question in questions.items()]
        print_records(records, ("mail_id", "question"), as_json, "")
    else:
        suggestions = run_query(mail.load_entry_suggestions)[:limit]
        print_records(suggestions, ("group", "customers", "question"), as_json, "Nothing is unanswered.")


@app.command("label")
def label_questions(
    entry: str, mails: MailIdsArgument, are_groups: GroupFlag = False, as_json: JsonFlag = False
) -> None:
    """Retain these mails' questions as cases of an entry. No reply is sent."""
    mail_ids = list(run_query(mail.load_group_questions, mails)) if are_groups else mails
    run_transaction(mail.label_questions, mail_ids, entry)
    print_result({"entry": entry, "mails": mail_ids}, as_json, f"{entry} has learned {len(mail_ids)} cases.")


@app.command("promote")
def create_entry(
    entry: Annotated[str, typer.Argument(help="The new entry's id.")],
    mails: MailIdsArgument,
    question: Annotated[str, typer.Option(help="The entry's first phrasing.")],
    answer: Annotated[str, typer.Option(help="Its answer, suitable for any customer.")],
    are_groups: GroupFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Create an entry from one-off answers or a suggestion, with these mails as its cases."""
    mail_ids = list(run_query(mail.load_group_questions, mails)) if are_groups else mails
    new_entry = mail.FaqEntry(entry.strip(), answer.strip(), (question.strip(),))
    run_transaction(mail.create_entry_from_questions, mail_ids, new_entry)
    print_result({"entry": entry, "mails": mail_ids}, as_json, f"Added {entry}, with {len(mail_ids)} cases.")


@app.command("learnt")
def list_learned_cases(limit: Annotated[int, typer.Option(min=1)] = 50, as_json: JsonFlag = False) -> None:
    """List the latest learned cases."""
    records = run_query(mail.list_learned_feedback, limit)
    cases = [asdict(case) for record in records if (case := record.to_case())]
    print_records(cases, ("mail_id", "source", "entry", "text"), as_json, "Nothing has been learned yet.")


@app.command("undo")
def undo_learning(mails: MailIdsArgument, as_json: JsonFlag = False) -> None:
    """Remove the cases learned from these mails."""
    run_transaction(mail.undo_learning, mails)
    print_result({"undone": mails}, as_json, f"Removed {len(mails)} cases.")
