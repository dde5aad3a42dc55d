"""Builds the ASGI application from the pages and the HTTP API."""

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from wenda_console import http_api, pages
from wenda_console.banks.search_index import SearchIndexCache
from wenda_console.settings import ConsoleSettings
from wenda_console.web.error_handlers import register_error_handlers
from wenda_console.web.middleware import RawPathMiddleware, SecurityHeadersMiddleware
from wenda_runtime.db.database import Database
from wenda_runtime.process.worker import WorkerProcess

ROUTERS = (*pages.ROUTERS, *http_api.ROUTERS)


def build_app(settings: ConsoleSettings, database: Database, worker: WorkerProcess) -> ASGIApp:
    """Return the console's application. `worker` renders calibration reports."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.settings = settings
    app.state.database = database
    app.state.worker = worker
    app.state.search_indexes = SearchIndexCache(database)
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=[("wenda_console", "static")]))
    register_error_handlers(app)
    # Outside FastAPI's own middleware, so that a response with status 500 also gets the headers.
    return SecurityHeadersMiddleware(RawPathMiddleware(app))
