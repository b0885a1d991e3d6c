"""What has been spent. A run counts at the moment that it ends."""

import sqlite3
from datetime import date, datetime, time, timedelta
from typing import Any

from vivad.model.execution import UNPRICED
from vivad.model.record import stamp

_BY_ENGINE = f"""SELECT json_extract(engine, '$.id'), count(*), total(cost_usd), sum({UNPRICED})
    FROM executions WHERE finished_at >= ? AND +settled GROUP BY 1 ORDER BY 3 DESC, 1"""


def totals(database: sqlite3.Connection, since: str) -> dict[str, Any]:
    """Runs without a price are counted apart, since they are not free. This reads every run of the period."""
    engines = [
        {"engine": engine, "runs": runs, "cost_usd": round(cost, 8), "unpriced_runs": unpriced}
        for engine, runs, cost, unpriced in database.execute(_BY_ENGINE, (since,))
    ]
    sums = {name: round(sum(each[name] for each in engines), 8) for name in ("runs", "cost_usd", "unpriced_runs")}
    return {"since": since, "estimate": True, **sums, "engines": engines}


def midnight(days_ahead: int = 0) -> float:
    """When today began on the owner's clock, or a later day."""
    return datetime.combine(date.today() + timedelta(days_ahead), time()).timestamp()


def today() -> str:
    return stamp(midnight())
