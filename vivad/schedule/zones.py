"""Time zones, and the instants at which a zone's clocks show a given face."""

from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from vivad.model.errors import VivaError


def find_zone(name: str | None = None) -> ZoneInfo:
    """The zone of that IANA name, or this machine's."""
    import tzlocal

    try:
        return ZoneInfo(name or tzlocal.get_localzone_name() or "UTC")
    except (LookupError, ValueError, OSError):
        cause = f"{name[:80]!r} is not a time zone" if name else "this machine's time zone has no name"
        raise VivaError("INVALID", cause, "Give --tz a name such as Asia/Shanghai, Europe/Berlin or UTC.") from None


def instants(face: datetime, zone: tzinfo) -> list[float]:
    """When the clocks show `face`: once, twice where they go back, or never where they go forward."""
    first, second = (face.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return sorted({first, second}) if first <= second else []


def reached(face: datetime, zone: tzinfo) -> float:
    """When the clocks first show `face`, or jump over it."""
    while not (found := instants(face, zone)):
        face += timedelta(minutes=1)
    return found[0]
