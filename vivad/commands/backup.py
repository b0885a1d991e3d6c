"""Backups."""

from vivad.control.call import Call
from vivad.control.command import command
from vivad.model.options import Arguments
from vivad.setup.safekeeping import Safekeeping


@command("backup.take", tool=False)
async def take(call: Call, args: Arguments) -> dict[str, str]:
    """Back the database up now."""
    return {"path": str(await call.viva[Safekeeping].take())}
