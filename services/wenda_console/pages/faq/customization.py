"""The team's lexicon, and the templates of replies."""

import re

from fastapi import Response, UploadFile

from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.files import build_download_from_writer, read_upload
from wenda_console.web.form_fields import TextField, parse_unique_lines
from wenda_console.web.i18n import _
from wenda_console.web.request_context import AuthorizedContext
from wenda_console.web.urls import build_url
from wenda_mail import api as mail

router = create_page_router(Role.LEAD)

_SYNONYM_SEPARATOR = re.compile("[,，、;；|｜]")


@router.get("/faq/lexicon")
async def show_lexicon(context: AuthorizedContext) -> Response:
    return context.render_page("faq/lexicon.html", lexicon=await context.run_query(mail.load_lexicon))


@router.post("/faq/lexicon")
async def save_lexicon(
    context: AuthorizedContext, terms: TextField = "", synonyms: TextField = "", stop_words: TextField = ""
) -> Response:
    synonym_groups = (
        parse_unique_lines(_SYNONYM_SEPARATOR.sub("\n", line)) for line in parse_unique_lines(synonyms)
    )
    lexicon = mail.Lexicon(
        parse_unique_lines(terms), tuple(filter(None, synonym_groups)), parse_unique_lines(stop_words)
    )
    await context.run_transaction(mail.store_lexicon, lexicon)
    return context.build_redirect("/faq/lexicon", _("Saved."))


@router.post("/faq/lexicon/import")
async def import_lexicon(context: AuthorizedContext, file: UploadFile) -> Response:
    await context.run_transaction(mail.store_lexicon, await read_upload(file, mail.read_lexicon))
    return context.build_redirect("/faq/lexicon", _("Saved."))


@router.get("/faq/lexicon/export")
async def export_lexicon(context: AuthorizedContext) -> Response:
    lexicon = await context.run_query(mail.load_lexicon)
    return await build_download_from_writer("lexicon.xlsx", lambda path: mail.write_lexicon(path, lexicon))


@router.get("/faq/templates")
async def show_template(context: AuthorizedContext, name: str = "answer.zh-Hant.txt") -> Response:
    source = await context.run_query(mail.load_template, name)
    return context.render_page(
        "faq/templates.html", name=name, source=source, default_templates=mail.BUNDLED_TEMPLATES
    )


@router.post("/faq/templates")
async def save_template(context: AuthorizedContext, name: TextField, source: TextField = "") -> Response:
    await context.run_transaction(mail.store_template, name, source)
    return context.build_redirect(build_url("faq", "templates", name=name), _("Saved."))


@router.post("/faq/templates/reset")
async def reset_template(context: AuthorizedContext, name: TextField) -> Response:
    await context.run_transaction(mail.reset_template, name)
    return context.build_redirect(build_url("faq", "templates", name=name), _("Restored."))
