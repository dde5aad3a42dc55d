"""`wenda faq`: the stored FAQ and its files."""

from pathlib import Path
from typing import Annotated

import typer

from wenda.commands import faq_learning, faq_matching
from wenda.commands.database_access import run_query, run_transaction
from wenda.commands.options import DryRunFlag, EncodingOption, JsonFlag, SkipInvalidFlag
from wenda.commands.output import print_records, print_result
from wenda_mail import api as mail
from wenda_runtime.errors import ConflictError, InputProblems, InvalidInputError
from wenda_runtime.i18n import LocalizedText, join_lines

MAX_PREVIEWED_CHARACTERS = 60

app = typer.Typer()
faq_app = typer.Typer(help="The FAQ that mail is answered from, and what it learns.", no_args_is_help=True)
lexicon_app = typer.Typer(help="The team's own terms, synonyms and stop words.", no_args_is_help=True)
app.add_typer(faq_app, name="faq")
faq_app.add_typer(faq_matching.app)
faq_app.add_typer(faq_learning.app)
faq_app.add_typer(lexicon_app, name="lexicon")


@faq_app.command("import")
def import_faq(
    file: Path,
    dry_run: DryRunFlag = False,
    skip_invalid: SkipInvalidFlag = False,
    keep: Annotated[bool, typer.Option("--keep", help="In a conflict, keep the stored entry.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Use the file's version of every entry, even over later edits.")
    ] = False,
    accept_ambiguities: Annotated[
        bool, typer.Option("--yes", help="Ignore unrecognized columns that look like restrictions.")
    ] = False,
    encoding: EncodingOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Merge a table, or a FAQ page in HTML or Word, into the stored FAQ."""
    from wenda_runtime.files import assume_encoding

    if keep and replace:
        raise InvalidInputError("faq.keep_and_replace")
    problems = InputProblems()
    with assume_encoding(encoding):
        faq = mail.read_valid_rows(file, problems)
    if not skip_invalid:
        problems.raise_if_any(LocalizedText("cli.fix_or_skip"))

    def get_resolution(_entry_id: str) -> mail.Resolution | None:
        return "replace" if replace else "keep" if keep else None

    if dry_run:
        changes = run_query(mail.preview_faq_import, faq, get_resolution)
    else:
        changes = run_transaction(mail.import_faq, faq, get_resolution, accept_ambiguities=accept_ambiguities)
    notes = [
        *(problem.to_text() for problem in (*faq.ambiguities, *faq.notes)),
        *changes.notes,
        *(divergence.message for divergence in changes.divergences if divergence.resolution == "keep"),
    ]
    conflicts = [divergence.message for divergence in changes.unresolved]
    summary = {
        "entries": len(faq.entries),
        "phrasings": sum(len(entry.phrasings) for entry in faq.entries),
        "skipped": [problem.to_json() for problem in problems],
        "dry_run": dry_run,
        "added": (added_count := len(changes.added)),
        "changed": (changed_count := len(changes.updates)),
        "unchanged": changes.unchanged,
        "notes": list(map(str, notes)),
        "conflicts": list(map(str, conflicts)),
    }
    lines = [LocalizedText("cli.skipped_row", problem=problem.to_text()) for problem in problems]
    if dry_run:
        lines += [_describe_entry(entry) for entry in changes.added]
        lines += [
            LocalizedText(
                "faq.preview_change",
                before=_describe_entry(change.before),
                after=_describe_entry(change.after),
            )
            for change in changes.updates
            if change.before
        ]
    counts = LocalizedText(
        "faq.import_counts", added=added_count, changed=changed_count, unchanged=changes.unchanged
    )
    result = (
        LocalizedText("faq.import_previewed", counts=counts)
        if dry_run
        else LocalizedText("faq.import_stored", counts=counts)
    )
    print_result(summary, as_json, join_lines([*lines, *notes, *conflicts, result]))


@faq_app.command("imports")
def list_imports(as_json: JsonFlag = False) -> None:
    """Show the imports that can be undone, newest first."""
    columns = ("id", "source", "imported_at", "author", "added", "changed")
    print_records(run_query(mail.list_faq_imports), columns, as_json, LocalizedText("faq.no_imports"))


@faq_app.command("undo-import")
def undo_import(import_id: Annotated[int, typer.Argument(metavar="ID")], as_json: JsonFlag = False) -> None:
    """Revert an import. Entries that were edited since are kept."""
    result = run_transaction(mail.undo_faq_import, import_id)
    lines = [LocalizedText("faq.undo_kept", entry_id=entry_id) for entry_id in result.kept]
    lines.append(
        LocalizedText("faq.import_undone", removed=len(result.removed), restored=len(result.restored))
    )
    print_result(result, as_json, join_lines(lines))


@faq_app.command("export")
def export_faq(file: Path, as_json: JsonFlag = False) -> None:
    """Write the stored FAQ to a .csv or .xlsx file."""
    entries = run_query(mail.load_entries)
    mail.write_faq(file, entries)
    print_result({"file": file, "entries": len(entries)}, as_json, f"Wrote {len(entries)} entries to {file}.")


@faq_app.command("template")
def write_template(file: Path, as_json: JsonFlag = False) -> None:
    """Write a blank .csv or .xlsx file to fill in."""
    if file.exists():
        raise ConflictError("cli.file_exists", path=str(file))
    mail.write_faq_template(file)
    print_result({"file": file}, as_json, LocalizedText("cli.faq_template_written", path=str(file)))


@faq_app.command("list")
def list_entries(as_json: JsonFlag = False) -> None:
    """Show the stored entries."""
    entries = [vars(entry) | {"question": entry.phrasings[0]} for entry in run_query(mail.load_entries)]
    columns = ("id", "question", "answer", "agents_only", "expires_at")
    print_records(entries, columns, as_json, LocalizedText("cli.no_entries"))


@faq_app.command("remove")
def delete_entry(entry: str, as_json: JsonFlag = False) -> None:
    """Remove an entry. Its learned cases apply again only if the same entry is added again."""
    run_transaction(mail.delete_entry, entry)
    print_result({"removed": entry}, as_json, f"Removed {entry}.")


@lexicon_app.command("import")
def import_lexicon(file: Path, as_json: JsonFlag = False) -> None:
    """Replace the lexicon with a table that has columns term, synonyms and stop_word."""
    lexicon = mail.read_lexicon(file)
    run_transaction(mail.store_lexicon, lexicon)
    text = (
        f"The lexicon now has {len(lexicon.terms)} terms, {len(lexicon.synonyms)} synonym groups, "
        f"{len(lexicon.stop_words)} stop words."
    )
    print_result(lexicon, as_json, text)


@lexicon_app.command("export")
def export_lexicon(file: Path, as_json: JsonFlag = False) -> None:
    """Write the lexicon to a .csv or .xlsx file."""
    mail.write_lexicon(file, run_query(mail.load_lexicon))
    print_result({"file": file}, as_json, f"Wrote the lexicon to {file}.")


def _describe_entry(entry: mail.FaqEntry) -> LocalizedText:
    answer = " ".join(entry.answer.split())
    return LocalizedText(
        "faq.preview_entry",
        entry_id=entry.id,
        question=entry.phrasings[0],
        answer=answer if len(answer) <= MAX_PREVIEWED_CHARACTERS else f"{answer[:MAX_PREVIEWED_CHARACTERS]}…",
    )
