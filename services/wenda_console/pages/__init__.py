"""The console's pages. Each router names the role that its routes require."""

from wenda_console.pages import account, login, rating
from wenda_console.pages.admin import accounts, operations
from wenda_console.pages.faq import customization, entries, imports, learning
from wenda_console.pages.support import conversations, customers, inbox, mailbox, reports
from wenda_console.pages.teaching import (
    archive,
    bank_imports,
    banks,
    blueprints,
    drafts,
    exams,
    exports,
    items,
    results_upload,
    sharing,
    sittings,
)

ROUTERS = (
    login.router,
    rating.router,
    account.router,
    inbox.router,
    conversations.router,
    customers.agent_router,
    customers.lead_router,
    entries.router,
    imports.router,
    learning.router,
    customization.router,
    mailbox.router,
    reports.router,
    banks.router,
    items.router,
    bank_imports.router,
    drafts.router,
    archive.router,
    blueprints.router,
    exams.router,
    exports.router,
    sittings.router,
    results_upload.router,
    sharing.router,
    operations.router,
    accounts.router,
)
