"""The one table of limits. Its rows are in limits.toml."""

import tomllib
from collections.abc import Iterator
from pathlib import Path

from reference.figures import filled
from reference.markdown import table


def page() -> Iterator[str]:
    areas = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    rows = (
        (f"**{area}**" if place == 0 else "", what, filled(limit))
        for area, limits in areas.items()
        for place, (what, limit) in enumerate(limits.items())
    )
    yield "# Limits"
    yield "A figure is the most that is allowed, unless it says otherwise."
    yield "The limits that you can change are [settings](settings.md)."
    yield table(["Area", "What", "Limit"], rows)
