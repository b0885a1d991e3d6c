"""What a run costs, by its engine's prices or else by its CLI's own figure. Either is an estimate."""

from typing import Any, Literal

from msgspec.structs import asdict, astuple

from vivad.agents.outcome import Outcome
from vivad.agents.readers import READERS
from vivad.catalog.records import Catalog, Engine, Worker
from vivad.model.execution import Execution

Basis = Literal["free", "engine", "cli"]
HOW_TO_PRICE = "Give the engine `prices` in config/engines.json in Viva's home."


def basis_of(engine: Engine, worker: Worker, interactive: bool = False) -> Basis | None:
    """None: its runs cannot be priced."""
    if engine.prices and not any(astuple(engine.prices)):
        return "free"
    reader = None if interactive else READERS.get(worker.reader or "")
    if reader is None:
        return None
    return "engine" if engine.prices else "cli" if reader.reports_cost else None


def accounting_for(engine: Engine, worker: Worker, interactive: bool, limit: float | None) -> dict[str, Any]:
    """The record of how a run is priced and limited. It keeps the prices, since the catalog may change."""
    basis = basis_of(engine, worker, interactive)
    accounting: dict[str, Any] = {"priced_by": basis}
    if basis in ("engine", "cli"):
        reader = READERS[worker.reader or ""]
        live = reader.live_usage if engine.prices else reader.live_cost or worker.cost_flag
        accounting |= {"estimate": True} | ({"prices": asdict(engine.prices)} if engine.prices else {})
        if limit is not None:
            accounting |= {"limit_usd": round(limit, 8), "enforced": "live" if live else "between_runs"}
    return accounting


def cost_of(execution: Execution, outcome: Outcome) -> float | None:
    if execution.accounting.get("priced_by") == "free":
        return 0.0 if outcome.usage else None
    if not (prices := execution.accounting.get("prices")):
        return outcome.cost_usd
    if not outcome.usage:
        return None
    return round(float(sum(price * outcome.usage[f"{kind}_tokens"] for kind, price in prices.items())) / 1e6, 8)


def unpriced_note(catalog: Catalog) -> str | None:
    """For whoever sets a limit."""
    engines = [engine for engine in catalog.engines.values() if engine.tool in catalog.workers]
    names = [engine.id for engine in engines if basis_of(engine, catalog.workers[engine.tool]) is None]
    return f"These engines have no `prices`, and do not run under a limit: {', '.join(names)}." if names else None
