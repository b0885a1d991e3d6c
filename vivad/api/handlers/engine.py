"""Engines made from the catalog's providers."""

import os
from pathlib import Path

import msgspec

from vivad.agents.catalog.files import Catalogs, checked
from vivad.agents.catalog.providers import entry_for
from vivad.agents.catalog.records import Engine, Provider, Secret
from vivad.agents.tariffs import Tariffs
from vivad.agents.workers.keys import MAX_KEY_BYTES, keys
from vivad.api.call import Call
from vivad.api.command import handles
from vivad.archive.catalogs import add_entries
from vivad.maintenance.engine_trial import EngineTrials
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.protocol.engine import ADD, TEST, AddedEngine, EngineTrial, NewEngine, OneEngine
from vivad.system.component import component
from vivad.system.private import replace_privately


@component
class EngineHandlers:
    home: Home
    environ: dict[str, str]
    catalogs: Catalogs
    engine_trials: EngineTrials
    tariffs: Tariffs

    @handles(ADD)
    async def add(self, call: Call, args: NewEngine) -> AddedEngine:
        catalog = self.catalogs.current()
        if self.catalogs.problem:
            raise self.catalogs.problem
        provider = catalog.provider(args.provider)
        if args.name in catalog.engines:
            hint = f"Choose another name, or change it in {self.home.config}/engines.json."
            raise VivaError("CONFLICT", f"there is already an engine {args.name}", hint)
        secret, key = self._secret(call, args, provider)
        entry = entry_for(provider, args.name, args.model, args.url, args.region, secret)
        engine, worker = checked(entry, Engine), catalog.worker(provider.tool)
        if key and secret and secret.file:
            self.home.keys.mkdir(0o700, exist_ok=True)
            replace_privately(Path(secret.file), key.encode())
        if not all(map(_is_key, keys(engine, self.environ).values())):
            place = args.key_file or f"${args.key_env}"
            raise VivaError("INVALID", f"{place} holds more than a key", "Keep the key alone there, on one line.")
        add_entries(self.home.config, [("engines", entry)])
        tariff = await self.tariffs.settled(self.catalogs.current().engine(engine.id), worker)
        where = (secret.file, secret.env) if secret else (None, None)
        prices = msgspec.to_builtins(tariff.prices)
        return AddedEngine(
            engine.id, provider.id, engine.tool, engine.model, engine.endpoint, *where, prices, bool(tariff.basis)
        )

    @handles(TEST)
    async def test(self, call: Call, args: OneEngine) -> EngineTrial:
        catalog = self.catalogs.current()
        engine = catalog.engine(args.name)
        return await self.engine_trials.try_out(engine, catalog.worker(engine.tool))

    def _secret(self, call: Call, args: NewEngine, provider: Provider) -> tuple[Secret | None, str | None]:
        """Where the key will be, and the key itself if Viva is to keep it."""
        key = (args.key or "").removeprefix("\ufeff").strip()
        if args.key_file and args.key_env:
            raise VivaError("INVALID", "a key comes from one place", "Give either --key-file or --key-env.")
        if not provider.key_variable:
            if key or args.key_file or args.key_env:
                raise VivaError("INVALID", f"provider {provider.id} takes no key", "Leave it out, or choose a relay.")
            return None, None
        if args.key_file:
            return Secret(file=str(call.path(args.key_file))), None
        if args.key_env and key in ("", self.environ.get(args.key_env)):  # else only the shell has it, so it is kept
            return Secret(env=args.key_env), None
        if not _is_key(key):
            hint = "Paste the key alone, or give --key-file or --key-env."
            raise VivaError("INVALID", "that is not a key" if key else "no key was given", hint)
        # Never the file of an engine that was renamed, or whose name differs only in case.
        return Secret(file=str(self.home.keys / f"{args.name}-{os.urandom(4).hex()}")), key


def _is_key(text: str) -> bool:
    return 0 < len(text) <= MAX_KEY_BYTES and text.isascii() and text.isprintable() and " " not in text
