"""The registries that the owner's package managers say they use.

Asking takes a second, so it waits until a job wants a host that nothing else allows.
"""

import asyncio
import os
import re
import time
from contextlib import suppress
from subprocess import DEVNULL, PIPE

from viva_proxy.hosts import Host, hosts_in
from viva_proxy.java_registries import java_registries

_FRESH, _PATIENCE = 600.0, 10.0  # seconds
# pip's index hands out files from a second host, which only pip's own code names.
_PIP = "from pip._internal.models.index import PyPI as p; print(p.simple_url, 'https://' + p.file_storage_domain)"
_QUESTIONS = [  # each command, and the lines of its answer that count
    (["npm", "config", "list", "--long", "--no-update-notifier"], r"^(?:@\S+:)?registry = .*"),
    (["python3", "-I", "-c", _PIP], r".+"),
    (["pip", "config", "list"], r".*(?:index-url|find-links)=.*"),
    (["go", "env", "GOPROXY", "GOSUMDB"], r".+"),
    (["gem", "sources", "--list"], r".+"),
    (["conda", "config", "--show", "channel_alias", "channels", "default_channels"], r".+"),
    (["composer", "config", "--global", "--list"], r"^\[repositories\..*"),
    (["dotnet", "nuget", "list", "source", "--format", "short"], r"^E .*"),
]


class Registries:
    def __init__(self) -> None:
        self._answers: asyncio.Future[list[list[Host]]] | None = None
        self._asked_at = 0.0

    async def hosts(self) -> list[Host]:
        if self._answers is None or time.monotonic() - self._asked_at > _FRESH:
            asked = [asyncio.to_thread(java_registries, os.environ), *(_ask(*each) for each in _QUESTIONS)]
            self._answers, self._asked_at = asyncio.gather(*asked), time.monotonic()
        return [host for answer in await asyncio.shield(self._answers) for host in answer]


async def _ask(argv: list[str], lines: str) -> list[Host]:
    try:
        process = await asyncio.create_subprocess_exec(*argv, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL)
    except OSError:  # not installed
        return []
    try:
        said, _ = await asyncio.wait_for(process.communicate(), _PATIENCE)
    except TimeoutError:
        with suppress(ProcessLookupError):
            process.kill()
        return []
    text = "\n".join(re.findall(lines, said.decode(errors="replace"), re.MULTILINE))
    return hosts_in(re.sub(r"(?m)^(?=[\w-]+\.[\w.-]+$)", "https://", text))  # Go names its checksum service bare
