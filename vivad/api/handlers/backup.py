"""Backups."""

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.maintenance.daily_backup import DailyBackup
from vivad.model.options import Arguments
from vivad.protocol.setup import BACKUP, Backup
from vivad.system.component import component


@component
class BackupHandlers:
    daily_backup: DailyBackup

    @handles(BACKUP)
    async def take(self, call: Call, args: Arguments) -> Backup:
        return Backup(str(await self.daily_backup.take(for_owner=True)))
