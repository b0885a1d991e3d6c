"""Which engines a machine can run, by its own catalogs, CLIs and logins."""

from collections.abc import Mapping

from viva_supervisor.platform import Platform
from vivad.agents.catalog.records import Engine, Worker
from vivad.agents.workers.invocation import check
from vivad.maintenance.identities import has_login
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.pool.messages import Ability


def ability_of(worker: Worker, engine: Engine, environ: Mapping[str, str], platform: Platform) -> Ability | None:
    try:
        check(worker, engine, "write", True, environ)
        return Ability(worker.name, engine.model, not worker.identity or has_login(worker, engine, environ, platform))
    except VivaError:
        return None


def why_unable(ability: Ability | None, engine: Engine, named: bool) -> str | None:
    """A login may lie where Viva cannot see it, so a machine that the owner has `named` need not show one."""
    if ability is None:
        return english(f"it lacks engine {engine.id}, or its CLI or key")
    if (ability.tool, ability.model) != (engine.tool, engine.model):
        return f"its engine {engine.id} is another: {ability.tool}, {ability.model or 'the default model'}"
    return None if ability.logged_in or named else english(f"it shows no login for engine {engine.id}")
