"""Imports an export into an empty home: a thread loads it aside, and one ordinary transaction copies it in."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from vivad.agents.catalog.files import Catalogs
from vivad.archive import queries
from vivad.archive.catalogs import add_entries
from vivad.archive.hold import ImportHold
from vivad.archive.lines import Manifest
from vivad.archive.loading import Loader
from vivad.archive.schema import shapes
from vivad.maintenance.upgrade import Upgrade
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.life import Abandoned
from vivad.protocol.archive import Imported
from vivad.protocol.events import HomeImported
from vivad.runs.queries import launching, unsettled
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.schedule.queries import triggers
from vivad.store.bulk import Tables
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

_IN_ANY_HOME = {"events", "settings", "notices"}
_REPLY_SECONDS = 0.1
_UNDER_WAY = "It was under way when its home was exported, so its result is not known here."


@component
class Importer:
    store: Store
    home: Home
    environ: dict[str, str]
    background: Background
    catalogs: Catalogs
    runs: Runs
    import_hold: ImportHold
    queue: Queue
    upgrade: Upgrade

    _busy: bool = False

    async def import_export(self, folder: Path, commit: Callable[[Callable[[], Imported]], Imported]) -> Imported:
        """`commit` is the request's own, and runs the last step."""
        if self._busy:
            raise VivaError("CONFLICT", "an import is under way", "Try again when it has ended.")
        tables, aside = Tables(self.store.db.conn), self.home.path / "vivad.importing"
        self._require_empty(tables)
        loader, self._busy = Loader(self.home, folder), True
        try:
            await asyncio.to_thread(loader.load, aside, self.background.stopping.is_set)
            with tables.attached(aside):
                summary = commit(lambda: self._take_over(tables, loader))
        finally:
            self._busy = False
            aside.unlink(missing_ok=True)
        # Every part then builds its state from the database.
        asyncio.get_running_loop().call_later(_REPLY_SECONDS, self.upgrade.start_afresh)
        return summary

    def _take_over(self, tables: Tables, loaded: Loader) -> Imported:
        self._require_empty(tables)  # again, since the daemon has gone on taking requests
        queries.drop_notices(self.store)
        with tables.journal_set_aside():
            for table in loaded.filled:
                tables.copy(table, replace=table == "settings")
        manifest = loaded.manifest
        self._end_what_was_under_way(manifest)
        lacking = list(loaded.lacking) + [
            f"{name} for engine {entry['id']}"
            for kind, entry in loaded.catalog
            for name, secret in (entry.get("secrets", {}) if kind == "engines" else {}).items()
            if secret.get("env") and not self.environ.get(secret["env"])
        ]
        lacking += [
            f"a secret for the trigger {each.name}, with `vivactl trigger secret`" for each in triggers(self.store, -1)
        ]
        self.import_hold.impose()
        self.store.journal.append(
            HomeImported(path=str(loaded.folder), member=manifest.member, exported_at=manifest.created_at)
        )
        add_entries(self.home.config, loaded.catalog)
        return Imported(
            manifest.member,
            manifest.records,
            lacking,
            paused=True,
            started_at=self.background.started_at,
            masked_fields=manifest.masked_fields,
        )

    def _require_empty(self, tables: Tables) -> None:
        self.catalogs.current()
        if self.catalogs.problem:
            raise self.catalogs.problem
        for table in sorted(shapes(tables).keys() - _IN_ANY_HOME):
            if queries.has_rows(self.store, table):
                hint = "Import into a new one, without `init`: VIVA_HOME=~/.viva-new vivactl import FOLDER"
                raise VivaError("CONFLICT", f"{self.home.path} is not an empty home: it has {table}", hint)

    def _end_what_was_under_way(self, manifest: Manifest) -> None:
        """It belongs to the first home, which may still be running it: nothing is adopted, and nothing runs twice."""
        store = self.store
        for run in unsettled(store):
            self.runs.apply(run, Abandoned(manifest.created_at, _UNDER_WAY))
        for dispatch in launching(store):
            self.queue.fail(dispatch, VivaError("CONFLICT", _UNDER_WAY, "Dispatch it again if it did not run there."))
        queries.end_firings(store, _UNDER_WAY)
