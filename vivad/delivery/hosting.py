"""Which repository on GitHub a local one belongs to, by its remotes."""

import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from vivad.git.config import read_config
from vivad.system.programs import run_program

_URL = re.compile(
    r"(?:(?P<scheme>[a-z+]+)://)?(?:[^/]*@)?(?P<host>\w[\w.-]*)(?(scheme)(?::\d+)?/|:/?)"
    r"(?P<owner>\w[\w.-]*)/(?P<repo>[\w.-]+?)(?:\.git)?/?",
    re.ASCII,
)


class Hosted(Struct, frozen=True):
    host: str
    owner: str
    repo: str

    @property
    def name(self) -> str:
        """As `gh --repo` takes it."""
        return f"{self.host}/{self.owner}/{self.repo}".removeprefix("github.com/")


async def hosted_at(url: str) -> Hosted | None:
    """None for an address that cannot be GitHub's, such as a path."""
    if not (match := _URL.fullmatch(url)):
        return None
    host = match["host"] if (match["scheme"] or "").startswith("http") else await _behind_alias(match["host"])
    return Hosted(re.sub(r"^(ssh|www)\.(?=github\.com$)", "", host.lower()), match["owner"], match["repo"])


async def home_of(repository: Path) -> Hosted | None:
    """Where its issues and pull requests are: what `gh repo set-default` chose, else upstream, else origin."""
    config = await read_config(repository)
    names = config.remotes
    chosen = {name: choice for name in names if (choice := config.get(f"remote.{name}.gh-resolved"))}
    for name in (*chosen, "upstream", "origin", *names):
        if hosted := await hosted_at(config.get(f"remote.{name}.url") or ""):
            # `base` is the remote itself. A parent that is no remote is named, and gh looks for it on this host.
            parent = re.fullmatch(r"(?:[\w.-]+/)?(\w[\w.-]*)/([\w.-]+)", chosen.get(name, ""), re.ASCII)
            return Hosted(hosted.host, parent[1], parent[2]) if parent else hosted
    return None


async def _behind_alias(host: str) -> str:
    """People with two accounts name the host `github-work` or the like in their ssh settings."""
    if host != "github.com":
        with suppress(OSError):
            shown = await run_program("ssh", "-G", host, seconds=10)
            if found := re.search(r"^hostname ([\w.-]+)", shown.stdout, re.MULTILINE):
                return found[1]
    return host
