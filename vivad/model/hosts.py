"""What the owner says about the network."""

import re
import shlex
from collections.abc import Sequence

from viva_proxy.hosts import Host, host_of, parse_host
from vivad.model.errors import VivaError
from vivad.model.language import english

MOST_HOSTS = 200


def checked_host(text: str) -> Host:
    host = parse_host(text.strip(), wildcard=True)
    if host is None or (host.name.startswith("*.") and host.name.count(".") < 2):
        meant = host_of(text.strip())
        hint = f"Write it as {meant.shown}." if meant else "Write it as example.com, *.example.com or localhost:5432."
        raise VivaError("INVALID", f"{text!r:.80} is not HOST or HOST:PORT", hint)
    if host.is_loopback and not host.port:
        hint = f"Add the port, as in {host}:5432. For all of them, give --network host."
        raise VivaError("INVALID", f"{host} is this machine, whose services are opened one by one", hint)
    return host


def checked_hosts(texts: Sequence[str]) -> list[str]:
    hosts = list(dict.fromkeys(str(checked_host(text)) for text in texts[: 10 * MOST_HOSTS]))
    if len(hosts) > MOST_HOSTS or len(texts) > 10 * MOST_HOSTS:
        raise VivaError("INVALID", f"at most {MOST_HOSTS} hosts can be allowed", "Use *.DOMAIN, or --network public.")
    return hosts


def hosts_of_setting(text: str | None) -> list[str]:
    return checked_hosts(re.findall(r"[^\s,，]+", text or ""))


def allow_command(hosts: Sequence[str], repository: str | None, task_id: str | None = None) -> str:
    if repository:
        flags = [word for host in hosts for word in ("--allow-host", host)]
        return shlex.join(["vivactl", "repo", "set", repository, *flags])
    return shlex.join(["vivactl", "allow", task_id or "TASK", *hosts])


def refusal_note(hosts: Sequence[str], repository: str | None, task_id: str | None = None) -> str:
    if not hosts:
        return ""
    return english(f"It was refused {', '.join(hosts)}. To allow that: {allow_command(hosts, repository, task_id)}")
