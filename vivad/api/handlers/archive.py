"""Export and import."""

import time

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.archive.exporting import Exporter
from vivad.archive.importing import Importer
from vivad.model.home import Home
from vivad.model.record import random_id
from vivad.model.team import Member
from vivad.protocol.archive import EXPORT, IMPORT, Export, Exported, Import, Imported
from vivad.store.store import Store
from vivad.system.component import component


@component
class ArchiveHandlers:
    store: Store
    home: Home
    exporter: Exporter
    importer: Importer

    @handles(EXPORT)
    async def export_(self, call: Call, args: Export) -> Exported:
        member = None if args.member is None else self.store[Member].find(args.member)
        # Runs cannot read the home, as they can the current folder.
        private = self.home.exports / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{random_id('')}"
        folder = call.path(args.path) if args.path else private
        manifest = await self.exporter.export(folder, member)
        return Exported(str(folder), manifest.member, manifest.records, manifest.masked, manifest.masked_fields)

    @handles(IMPORT)
    async def import_(self, call: Call, args: Import) -> Imported:
        return await self.importer.import_export(call.path(args.path), call.commit)
