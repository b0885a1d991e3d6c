"""Which model an engine comes to, and so how its runs are priced."""

import asyncio
import re
import sys
from contextlib import suppress

import msgspec

from vivad.agents.catalog.cli_setup import Identity
from vivad.agents.catalog.files import Catalogs
from vivad.agents.catalog.providers import provider_at
from vivad.agents.catalog.records import Engine, Prices, Worker
from vivad.agents.prices import Tariff
from vivad.agents.readers import READERS
from vivad.agents.workers.identity import address_of, separate
from vivad.agents.workers.saved import first_of, read_saved
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.system.component import component
from vivad.system.programs import run_program

_MODEL_ARGUMENT = re.compile(r"""(?:^| )(?:-m |--model[= ]|model=)["']?([^\s"']+)""")
_Asked = tuple[str, str | None]  # a model, and its address


@component
class Tariffs:
    environ: dict[str, str]
    catalogs: Catalogs

    def __post_init__(self) -> None:
        self._listed: dict[_Asked, Prices | None] = {}
        self._asking = asyncio.Lock()

    def of(self, engine: Engine, worker: Worker) -> Tariff:
        """A model that has not been looked up yet is taken to be in the table. Its launch settles that."""
        reader = READERS.get(worker.reader or "")
        model, address = self._model_and_address(engine, worker)
        if engine.prices and not any(msgspec.structs.astuple(engine.prices)):
            return Tariff("free", reader, model)
        if not reader or engine.prices:
            return Tariff("engine" if reader else None, reader, model, engine.prices)
        own = worker.identity.own_models if worker.identity else None
        if own and re.search(own, model or "default"):
            # Such a service answers every name with a model of its own.
            provider = provider_at(address or "", self.catalogs.current().providers)
            other = provider and provider.model and not re.search(own, provider.model)
            return Tariff(None if other else "cli", reader, model)
        if reader.reports_cost and not own:
            return Tariff("cli", reader, model)
        if not model or self._listed.get((model, address), True) is None:
            return Tariff(None, reader, model)
        return Tariff("table", reader, model, self._listed.get((model, address)), address)

    async def settled(self, engine: Engine, worker: Worker) -> Tariff:
        tariff = self.of(engine, worker)
        if tariff.basis != "table" or tariff.prices or not tariff.model:
            return tariff
        asked = (tariff.model, tariff.address)
        async with self._asking:
            with suppress(OSError, msgspec.DecodeError):  # it is asked again for the next run
                if asked not in self._listed:
                    argv = (sys.executable, "-P", "-m", "vivad.agents.price_table")
                    done = await run_program(*argv, seconds=60, stdin=msgspec.json.encode(asked))
                    self._listed[asked] = msgspec.json.decode(done.stdout, type=Prices | None)
        prices = self._listed.get(asked)
        return Tariff("table" if prices else None, tariff.reader, tariff.model, prices)

    def unpriced(self) -> list[str]:
        runnable = self.catalogs.current().runnable
        return [id for id, (worker, engine) in runnable.items() if self.of(engine, worker).basis is None]

    def unpriced_note(self) -> str | None:
        """For whoever sets a limit."""
        names = ", ".join(self.unpriced())
        return english(f"These engines cannot be priced, and do not run under a limit: {names}.") if names else None

    def _model_and_address(self, engine: Engine, worker: Worker) -> tuple[str | None, str | None]:
        identity, model = worker.identity or Identity(), engine.model
        if not (identity.model_settings or identity.models):
            return model, engine.endpoint
        try:
            saved = read_saved(separate(worker, engine, self.environ).worker, engine, self.environ)
        except VivaError:  # the launch reports it
            return model, None
        env = saved.env | engine.env
        if in_args := _MODEL_ARGUMENT.search(" ".join(engine.args)):
            model = in_args[1]
        model = model or env.get(identity.models[0]) if identity.models else model
        model = model or first_of(saved.values, identity.model_settings) or identity.default_model
        mapped = {alias: env[variable] for alias, variable in identity.aliases.items() if env.get(variable)}
        model = mapped.get(model.removesuffix("[1m]"), model) if model else next(iter(mapped.values()), None)
        return model and model.removesuffix("[1m]"), address_of(identity, engine) or saved.address
