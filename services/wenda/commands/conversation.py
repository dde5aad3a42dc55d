"""`wenda conversation`: an agent's work, from a terminal."""

from typing import Annotated, Literal

import typer

from wenda.commands.database_access import run_query, run_transaction
from wenda.commands.options import JsonFlag
from wenda.commands.output import (
    format_value,
    localize_text,
    print_json,
    print_records,
    print_result,
    print_text,
)
from wenda_mail import api as mail
from wenda_runtime.i18n import LocalizedText

CONVERSATION_COLUMNS = ("id", "changed_at", "customer", "subject", "state", "reason")

app = typer.Typer()
conversation_app = typer.Typer(help="Conversations with customers.", no_args_is_help=True)
app.add_typer(conversation_app, name="conversation")


@conversation_app.command("list")
def list_conversations(
    state: Literal["waiting", "answered", "closed"] = "waiting", limit: int = 50, as_json: JsonFlag = False
) -> None:
    """List the conversations that wait for an agent, or those in another state."""
    summaries = run_query(mail.list_conversations, mail.ConversationState(state), slice(0, limit))
    conversations = [summary.conversation for summary in summaries]
    print_records(conversations, CONVERSATION_COLUMNS, as_json, f"No conversation is {state}.")


@conversation_app.command("show")
def show_conversation(conversation_id: str, as_json: JsonFlag = False) -> None:
    """Show a conversation's mails, replies and notes, with the reason for each triage decision."""
    detail = run_query(mail.load_conversation, conversation_id)
    if as_json:
        print_json(detail)
        return
    conversation = detail.conversation
    print_text(
        f"{conversation.subject}\n{conversation.customer}: {conversation.state} ({conversation.reason})"
    )
    entries = [
        *((row.received_at, _format_mail(row)) for row in detail.mails),
        *((row.created_at, _format_reply(row)) for row in detail.replies),
        *((row.created_at, f"note by {row.author}\n{row.text}") for row in detail.notes),
    ]
    for timestamp, text in sorted(entries):
        print_text(f"\n{format_value(timestamp)}  {text}".rstrip())


@conversation_app.command("answer")
def answer_conversation(
    conversation_id: str,
    entry_ids: Annotated[
        list[str] | None, typer.Option("--entry", help="A FAQ entry that answers it.")
    ] = None,
    text: Annotated[str, typer.Option(help="Your own text, sent instead of the entry's answer.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Answer with a FAQ entry, which Wenda learns from, or with your own text."""
    from wenda.settings import load_settings

    reply_id = run_transaction(
        mail.send_agent_reply, load_settings(), conversation_id, entries=entry_ids or (), text=text
    )
    print_result({"reply_id": reply_id}, as_json, "The reply is queued for sending.")


@conversation_app.command("approve")
def approve_draft(conversation_id: str, as_json: JsonFlag = False) -> None:
    """Send the answer that Wenda drafted."""
    reply_id = run_transaction(mail.approve_draft, conversation_id)
    print_result({"reply_id": reply_id}, as_json, "The reply is queued for sending.")


@conversation_app.command("close")
def close_conversation(conversation_id: str, as_json: JsonFlag = False) -> None:
    """Close a conversation without a reply."""
    run_transaction(mail.close_conversation, conversation_id)
    print_result({"state": mail.ConversationState.CLOSED}, as_json, "Closed.")


@conversation_app.command("reopen")
def reopen_conversation(conversation_id: str, as_json: JsonFlag = False) -> None:
    """Make a conversation wait for an agent again."""
    run_transaction(mail.reopen_conversation, conversation_id)
    print_result({"state": mail.ConversationState.WAITING}, as_json, "It waits for an agent.")


def _format_mail(row: mail.MailRow) -> str:
    matches = (row.match_result or {}).get("matches", ())
    best_matches = ", ".join(f"{match['faq_id']} {match['score']:.2f}" for match in matches)
    lines = [
        f"mail {row.id}: {row.action} ({row.reason})",
        localize_text(LocalizedText("mail.sender_unverified")) if row.is_sender_unverified else "",
        localize_text(mail.localize_stored_error(row.detail)),
        "" if row.action == "ignore" else row.question,
        f"Best matches: {best_matches}" if best_matches else "",
    ]
    return "\n".join(filter(None, lines))


def _format_reply(row: mail.ReplyRow) -> str:
    lines = [
        f"{row.kind} to {row.recipient}: {row.state}",
        localize_text(mail.localize_stored_error(row.error)),
        row.text,
    ]
    return "\n".join(filter(None, lines))
