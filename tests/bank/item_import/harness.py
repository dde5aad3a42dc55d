"""Imports files into one bank, and edits and reads it."""

from tests.bank.samples import parse_sample_file
from wenda_bank.item_edit import apply_item_edit
from wenda_bank.item_import.importer import import_items
from wenda_bank.repository import get_item, load_bank, store_items
from wenda_console.banks.removal import undo_bank_import


class BankHarness:
    def __init__(self, database, name, directory):
        self.database, self.name, self.directory = database, name, directory

    async def import_file(self, content, file_name="bank.csv", **options):
        context = parse_sample_file(self.directory, file_name, content)
        return await import_items(self.database, self.name, context, **options)

    async def call(self, function, *args, **kwargs):
        """Return `function(uow, bank, ...)`, and commit."""
        async with self.database.write() as uow:
            return await function(uow, self.name, *args, **kwargs)

    async def edit_item(self, item_id, **fields):
        item = await self.call(get_item, item_id, as_authored=True)
        await self.call(store_items, [apply_item_edit(item, fields)])

    async def undo_import(self, import_id=None):
        return await self.call(undo_bank_import, import_id)

    async def load_items(self):
        return {item.id: item for item in (await self.call(load_bank)).parse_items()}
