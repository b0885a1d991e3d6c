"""All that a run was allowed."""

from typing import Literal

from msgspec import Struct

from vivad.model.options import NetworkChoice

RECORD = "allowed.json"  # in the run's folder, out of its reach


class SandboxView(Struct, frozen=True):
    """A confinement as it may be shown or recorded. Any value may be a secret, so variables are only named."""

    sandboxed: bool
    cwd: str
    paths: dict[str, Literal["write", "read", "hide", "private"]]  # the longest that covers a file decides
    sockets: list[str]
    env: list[str]
    settings: list[str]  # the files that its home began with
    network: NetworkChoice = "host"
    hosts: list[str] = []  # as it began, and besides the registries that the package managers name when asked
