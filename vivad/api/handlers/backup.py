"""Backups."""

from vivad.api.call import Call
from vivad.api.command import command
from vivad.maintenance.daily_backup import DailyBackup
from vivad.model.options import Arguments


@command("backup.take", tool=False)
async def take(call: Call, args: Arguments) -> dict[str, str]:
    """Back the database up now."""
    return {"path": str(await call.viva[DailyBackup].take())}
