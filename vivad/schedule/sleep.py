"""What to tell the owner of a machine that may be asleep when a schedule is due."""

import re
import time
from contextlib import suppress

import psutil

from viva_supervisor.platform import Platform
from vivad.system.programs import run_program

_EARLY = 60  # seconds between the wake and the firing


async def idle_minutes(platform: Platform) -> int | None:
    """After which a Mac sleeps, on the power that it has now. 0 is never, and None unknown."""
    with suppress(OSError):
        if platform.macos and (
            found := re.search(r"^\s*sleep\s+(\d+)", (await run_program("pmset", "-g", seconds=3)).stdout, re.M)
        ):
            return int(found[1])
    return None


def sleep_note(platform: Platform, idle: int | None, first: float | None, repeats: bool, catch_up: bool) -> str | None:
    then = f"Work that comes due while it sleeps {'runs when it wakes' if catch_up else 'is skipped'}."
    if not platform.macos or not first:
        return f"This is a laptop, and Viva does not wake it. {then}" if _is_laptop() else None
    if not idle and not _is_laptop():
        return None
    wake = time.localtime(first - _EARLY)
    when = f"after {idle} idle minutes" if idle else "when its lid is closed"
    order = "repeat wakeorpoweron MTWRFSU %H:%M:%S" if repeats else 'schedule wake "%m/%d/%y %H:%M:%S"'
    return (
        f"This Mac sleeps {when}, so it will probably be asleep at {time.strftime('%H:%M', time.localtime(first))} "
        f"unless you are at it. {then} To wake it{' daily, in place of any other repeating wake' if repeats else ''}: "
        f"`sudo pmset {time.strftime(order, wake)}`. "
        "To keep it awake on mains power while a firing is near: `vivactl config set awake_before 8h`."
    )


def _is_laptop() -> bool:
    try:
        return psutil.sensors_battery() is not None
    except OSError:  # a container without /sys/class/power_supply
        return False
