"""Export and import."""

import time

from vivad.api.call import Call
from vivad.api.command import command
from vivad.archive.exporting import Exporter
from vivad.archive.importing import Importer
from vivad.model.home import Home
from vivad.model.record import random_id
from vivad.model.team import Member
from vivad.protocol.archive import Export, Exported, Import, Imported
from vivad.store.store import Store
from vivad.system.component import component


@component
class ArchiveHandlers:
    store: Store
    home: Home
    exporter: Exporter
    importer: Importer

    @command("export", tool=False)
    async def export_(self, call: Call, args: Export) -> Exported:
        """Write the whole home, or one member, to a new folder as JSON Lines and Markdown, without secrets."""
        member = None if args.member is None else self.store[Member].find(args.member)
        # Runs cannot read the home, as they can the current folder.
        private = self.home.exports / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{random_id('')}"
        folder = call.path(args.path) if args.path else private
        manifest = await self.exporter.export(folder, member)
        return Exported(str(folder), manifest.member, manifest.records, manifest.masked)

    @command("import", changes=True, tool=False)
    async def import_(self, call: Call, args: Import) -> Imported:
        """Read an export into this home, which must be empty. The daemon then starts afresh, with its queue paused."""
        return await self.importer.import_export(call.path(args.path), call.commit)
