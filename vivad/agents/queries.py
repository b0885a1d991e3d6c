"""The SQL of prices."""

import json

from vivad.agents.outcome import Usage
from vivad.store.store import Store

_LAST_PRICED = """SELECT usage, cost_usd FROM
    (SELECT * FROM executions WHERE cost_usd > 0 AND settled ORDER BY finished_at DESC LIMIT 200)
    WHERE json_extract(engine, '$.id') = ? AND json_extract(engine, '$.model') IS ? AND usage IS NOT NULL LIMIT 1"""


def last_priced(store: Store, engine: str, model: str | None) -> list[tuple[Usage, float]]:
    """The tokens and cost of one run at most."""
    return [(json.loads(usage), cost) for usage, cost in store.execute(_LAST_PRICED, engine, model)]
