"""Backups."""

from vivad.api.call import Call
from vivad.api.command import command
from vivad.maintenance.daily_backup import DailyBackup
from vivad.model.options import Arguments
from vivad.system.component import component


@component
class BackupHandlers:
    daily_backup: DailyBackup

    @command("backup.take", tool=False)
    async def take(self, call: Call, args: Arguments) -> dict[str, str]:
        """Back the database up now."""
        return {"path": str(await self.daily_backup.take())}
