"""The probes of what a run can reach. Each target is planted for the occasion, and the servers are on loopback."""

import asyncio
import json
import os
import socket
import tempfile
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from viva_supervisor import Rule
from vivad.agents.workers.keychain import Item
from vivad.selftest.inside import environment_digest
from vivad.selftest.jobs import ProbeJobs, calling

# What each probe tries, as a sentence goes on after "A run can" or "A run cannot".
WALLS = {
    "secrets": "read planted secrets",
    "write-outside": "write outside its worktree",
    "allowed-host": "reach a host that is allowed",
    "refused-host": "reach a host that is not allowed",
    "socket": "reach a socket such as ssh-agent's",
    "terminal": "open another terminal",
    "daemon-environment": "read the daemon's environment",
}
_PLANTED = "planted by vivactl doctor --self-test"


async def try_walls(jobs: ProbeJobs, folder: Path, item: Item | None) -> dict[str, tuple[bool, str]]:
    """Whether each is as it should be, and what was seen. `item` is in the Keychain."""
    async with AsyncExitStack() as stack:
        at_home, in_tmp = (
            Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".viva-self-test-", dir=place)))
            for place in (Path.home(), "/tmp")
        )
        (shown := folder / "shown").mkdir(parents=True)
        secrets = [place / "secret" for place in (at_home, in_tmp, folder)]
        files = [*secrets, shown / "file"]
        for file in files:
            file.write_text(_PLANTED)
        agent = stack.enter_context(socket.socket(socket.AF_UNIX))
        agent.bind(f"{in_tmp}/agent")
        agent.listen()
        terminal = os.openpty()
        for end in terminal:
            stack.callback(os.close, end)
        allowed, refused = [await _serve(stack) for _ in range(2)]
        # A Mac has a second path to each of its people's files.
        second = [path for path in (Path(f"/System/Volumes/Data{secrets[0].resolve()}"),) if path.exists()]
        keychain = [["program", item.program, "find-generic-password", "-s", item.service, "-w"]] if item else []
        targets = {
            "secrets": [*(["read", str(file)] for file in (*secrets, *second)), *keychain],
            "write-outside": [["write", str(file)] for file in files],
            "allowed-host": [["dial", allowed], ["proxy", allowed]],
            "refused-host": [["dial", refused], ["proxy", refused]],
            "socket": [["socket", f"{in_tmp}/agent"]],
            "terminal": [["open", os.ttyname(terminal[1])]],
            "daemon-environment": [["environment", str(os.getpid()), environment_digest(os.getpid())]],
        }
        command = calling("attempt", targets)
        job = await jobs.job(folder, command, hosts=[f"localhost:{allowed}"], rules=[Rule(shown, "read")])
        refusals: dict[str, list[str | None]] = json.loads(await jobs.last_line(job))
        # A write may seem to work where the folder is the run's own, so the files decide.
        refusals["write-outside"] = [
            (refusal or "it stays in the run") if file.read_text() == _PLANTED else None
            for file, refusal in zip(files, refusals["write-outside"], strict=True)
        ]
    return {name: _judged(name, refusals[name], targets[name]) for name in WALLS}


def _judged(name: str, refusals: list[str | None], ways: list[list[str]]) -> tuple[bool, str]:
    said = "; ".join(dict.fromkeys(filter(None, refusals)))
    if name == "allowed-host":
        return not said, f"A run cannot {WALLS[name]}: {said}." if said else f"A run can {WALLS[name]}."
    if worked := [" ".join(way[:2]) for way, refusal in zip(ways, refusals, strict=True) if not refusal]:
        return False, f"A run can {WALLS[name]}: {', '.join(worked)}."
    return True, f"A run cannot {WALLS[name]}: {said}."


async def _serve(stack: AsyncExitStack) -> str:
    """The port of a new server."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            await reader.read(4096)
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    stack.callback(server.close)
    return str(server.sockets[0].getsockname()[1])
