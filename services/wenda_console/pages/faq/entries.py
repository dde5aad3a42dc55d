"""Lists, edits and exports FAQ entries."""

from dataclasses import replace
from datetime import date, tzinfo
from functools import partial
from secrets import token_hex
from typing import Annotated, Literal

from fastapi import Form, Query, Response
from pydantic import BaseModel, Field
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_console.auth.credentials import compute_digest
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.files import build_download_from_writer
from wenda_console.web.form_fields import SearchQuery, TrimmedText, parse_unique_lines
from wenda_console.web.i18n import _
from wenda_console.web.pagination import Page, PageNumber
from wenda_console.web.request_context import AuthorizedContext
from wenda_console.web.urls import build_url
from wenda_mail import api as mail
from wenda_runtime.errors import ConflictError, InvalidInputError, NotFoundError

router = create_page_router(Role.LEAD)


class EntryForm(BaseModel):
    id: TrimmedText = Field("", max_length=200)
    phrasings: TrimmedText = ""
    answer: TrimmedText = Field("", max_length=100_000)
    agents_only: bool = False
    last_day: Annotated[date, Field(ge=date(2000, 1, 1), le=date(3000, 1, 1))] | None = None
    # The entry's digest when the form was rendered, for optimistic concurrency control.
    fingerprint: str = ""
    mail_ids: list[str] = []  # The unanswered mails whose questions become cases of a new entry.

    def to_entry(self, time_zone: tzinfo) -> mail.FaqEntry:
        """Return the entry, which expires at the end of `last_day` in `time_zone`."""
        if not (self.answer and self.phrasings):
            raise InvalidInputError("console.entry_incomplete")
        expires_at = mail.compute_expiry(self.last_day, time_zone) if self.last_day else None
        entry_id = self.id if self.id.strip(".") else token_hex(4)  # "." and ".." cannot be URL segments.
        phrasings = parse_unique_lines(self.phrasings)
        return mail.FaqEntry(entry_id, self.answer, phrasings, self.agents_only, expires_at)


@router.get("/faq")
async def list_entries(context: AuthorizedContext, q: SearchQuery = "", page: PageNumber = 1) -> Response:
    entries = await context.run_query(mail.load_entries)
    for term in mail.parse_search_terms(q):
        entries = [entry for entry in entries if term in _build_search_text(entry)]
    return context.render_page("faq/entries.html", page=Page.from_leading_rows(page, entries), query={"q": q})


@router.get("/faq/new")
async def show_new_entry_form(context: AuthorizedContext) -> Response:
    return context.render_page(
        "faq/entry.html", entry=mail.FaqEntry("", "", ()), form_url="/faq/new", is_from_conversation=False
    )


@router.post("/faq/new")
async def add_entry(context: AuthorizedContext, form: Annotated[EntryForm, Form()]) -> Response:
    entry = form.to_entry(context.time_zone)
    await context.run_transaction(mail.create_entry_from_questions, form.mail_ids, entry)
    return context.build_redirect("/faq/suggested" if form.mail_ids else "/faq", _("Saved."))


@router.get("/faq/entries/{entry_id:name}")
async def show_entry(context: AuthorizedContext, entry_id: str) -> Response:
    entry = await context.run_query(_get_entry, entry_id)
    return context.render_page(
        "faq/entry.html",
        entry=entry,
        fingerprint=_compute_fingerprint(entry),
        form_url=build_url("faq", "entries", entry_id),
        is_from_conversation=False,
    )


@router.post("/faq/entries/{entry_id:name}")
async def update_entry(
    context: AuthorizedContext, entry_id: str, form: Annotated[EntryForm, Form()]
) -> Response:
    form.id = entry_id
    async with context.database.write() as uow:
        await uow.acquire_locks(f"entry {entry_id}")
        stored_entry = await _get_entry(uow, entry_id)
        if _compute_fingerprint(stored_entry) != form.fingerprint:
            raise ConflictError("console.entry_changed")
        entry = form.to_entry(context.time_zone)
        if form.last_day == stored_entry.get_last_day(context.time_zone):  # The form shows no time of day.
            entry = replace(entry, expires_at=stored_entry.expires_at)
        await mail.update_entry(uow, entry)
    return context.build_redirect("/faq", _("Saved."))


@router.post("/faq/entries/{entry_id:name}/delete")
async def delete_entry(context: AuthorizedContext, entry_id: str) -> Response:
    await context.run_transaction(mail.delete_entry, entry_id)
    return context.build_redirect("/faq", _("Deleted."))


@router.get("/faq/export")
async def export_entries(
    context: AuthorizedContext, file_format: Annotated[Literal["xlsx", "csv"], Query(alias="format")] = "xlsx"
) -> Response:
    """Download the FAQ, or a blank template if it has no entries."""
    entries = await context.run_query(mail.load_entries)
    write_file = (
        partial(mail.write_faq, entries=entries, time_zone=context.time_zone)
        if entries
        else mail.write_faq_template
    )
    return await build_download_from_writer(f"faq.{file_format}", write_file)


async def load_entries_by_id(session: AsyncSession) -> dict[str, mail.FaqEntry]:
    return {entry.id: entry for entry in await mail.load_entries(session)}


async def _get_entry(session: AsyncSession, entry_id: str) -> mail.FaqEntry:
    entry = (await load_entries_by_id(session)).get(entry_id)
    if not entry:
        raise NotFoundError("console.entry_not_found", entry_id=entry_id)
    return entry


def _build_search_text(entry: mail.FaqEntry) -> str:
    return mail.normalize_for_search(" ".join((entry.id, entry.answer, *entry.phrasings)))


def _compute_fingerprint(entry: mail.FaqEntry) -> str:
    return compute_digest(repr(entry))
