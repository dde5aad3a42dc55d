"""The HTTP API, for an LMS without AMQP: exam requests, results and banks.

The names of route functions and models are public, as operation ids and schema names in the OpenAPI document.
"""

from wenda_console.http_api import banks, imports, messages, reference

ROUTERS = (messages.router, banks.router, imports.router, reference.router)
