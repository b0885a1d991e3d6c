"""Runs all probes side by side, within one time limit, and gives one finding for each."""

import asyncio
import os
import shutil
import sys
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path

from vivad.agents.workers.keychain import Item, account_of
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.places import Repository
from vivad.model.redaction import redact
from vivad.protocol.setup import Finding
from vivad.sandbox.spec import Sandboxes
from vivad.selftest import abilities
from vivad.selftest.abilities import Listen
from vivad.selftest.jobs import Failed, ProbeJobs
from vivad.selftest.walls import WALLS, try_walls
from vivad.store.store import Store
from vivad.system.component import component

SECONDS = 15
_REPORT = "Report it, with this output."
_HOLE = f"Until it is mended, give runs only work that you trust. {_REPORT}"
_TOO_TIGHT = (
    "`log show --last 2m --predicate 'sender == \"Sandbox\"'` names what was denied. "
    f"`vivactl config set sandbox_profile small` may get past it. {_REPORT}"
)
_KEYCHAIN = "Run `security unlock-keychain`, or give the engine a token from `claude setup-token`."
_EXPECTED = (Failed, VivaError, OSError, ValueError)


@component
class SelfTest:
    store: Store
    home: Home
    environ: dict[str, str]
    sandboxes: Sandboxes
    jobs: ProbeJobs
    listen: Listen

    def __post_init__(self) -> None:
        self._turn = asyncio.Lock()
        self._macos = self.sandboxes.platform.macos
        self._blocked = _TOO_TIGHT if self._macos else _REPORT

    async def run(self) -> list[Finding]:
        async with self._turn:
            folder = self.home.path.resolve() / "self-test"  # always the same, so that none is left for long
            await asyncio.to_thread(shutil.rmtree, folder, True)
            self._deadline = asyncio.get_running_loop().time() + SECONDS
            try:
                confined, *others = await asyncio.gather(
                    self._confined(folder),
                    self._probe("caller", abilities.caller(self.jobs, self.listen, folder / "caller"), _REPORT),
                    self._repositories(),
                )
                return [*confined, *(finding for each in others for finding in each)]
            finally:
                await asyncio.to_thread(shutil.rmtree, folder, True)

    async def _confined(self, folder: Path) -> list[Finding]:
        if problem := await self.sandboxes.problem():
            return [self._finding("profile", False, f"No run can be confined: {problem[0]}", problem[1])]
        jobs = self.jobs
        groups = await asyncio.gather(
            self._probe("commit", abilities.commit(jobs, folder / "commit"), self._blocked),
            self._with_login(folder),
            self._probe("interactive", abilities.interactive(jobs, folder / "interactive"), self._blocked),
            self._probe("stop", abilities.stop(jobs, folder / "stop"), _REPORT),
        )
        accepted = self._finding("profile", True, f"The system accepts it: {self.sandboxes.name}.", "")
        return [accepted, *(finding for group in groups for finding in group)]

    async def _with_login(self, folder: Path) -> list[Finding]:
        """The dummy login is also one of the planted secrets."""
        item = Item(self.sandboxes.platform.security, "Viva self-test", account_of(self.environ))
        saved = item if self._macos else None

        async def login() -> str:
            if saved:
                await asyncio.to_thread(saved.write, abilities.OLD_LOGIN)
            return await abilities.login(self.jobs, folder / "login", saved)

        try:
            found = await self._probe("login", login(), _KEYCHAIN if saved else _REPORT, SECONDS / 2)
            return [*await self._walls(folder / "walls", saved), *found]
        finally:
            with suppress(OSError):
                if saved:
                    await asyncio.wait_for(asyncio.to_thread(saved.delete), 2)

    async def _walls(self, folder: Path, item: Item | None) -> list[Finding]:
        try:
            async with asyncio.timeout_at(self._deadline):
                seen = await try_walls(self.jobs, folder, item)
        except _EXPECTED as error:
            return [self._finding(name, False, f"Not tried. {_cause(error)}", self._blocked) for name in WALLS]
        small = self.sandboxes.small_profile
        findings = [
            self._finding(name, *seen[name], self._blocked if name == "allowed-host" else _HOLE) for name in WALLS
        ]
        for finding in findings:
            if small and finding.fix and finding.check.endswith(("terminal", "daemon-environment")):
                finding.status, finding.fix = "warning", "The small profile leaves this open."
        return findings

    async def _repositories(self) -> list[Finding]:
        """One that can be read is not named, since the output is meant for a bug report."""
        fix = "Put it back, or forget it with `vivactl repo remove PATH`."
        if self._macos:
            program = os.path.realpath(sys.executable)
            fix = f"Allow {program} under System Settings > Privacy & Security > Full Disk Access. Or: {fix}"
        paths = [each.path for each in self.store[Repository].all()]
        tried = await asyncio.gather(*(self._probe("repositories", abilities.repository(p), fix) for p in paths))
        failed = [
            self._finding("repositories", False, f"{path}: {finding.detail}", fix)
            for path, (finding,) in zip(paths, tried, strict=True)
            if finding.fix
        ]
        return failed or [self._finding("repositories", True, f"The daemon can read all {len(paths)}.", "")]

    async def _probe(self, name: str, probe: Awaitable[str], fix: str, spare: float = 0) -> list[Finding]:
        """`spare` seconds are left for what follows it."""
        try:
            async with asyncio.timeout_at(self._deadline - spare):
                return [self._finding(name, True, await probe, fix)]
        except _EXPECTED as error:
            return [self._finding(name, False, _cause(error), fix)]

    def _finding(self, name: str, passed: bool, detail: str, fix: str) -> Finding:
        line = " ".join(redact(detail, self.store.secrets).split())[:500]
        return Finding(f"probe:{name}", "ok" if passed else "problem", line, None if passed else fix)


def _cause(error: Exception) -> str:
    if isinstance(error, VivaError):
        return error.message
    return "It gave no answer in time." if isinstance(error, TimeoutError) else str(error)
