"""The hosts that a repository leads to: its remotes, and the registries in its lock files."""

import re
from pathlib import Path

from viva_proxy.hosts import Host, hosts_in, parse_host
from vivad.git.git import git, holds_members_work

_MOST = 50
# Each file, and the lines that say where a package comes from, as against its home page or its sponsors.
_LOCKS = """package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml uv.lock poetry.lock pdm.lock
    pylock.toml requirements*.txt Cargo.lock Gemfile.lock pubspec.lock pixi.lock conda-lock.yml
    .npmrc .yarnrc.yml gradle-wrapper.properties maven-wrapper.properties"""
_SOURCE = (
    r'(resolved"?:? "|tarball: |(url|registry) = "|source = "(sparse|git)\+|remote: |^ *url: "?|conda: '
    r'|index-url[ =]|registry=|RegistryServer: "?|distributionUrl=)https?\\?://[^/" ]+'
)


async def remote_hosts(repository: Path) -> list[Host]:
    """A run has no SSH key, so a remote over SSH stands for the same host over HTTPS."""
    text = (await git(repository, "remote", "-v", ok=None)).text
    over_ssh = filter(None, map(parse_host, re.findall(r"\t(?:ssh://)?[\w.-]+@([\w.-]+)[:/]", text)))
    return list(dict.fromkeys([*hosts_in(text), *(Host(each.name, 443) for each in over_ssh if not each.is_loopback)]))


async def locked_hosts(repository: Path, commit: str) -> list[Host]:
    """A member must not list hosts for the next run, so on top of a member's work the owner's checkout counts."""
    paths = [f":(glob)**/{name}" for name in _LOCKS.split()]
    if commit != "HEAD" and await holds_members_work(repository, commit):
        commit = "HEAD"
    found = await git(repository, "grep", "-IhoE", "--no-color", "-e", _SOURCE, commit, "--", *paths, ok=None)
    return hosts_in(found.text.replace("\\:", ":"))[:_MOST]
