"""The daemon's part of `vivactl init` and `vivactl doctor`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from msgspec.structs import replace

from vivad.agents.catalog.files import Catalogs
from vivad.agents.catalog.probe import locate
from vivad.agents.members import Members
from vivad.agents.workers.keys import keys
from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.handlers.member import MemberHandlers, member_view
from vivad.channels.channels import Channels
from vivad.chat.chats import Chats
from vivad.maintenance.checks import examine, sandbox_finding
from vivad.maintenance.identities import has_login, in_the_shell, of_engine
from vivad.maintenance.unknown_worktrees import unknown_worktrees
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.language import english
from vivad.model.options import Arguments
from vivad.model.settings import MIN_FREE, SANDBOX
from vivad.model.team import Member
from vivad.notify.outbox import Outbox
from vivad.protocol.member import NewMember
from vivad.protocol.setup import DOCTOR, SELF_TEST, STARTERS, Finding, Shell, Team
from vivad.sandbox.spec import Sandboxes
from vivad.selftest.self_test import SelfTest
from vivad.store.store import Store
from vivad.system.component import component

_STARTERS = {"dev": "developer", "reviewer": "reviewer", "lead": "coordinator"}


@component
class SetupHandlers:
    store: Store
    home: Home
    environ: dict[str, str]
    catalogs: Catalogs
    member_handlers: MemberHandlers
    members: Members
    outbox: Outbox
    sandboxes: Sandboxes
    self_test: SelfTest
    channels: Channels
    chats: Chats
    pool_findings: Callable[[], Iterator[Finding]]

    @handles(STARTERS)
    def starters(self, call: Call, args: Arguments) -> Team:
        members, engines = self.store[Member], self._installed_engines()
        wanted = [NewMember(name=name, role=role, engine=engines[0]) for name, role in _STARTERS.items() if engines]
        added = [self.member_handlers.enrol(new).name for new in wanted if not members.named(new.name)]
        for engine in engines or ["shell"]:
            if not any(engine in (each.name, each.engine) for each in members.all()):
                added.append(self.member_handlers.enrol(NewMember(name=engine, role="developer", engine=engine)).name)
        return Team([member_view(each) for each in self.store.team()], added)

    @handles(DOCTOR)
    async def doctor(self, call: Call, args: Shell) -> list[Finding]:
        shell = args.env or self.environ
        members, engines = self.store.team(), self.catalogs.current().engines
        used = {engines[member.engine].tool for member in members if member.engine in engines}
        sandbox = sandbox_finding(self.sandboxes.name, await self.sandboxes.problem())
        findings = await examine(
            self.home, self.catalogs, self.environ, shell, used, self.store.settings[MIN_FREE], sandbox
        )
        if not self.store.settings[SANDBOX]:
            off = {"status": "warning", "detail": english("It is off, so agents can do whatever you can.")}
            findings[0] = replace(
                findings[0], **off, fix=findings[0].fix or english("Run `vivactl config set sandbox on`.")
            )
        findings += unknown_worktrees(self.store, self.home)
        findings += in_the_shell(self.catalogs.current(), shell)
        findings += self.chats.findings()
        findings += self.pool_findings()
        return [*findings, *self._team(members, shell), *_notifications(self.outbox), *self.channels.findings()]

    @handles(SELF_TEST)
    async def probe(self, call: Call, args: Arguments) -> list[Finding]:
        return await self.self_test.run()

    def _installed_engines(self) -> list[str]:
        """Each agent CLI's own engine. Those that the owner has logged in to come first."""
        catalog, found = self.catalogs.current(), {}
        for worker in catalog.workers.values():
            if worker.prompt == "brief" and (engine := catalog.engines.get(worker.name)):
                with suppress(VivaError):
                    locate(worker, self.environ.get("PATH", ""))
                    found[engine.id] = False  # if its settings are broken
                    found[engine.id] = has_login(worker, engine, self.environ, self.sandboxes.platform)
        return sorted(found, key=lambda id: not found[id])

    def _team(self, members: list[Member], shell: Mapping[str, str]) -> Iterator[Finding]:
        if not members:
            yield Finding("members", "note", "There are none.", "Run `vivactl init`.")
        assignees = {}
        for member in members:
            try:
                assignee = self.members.resolve(member)
                keys(assignee.engine, self.environ)
                found = list(of_engine(assignee.engine, assignee.worker, self.environ, self.sandboxes.platform))
                assignees[assignee.engine.id] = assignee, found
            except VivaError as error:
                yield Finding("members", "problem", f"{member.name}: {error.message}", error.hint)
        for id, (assignee, found) in assignees.items():
            key = next((name for name in assignee.worker.keyed if name in shell), None)
            if key and not has_login(assignee.worker, assignee.engine, self.environ, self.sandboxes.platform):
                entry = f'{{"engines": [{{"id": "{id}", "secrets": {{"{key}": {{"env": "{key}"}}}}}}]}}'
                fix = english(f"To bill that key, put {entry} in {self.home.config}/engines.json.")
                fix += english(f" Or log in to {assignee.worker.name}.")
                yield Finding(
                    "members", "warning", english(f"Engine {id} shows no login, and runs do not inherit ${key}."), fix
                )
            else:
                yield from found


def _notifications(outbox: Outbox) -> Iterator[Finding]:
    if not outbox.targets:
        yield Finding("notify", "note", "No target is set.", "Run `vivactl notify add desktop`, or add a URL.")
    for name in outbox.targets:
        if problem := outbox.problems.get(name):
            yield Finding("notify", "warning", f"{name}: {problem}", f"Mend it, then run `vivactl notify test {name}`.")
        else:
            yield Finding("notify", "ok", name)
