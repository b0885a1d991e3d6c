"""Time zones, and the instants at which a zone's clocks show a given face."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from vivad.model.errors import VivaError


def find_zone(name: str | None = None) -> ZoneInfo:
    """The zone of that IANA name or that many hours from UTC, or this machine's."""
    if name and (offset := re.fullmatch(r"(?i)(?:UTC|GMT)? ?([+-]\d\d?)(?::?00)?", name)):
        with suppress(LookupError):
            return ZoneInfo(f"Etc/GMT{-int(offset[1]):+}")
    for spelling in (name, name.title(), name.upper()) if name else (None,):
        with suppress(LookupError, ValueError, OSError):
            return ZoneInfo(spelling) if spelling else _own_zone()
    cause = f"{name[:80]!r} is not a time zone" if name else "this machine's time zone has no name"
    raise VivaError("INVALID", cause, "Give --tz, or set TZ, to a name such as Asia/Shanghai, Europe/Berlin or UTC.")


def _own_zone() -> ZoneInfo:
    import tzlocal

    zone, offset = ZoneInfo(tzlocal.get_localzone_name() or "UTC"), datetime.now().astimezone().utcoffset()
    if offset is None or offset == datetime.now(zone).utcoffset():
        return zone
    # The name is not the clock's, as with TZ=CST-8 or a copied /etc/localtime. Etc zones have the sign reversed.
    return ZoneInfo(f"Etc/GMT{-offset / timedelta(hours=1):+g}")


def instants(face: datetime, zone: tzinfo) -> list[float]:
    """When the clocks show `face`: once, twice where they go back, or never where they go forward."""
    first, second = (face.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return sorted({first, second}) if first <= second else []


def reached(face: datetime, zone: tzinfo) -> float:
    """When the clocks first show `face`, or jump over it."""
    while not (found := instants(face, zone)):
        face += timedelta(minutes=1)
    return found[0]
