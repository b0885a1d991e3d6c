"""What a run costs, by its engine's prices, its model's, or its CLI's own figure. Each is an estimate."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from vivad.agents.catalog.records import Engine, Prices, Worker
from vivad.agents.outcome import Outcome, Usage
from vivad.agents.queries import last_priced
from vivad.agents.readers import Reader
from vivad.model.accounting import Accounting
from vivad.model.execution import Execution
from vivad.model.language import english
from vivad.store.store import Store

Basis = Literal["free", "engine", "table", "cli"]
HOW_TO_PRICE = english("Give the engine `prices` in config/engines.json in Viva's home.")
# What Anthropic's list prices are to one another, whatever the model.
PROPORTIONS = {"input": 1, "output": 5, "cache_read": 0.1, "cache_write": 1.25}
PRESUMED_INPUT_PRICE = 15  # USD per million tokens: on the high side, so that going unpriced never pays


class Tariff(Struct, frozen=True):
    """How an engine's runs are priced. Without a `basis` they cannot be."""

    basis: Basis | None
    reader: Reader | None = None
    model: str | None = None  # what the engine comes to, by its CLI's settings and aliases
    prices: Prices | None = None
    address: str | None = None

    def of_run(self, interactive: bool) -> "Tariff":
        return Tariff(None) if interactive and self.basis != "free" else self

    @property
    def tells_cost_late(self) -> bool:
        if not self.reader or self.basis in ("free", None):
            return False
        return not (self.reader.live_cost if self.basis == "cli" else self.reader.live_usage)

    @property
    def needs_implied_prices(self) -> bool:
        return self.basis == "cli" and self.tells_cost_late


def accounting_for(store: Store, engine: Engine, worker: Worker, tariff: Tariff, limit: float | None) -> Accounting:
    basis, model = tariff.basis, None if tariff.model == engine.model else tariff.model
    if basis in ("free", None):
        return Accounting(basis, model=model)
    prices = asdict(tariff.prices) if tariff.prices else None
    accounting = Accounting(basis, True, prices, implied_prices(store, engine, tariff), model=model)
    if limit is None:
        return accounting
    live = not tariff.tells_cost_late or (basis == "cli" and worker.cost_flag)
    return replace(accounting, limit_usd=round(limit, 8), enforced="live" if live else "between_runs")


def implied_prices(store: Store, engine: Engine, tariff: Tariff) -> dict[str, float] | None:
    """Claude Code tells dollars only in its result. Until then, its tokens go by what it charged the run before."""
    if not tariff.needs_implied_prices:
        return None
    for usage, cost in last_priced(store, engine.id, engine.model):
        if units := _at(PROPORTIONS, usage):
            # It tells most output tokens only in its result too, so the others must bear their share.
            told = max(units - _at({"output": PROPORTIONS["output"]}, usage), units / 2)
            return {kind: round(share * cost / told, 6) for kind, share in PROPORTIONS.items()}
    return None


def cost_of(execution: Execution, outcome: Outcome) -> float | None:
    if execution.accounting.priced_by == "free":
        return 0.0 if outcome.usage else None
    if execution.accounting.priced_by is None:  # a figure from its CLI is for another model
        return None
    implied = execution.accounting.implied_prices if outcome.cost_usd is None else None
    if not (prices := execution.accounting.prices or implied):
        return outcome.cost_usd
    return round(_at(prices, outcome.usage), 8) if outcome.usage else None


def final_accounting(execution: Execution, outcome: Outcome) -> Accounting:
    untouched = bool(execution.reader) and not outcome.acted
    accounting = replace(execution.accounting, skills=outcome.skills, untouched=untouched)
    if (limit := accounting.limit_usd) is None:
        return accounting
    unpriced = outcome.usage if outcome.cost_usd is None else None
    presumed = round(min(PRESUMED_INPUT_PRICE * _at(PROPORTIONS, unpriced or {}), limit), 8)
    return replace(accounting, presumed_usd=presumed or None, exceeded=(outcome.cost_usd or 0) > limit)


def _at(prices: Mapping[str, float], usage: Usage) -> float:
    return sum(price * usage.get(f"{kind}_tokens", 0) for kind, price in prices.items()) / 1e6
