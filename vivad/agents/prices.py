"""What a run costs, by its engine's prices or else by its CLI's own figure. Either is an estimate."""

from collections.abc import Mapping
from typing import Literal

from msgspec.structs import asdict, astuple, replace

from vivad.agents.catalog.records import Catalog, Engine, Worker
from vivad.agents.outcome import Outcome, Usage
from vivad.agents.queries import last_priced
from vivad.agents.readers import READERS
from vivad.model.execution import Accounting, Execution
from vivad.store.store import Store

Basis = Literal["free", "engine", "cli"]
HOW_TO_PRICE = "Give the engine `prices` in config/engines.json in Viva's home."
# What Anthropic's list prices are to one another, whatever the model.
PROPORTIONS = {"input": 1, "output": 5, "cache_read": 0.1, "cache_write": 1.25}
PRESUMED_INPUT_PRICE = 15  # USD per million tokens: on the high side, so that going unpriced never pays


def basis_of(engine: Engine, worker: Worker, interactive: bool = False) -> Basis | None:
    """None: its runs cannot be priced."""
    if engine.prices and not any(astuple(engine.prices)):
        return "free"
    reader = None if interactive else READERS.get(worker.reader or "")
    if reader is None:
        return None
    return "engine" if engine.prices else "cli" if reader.reports_cost else None


def tells_cost_late(engine: Engine, worker: Worker) -> bool:
    if basis_of(engine, worker) not in ("engine", "cli"):
        return False
    reader = READERS[worker.reader or ""]
    return not (reader.live_usage if engine.prices else reader.live_cost)


def accounting_for(store: Store, engine: Engine, worker: Worker, interactive: bool, limit: float | None) -> Accounting:
    basis = basis_of(engine, worker, interactive)
    if basis not in ("engine", "cli"):
        return Accounting(basis)
    prices = asdict(engine.prices) if engine.prices else None
    accounting = Accounting(basis, True, prices, implied_prices(store, engine, worker))
    if limit is None:
        return accounting
    live = not tells_cost_late(engine, worker) or (basis == "cli" and worker.cost_flag)
    return replace(accounting, limit_usd=round(limit, 8), enforced="live" if live else "between_runs")


def needs_implied_prices(engine: Engine, worker: Worker) -> bool:
    return basis_of(engine, worker) == "cli" and tells_cost_late(engine, worker)


def implied_prices(store: Store, engine: Engine, worker: Worker) -> dict[str, float] | None:
    """Claude Code tells dollars only in its result. Until then, its tokens go by what it charged the run before."""
    if not needs_implied_prices(engine, worker):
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


def unpriced_engines(catalog: Catalog) -> list[str]:
    return [id for id, (worker, engine) in catalog.runnable.items() if basis_of(engine, worker) is None]


def unpriced_note(catalog: Catalog) -> str | None:
    """For whoever sets a limit."""
    names = unpriced_engines(catalog)
    return f"These engines cannot be priced, and do not run under a limit: {', '.join(names)}." if names else None
