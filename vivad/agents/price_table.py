"""Looks a model up in the table that genai-prices ships. It is a process, to keep the table out of the daemon."""

import json
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta

_KINDS = ("input", "output", "cache_read", "cache_write")


def prices_of(model: str, address: str | None) -> dict[str, float] | None:
    """At that address, or else at the model's maker. A price that moves with the hour counts at its highest."""
    from genai_prices.data_snapshot import get_snapshot

    for url, name in ((address, model), (None, model.rpartition("/")[2])):
        with suppress(LookupError):
            _, found = get_snapshot().find_provider_model(name, None, None, url)
            hours = [found.get_prices(datetime.now(UTC) + timedelta(hours=hour)) for hour in range(24)]
            known = {kind: [getattr(hour, f"{kind}_mtok") for hour in hours] for kind in _KINDS}
            # Tiers go by one request's size, and a run's usage is a sum, so the first tier stands for all.
            most = {kind: max(float(getattr(p, "base", p) or 0) for p in each) for kind, each in known.items()}
            if most["input"] and most["output"]:
                return {kind: price or most["input"] for kind, price in most.items()}
    return None


if __name__ == "__main__":
    print(json.dumps(prices_of(*json.load(sys.stdin))))
